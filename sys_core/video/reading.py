"""A video file as upright RGB frames with their times."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import torch
from av.container import InputContainer
from av.video.reformatter import Interpolation, VideoReformatter
from torch import Tensor

from sys_core.errors import UserError

USUAL_RATE = Fraction(25)
EXACT_COLOURS = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
"""Without these flags, each conversion darkens a picture by a level or two."""


@dataclass(frozen=True)
class Frame:
    image: Tensor  # (3, H, W), 8-bit
    time: Fraction  # seconds from the file's start
    duration: Fraction


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    try:
        # As a file object, since FFmpeg would read a name like `http:x.mp4` as an address.
        with (
            path.open("rb") as file,
            av.open(file, "r", container_options={"protocol_whitelist": "none"}) as container,
        ):
            yield container
    except (av.FFmpegError, OSError) as error:
        raise UserError(f"{path} cannot be read as a video: {error.strerror}.") from error


def start_of(container: InputContainer) -> Fraction:
    return Fraction(max(container.start_time or 0, 0), av.time_base)


class Clip:
    def __init__(self, path: Path, shown: bool = True) -> None:
        """Frames that are only tracked, and never `shown`, get quicker and rougher colours."""
        self.path, self._colours = path, EXACT_COLOURS if shown else Interpolation.BILINEAR
        with opened(path) as container:
            if not container.streams.video:
                raise UserError(f"{path} holds no video.")
            stream = container.streams.video[0]
            rate = stream.guessed_rate or stream.average_rate
            self.rate = Fraction(rate) if rate else USUAL_RATE
            self.time_base = Fraction(stream.time_base or 1 / self.rate)
            self.length = stream.frames or None
            self.has_sound = bool(container.streams.audio)

    def __iter__(self) -> Iterator[Frame]:
        with opened(self.path) as container:
            stream, start = container.streams.video[0], start_of(container)
            stream.thread_type = "AUTO"
            converter, last, size = VideoReformatter(), None, None
            for frame in container.decode(stream):
                # A stream may change size midway, and its pixels need not be square.
                size = size or (
                    round(frame.width * (stream.sample_aspect_ratio or 1)),
                    frame.height,
                )
                rgb = converter.reformat(frame, *size, "rgb24", interpolation=self._colours)
                time = None if frame.pts is None else frame.pts * self.time_base - start
                if time is None or (last and time <= last.time):
                    time = last.time + last.duration if last else Fraction(0)
                duration = frame.duration * self.time_base or 1 / self.rate
                yield (last := Frame(_upright(rgb.to_ndarray(), frame), time, duration))
        if not last:
            raise UserError(f"{self.path} has no frames.")


def _upright(pixels: np.ndarray, frame: av.VideoFrame) -> Tensor:
    if matrix := frame.side_data.get("DISPLAYMATRIX"):
        # A player shows the pixel (x, y) at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return torch.from_numpy(np.ascontiguousarray(pixels)).permute(2, 0, 1)
