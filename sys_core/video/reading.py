"""A video file as upright RGB frames with their times."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from av.container import InputContainer
from av.video.reformatter import (
    ColorPrimaries,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)
from torch import Tensor

from sys_core.errors import UserError
from sys_core.pictures import check_pixels

USUAL_RATE = Fraction(25)
EXACT_COLOURS = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
"""Without these flags, each conversion darkens a picture by a level or two."""
HIGH_RANGE = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
WIDE_GAMUT = (ColorPrimaries.BT2020, ColorPrimaries.SMPTE431, ColorPrimaries.SMPTE432)
UNSPECIFIED = 2
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Frame:
    image: Tensor  # (3, H, W), 8-bit
    time: Fraction  # seconds from the file's start
    duration: Fraction


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    # As a file object and with no protocols, so that neither its name nor its contents can send
    # FFmpeg to another file or an address.
    options = {"protocol_whitelist": "none"}
    with (
        path.open("rb") as file,
        av.open(file, "r", container_options=options) as container,
    ):
        yield container


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (av.FFmpegError, OSError) as error:
        raise UserError(f"{path} cannot be read as a video: {error.strerror}.") from error


def start_of(container: InputContainer) -> Fraction:
    return Fraction(max(container.start_time or 0, 0), av.time_base)


class Clip:
    def __init__(self, path: Path, shown: bool = True) -> None:
        """Frames that are only tracked, and never `shown`, get quicker and rougher colours."""
        self.path, self._colours = path, EXACT_COLOURS if shown else Interpolation.BILINEAR
        with _readable(path), opened(path) as container:
            if not container.streams.video:
                raise UserError(f"{path} holds no video.")
            stream = container.streams.video[0]
            if not stream.cctx:
                raise UserError(f"{path} has a kind of video that cannot be decoded. Convert it.")
            check_pixels(path, stream.cctx.width, stream.cctx.height)
            rate = stream.guessed_rate or stream.average_rate
            self.rate = Fraction(rate.numerator, rate.denominator) if rate else USUAL_RATE
            tick = stream.time_base or 1 / self.rate
            self.time_base = Fraction(tick.numerator, tick.denominator)
            self.length = stream.frames or None

    def __iter__(self) -> Iterator[Frame]:
        with _readable(self.path), opened(self.path) as container:
            stream, start = container.streams.video[0], start_of(container)
            stream.cctx.thread_type = "AUTO"
            converter, last, size = VideoReformatter(), None, None
            # AVI stores no presentation times, and FFmpeg's guesses come in the order of decoding.
            in_order = container.format.name == "avi"
            for frame in self._decoded(container):
                # A stream may change size midway, and its pixels need not be square.
                aspect = stream.sample_aspect_ratio or 1
                size = size or (round(frame.width * aspect), frame.height)
                check_pixels(self.path, *size)
                if (stamp := frame.dts if in_order else frame.pts) and in_order and not last:
                    start = stamp * self.time_base
                time = None if stamp is None else stamp * self.time_base - start
                if time is None or (last and time <= last.time):
                    time = last.time + last.duration if last else Fraction(0)
                duration = frame.duration * self.time_base or 1 / self.rate
                pixels = self._rgb(frame, size, converter)
                yield (last := Frame(_upright(pixels, frame), time, duration))
            if not last:
                raise UserError(f"{self.path} has no frames.")
            entries = stream.index_entries
            if len(entries) and entries[-1].pos + entries[-1].size > self.path.stat().st_size:
                log.warning("%s is cut short: its picture ends at %.2f s.", self.path, last.time)

    def _decoded(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        """Damaged packets are passed over, as a player would."""
        stream, damaged = container.streams.video[0], 0
        try:
            for packet in container.demux(stream):
                try:
                    yield from stream.decode(packet)
                except av.InvalidDataError:
                    damaged += 1
        except av.InvalidDataError:  # the container itself ends badly
            damaged += 1
            with suppress(av.InvalidDataError):
                yield from stream.decode(None)
        if damaged:
            log.warning("%s is damaged in %d places; frames are missing there.", self.path, damaged)

    def _rgb(
        self, frame: av.VideoFrame, size: tuple[int, int], converter: VideoReformatter
    ) -> np.ndarray:
        if frame.color_trc not in HIGH_RANGE and frame.color_primaries not in WIDE_GAMUT:
            # Players take high-definition video that does not say otherwise for BT.709.
            is_high = frame.width >= 1280 or frame.height > 576
            assumed = Colorspace.ITU709 if is_high and frame.colorspace == UNSPECIFIED else None
            return converter.reformat(
                frame, *size, "rgb24", src_colorspace=assumed, interpolation=self._colours
            ).to_ndarray()
        # FFmpeg 8 garbles the colours that it maps straight to rgb24.
        return converter.reformat(
            frame,
            *size,
            "rgba",
            dst_color_trc=ColorTrc.BT709,
            dst_color_primaries=ColorPrimaries.BT709,
        ).to_ndarray()[..., :3]


def _upright(pixels: np.ndarray, frame: av.VideoFrame) -> Tensor:
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        # A player shows the pixel (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return torch.from_numpy(np.ascontiguousarray(pixels)).permute(2, 0, 1)
