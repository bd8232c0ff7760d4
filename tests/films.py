"""Videos with known contents, made and read with PyAV alone."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image


def film(
    path,
    pictures,
    times=None,
    *,
    rotation=0,
    sound=None,
    rate=25,
    tags=None,
    primaries=2,
    options=None,
):
    """`times` are in milliseconds; `sound` is a codec for one second of a 440 Hz tone."""
    with av.open(str(path), "w", options=options) as file:
        file.metadata.update(tags or {})
        video = file.add_stream("libx264", rate, {"crf": "10", "preset": "ultrafast"})
        video.cctx.width, video.cctx.height = pictures[0].size
        video.cctx.pix_fmt = "yuv444p"
        video.cctx.color_primaries, video.cctx.color_trc = primaries, 1
        tick = video.cctx.time_base = Fraction(1, 1000) if times else 1 / Fraction(rate)
        if rotation:
            video.set_display_rotation(rotation)
        if sound:
            audio = file.add_stream(sound, 48000, layout="mono")
            tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(48000, dtype=np.float32) / 48000)
            frame = av.AudioFrame.from_ndarray(tone[None], "fltp", "mono")
            frame.sample_rate, frame.pts = 48000, 0
            file.mux([*audio.encode(frame), *audio.encode(None)])
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_image(picture)
            frame.pts, frame.time_base = times[index] if times else index, tick
            file.mux(video.encode(frame))
        file.mux(video.encode(None))
    return Path(path)


def frames_of(path):
    """Times in seconds, and pictures."""
    with av.open(str(path)) as file:
        frames = list(file.decode(video=0))
        return [frame.time for frame in frames], [frame.to_image() for frame in frames]


def sound_of(path):
    with av.open(str(path)) as file:
        return np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])


def tilted(picture, degrees=0, shift=(0, 0)):
    """Clockwise, about the middle."""
    return picture.rotate(-degrees, Image.Resampling.BICUBIC, translate=shift, fillcolor="grey")


def pixels(picture):
    return np.asarray(picture if isinstance(picture, Image.Image) else Image.open(picture), float)
