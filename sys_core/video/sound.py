"""Carries a clip's sound into an MP4: untouched where players know its codec, else as AAC."""

import logging
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer

from sys_core.video.reading import start_of

PLAYABLE = {"aac", "mp3", "ac3", "eac3", "alac"}
RATES = {16000, 22050, 24000, 32000, 44100, 48000}
"""What an MP4 can hold in any of those codecs."""
log = logging.getLogger(__name__)


class Sound:
    """The first track that can be read. Damaged packets are left out, as a player would."""

    def __init__(self, source: InputContainer, target: OutputContainer) -> None:
        self.source, self.target, self.reached = source, target, Fraction(-1)
        self.packets: Iterator[av.Packet] = iter(())
        track = next((t for t in source.streams.audio if t.cctx and t.cctx.rate), None)
        if not track:
            if source.streams.audio:
                log.warning("The sound of %s cannot be decoded, and is left out.", source.name)
        elif track.cctx.codec.canonical_name in PLAYABLE and track.cctx.rate in RATES:
            self.packets = self._copied(track, target.add_stream_from_template(track))
        else:
            rate = track.cctx.rate if track.cctx.rate in RATES else 48000
            layout = "mono" if track.cctx.channels == 1 else "stereo"
            self.packets = self._encoded(track, target.add_stream("aac", rate, layout=layout))

    def _read(self, track: AudioStream) -> Iterator[av.Packet]:
        shift, end = round(start_of(self.source) / (track.time_base or 1)), None
        for packet in self.source.demux(track):
            if packet.dts is None or packet.is_corrupt:
                continue
            # Where recordings were joined the clock starts again; the picture runs on, too.
            if end is not None and packet.dts - shift <= end - (packet.duration or 0):
                shift = packet.dts - end
            packet.pts = packet.dts = packet.dts - shift
            end = packet.dts + (packet.duration or 1)
            yield packet

    def _copied(self, track: AudioStream, stream: AudioStream) -> Iterator[av.Packet]:
        for packet in self._read(track):
            packet.stream = stream
            yield packet

    def _encoded(self, track: AudioStream, stream: AudioStream) -> Iterator[av.Packet]:
        resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}
        for packet in self._read(track):
            try:
                frames = track.decode(packet)
            except av.FFmpegError:
                continue
            for frame in frames:
                if (kind := (frame.format.name, frame.layout.name, frame.rate)) not in resamplers:
                    resamplers = {
                        kind: av.AudioResampler("fltp", stream.cctx.layout, stream.cctx.rate)
                    }
                for converted in resamplers[kind].resample(frame):
                    yield from stream.encode(converted)
        yield from stream.encode(None)

    def catch_up(self, time: Fraction | float) -> None:
        """Keeping pace with the picture spares the muxer from holding either in memory."""
        while self.reached < time and (packet := next(self.packets, None)) is not None:
            self.reached = (packet.dts or 0) * (packet.time_base or Fraction(0))
            with suppress(av.InvalidDataError):
                self.target.mux(packet)
