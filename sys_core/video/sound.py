"""Carries a clip's sound into an MP4: untouched where players know its codec, else as AAC."""

from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import InputContainer, OutputContainer

from sys_core.video.reading import start_of

PLAYABLE = {"aac", "mp3", "ac3", "eac3", "alac"}
AAC_RATES = {8000, 11025, 12000, 16000, 22050, 24000, 32000, 44100, 48000}


class Sound:
    def __init__(self, source: InputContainer, target: OutputContainer) -> None:
        self.source, self.target, self.track = source, target, source.streams.audio[0]
        self.copies = self.track.codec_context.codec.canonical_name in PLAYABLE
        if self.copies:
            self.stream = target.add_stream_from_template(self.track)
        else:
            rate = self.track.rate if self.track.rate in AAC_RATES else 48000
            layout = "mono" if self.track.channels == 1 else "stereo"
            self.stream = target.add_stream("aac", rate, layout=layout)
        self.packets, self.reached = self._packets(), Fraction(-1)

    def _packets(self) -> Iterator[av.Packet]:
        shift = round(start_of(self.source) / (self.track.time_base or 1))
        for packet in self.source.demux(self.track):
            if packet.pts is not None and packet.dts is not None:
                packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
            if not self.copies:
                for frame in self.track.decode(packet):
                    yield from self.stream.encode(frame)
            elif packet.dts is not None:
                packet.stream = self.stream
                yield packet
        if not self.copies:
            yield from self.stream.encode(None)

    def catch_up(self, time: Fraction | float) -> None:
        """Keeping pace with the picture spares the muxer from holding either in memory."""
        while self.reached < time and (packet := next(self.packets, None)) is not None:
            self.reached = (packet.dts or 0) * (packet.time_base or Fraction(0))
            self.target.mux(packet)
