"""Frames to an MP4 or a GIF, which appears whole or not at all."""

import contextlib
import itertools
import logging
import math
import tempfile
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import av.filter
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from av.video.stream import VideoStream

from sys_core import provenance
from sys_core.storage import atomic
from sys_core.video.reading import EXACT_COLOURS, USUAL_RATE, Clip, Frame, opened
from sys_core.video.sound import Sound

GIF_TICK = Fraction(1, 100)
X264 = {"preset": "superfast", "crf": "19", "bf": "0"}
"""With B-frames, a video that pauses near its end is read as shorter than it is."""
log = logging.getLogger(__name__)


def write_video(
    frames: Iterable[Frame], path: Path, like: Clip | None = None, synthetic: bool = True
) -> None:
    """`like` gives the clock and the sound. None of its metadata is carried over."""
    with atomic(path) as draft:
        if path.suffix.lower() == ".gif":
            _write_gif(iter(frames), draft)
            provenance.mark_gif(draft, synthetic)
        else:
            _write_mp4(iter(frames), draft, like)
            provenance.mark_mp4(draft, synthetic)


def _pixels(frame: Frame) -> np.ndarray:
    return frame.image.permute(1, 2, 0).contiguous().numpy()


def _write_mp4(frames: Iterator[Frame], path: Path, like: Clip | None) -> None:
    first = next(frames)
    height, width = first.image.shape[1:]
    odd = ((0, height % 2), (0, width % 2), (0, 0))
    if height % 2 or width % 2:
        log.info("Players need even sides in an MP4, so the last row or column is repeated.")
    with contextlib.ExitStack() as stack:
        options = {"movflags": "+faststart"}
        target = stack.enter_context(av.open(str(path.absolute()), "w", "mp4", options))
        stream = target.add_stream("libx264", like.rate if like else USUAL_RATE, X264)
        codec = stream.cctx
        codec.width, codec.height = width + width % 2, height + height % 2
        codec.pix_fmt, codec.color_range = "yuv420p", ColorRange.MPEG
        codec.colorspace, codec.color_primaries = Colorspace.ITU709, ColorPrimaries.BT709
        codec.color_trc, codec.thread_type = ColorTrc.BT709, "FRAME"
        tick = codec.time_base = like.time_base if like else 1 / USUAL_RATE
        sound = like and Sound(stack.enter_context(opened(like.path)), target)
        converter, encoder = VideoReformatter(), _Encoder(target, stream, tick)
        for frame in itertools.chain([first], frames):
            pixels = np.pad(_pixels(frame), odd, "edge") if any(map(any, odd)) else _pixels(frame)
            picture = converter.reformat(
                av.VideoFrame.from_numpy_buffer(pixels),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=EXACT_COLOURS,
            )
            encoder.add(picture, frame.time, frame.duration)
            if sound:
                sound.catch_up(frame.time)
        encoder.finish()
        if sound:
            sound.catch_up(math.inf)


class _Encoder:
    """Encoders forget how long a frame lasts, which would cut the last one short."""

    def __init__(self, target: OutputContainer, stream: VideoStream, tick: Fraction) -> None:
        self.target, self.stream, self.tick = target, stream, tick
        self.durations: dict[int | None, int] = {}

    def add(self, picture: av.VideoFrame, time: Fraction, duration: Fraction) -> None:
        picture.pts, picture.time_base = round(time / self.tick), self.tick
        picture.pict_type = 0
        self.durations[picture.pts] = max(1, round(duration / self.tick))
        self._mux(picture)

    def finish(self) -> None:
        self._mux(None)

    def _mux(self, picture: av.VideoFrame | None) -> None:
        for packet in self.stream.encode(picture):
            packet.duration = self.durations.pop(packet.pts, 0)
            self.target.mux(packet)


def _write_gif(frames: Iterator[Frame], path: Path) -> None:
    """One palette for all frames does not flicker; they wait on disk until it is known."""
    first = next(frames)
    height, width = first.image.shape[1:]
    survey = av.filter.Graph()
    source = survey.add_buffer(None, width, height, "rgb24", time_base=GIF_TICK)
    survey.link_nodes(source, survey.add("palettegen"), survey.add("buffersink")).configure()
    times: list[Fraction] = []
    with tempfile.TemporaryFile(dir=path.parent) as spool:
        for frame in itertools.chain([first], frames):
            # Browsers slow a frame of under two hundredths down to ten.
            if not times or round(frame.time / GIF_TICK) >= round(times[-1] / GIF_TICK) + 2:
                times.append(frame.time)
                spool.write((pixels := _pixels(frame)).data)
                source.push(av.VideoFrame.from_ndarray(pixels))
        source.push(None)
        palette = survey.vpull()
        palette.pts = 0

        paint = av.filter.Graph()
        pictures = paint.add_buffer(None, width, height, "rgb24", time_base=GIF_TICK)
        colours = paint.add_buffer(None, 16, 16, palette.format, time_base=GIF_TICK)
        use = paint.add("paletteuse", "dither=bayer:bayer_scale=5:diff_mode=rectangle")
        pictures.link_to(use, 0, 0)
        colours.link_to(use, 0, 1)
        paint.link_nodes(use, paint.add("buffersink")).configure()
        colours.push(palette)
        colours.push(None)
        spool.seek(0)
        with av.open(str(path.absolute()), "w", "gif") as target:
            stream = target.add_stream("gif", 100)
            stream.cctx.width, stream.cctx.height, stream.cctx.pix_fmt = width, height, "pal8"
            encoder = _Encoder(target, stream, GIF_TICK)
            for index, (time, end) in enumerate(
                itertools.pairwise([*times, frame.time + frame.duration])
            ):
                pixels = np.frombuffer(spool.read(3 * height * width), np.uint8)
                picture = av.VideoFrame.from_ndarray(pixels.reshape(height, width, 3))
                picture.pts, picture.time_base = index, GIF_TICK
                pictures.push(picture)
                encoder.add(paint.vpull(), time, max(end - time, 2 * GIF_TICK))
            encoder.finish()
