"""From what Python programs hold to what the commands take."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from sys_core.api.shown import Series, Video
from sys_core.errors import UserError
from sys_core.paths import Place, as_path
from sys_core.pictures import layers_of
from sys_core.stills import Picture

type Source = Place | Image.Image | np.ndarray | Tensor | Picture | Video
CHANNELS = (1, 3, 4)


def is_many(value: Any) -> bool:
    if isinstance(value, np.ndarray | Tensor):
        return value.ndim == 4
    return isinstance(value, Sequence | Series) and not isinstance(value, str | bytes)


def as_source(value: Any, name: str) -> Path | Picture:
    """`name` is what a message calls it, if it is no file."""
    if isinstance(value, Picture):
        return value
    if isinstance(value, str | os.PathLike):
        return as_path(value)
    if isinstance(value, Tensor | np.ndarray):
        value = _as_pillow(value, name)
    if not isinstance(value, Image.Image):
        raise UserError(
            f"{name.capitalize()} is a {type(value).__name__}. "
            "Give a path, a PIL picture, an array or a tensor."
        )
    return Picture.of(layers_of(value, name), name)


def as_picture(source: Source, name: str = "the picture") -> Picture:
    """Any one picture as the models see it: upright, 8-bit sRGB. `name` is for messages."""
    return Picture.read(as_source(source, name))


def _as_pillow(values: Tensor | np.ndarray, name: str) -> Image.Image:
    channels_first = isinstance(values, Tensor)
    if isinstance(values, Tensor):
        values = (values.float() if values.is_floating_point() else values).numpy(force=True)
    shape = values.shape
    if len(shape) == 4 and shape[0] == 1:
        values = values[0]
    if values.ndim == 2:
        values, channels_first = values[..., None], False
    first, last = (values.ndim == 3 and values.shape[axis] in CHANNELS for axis in (0, -1))
    if not (values.size and (first or last)):
        raise UserError(
            f"{name.capitalize()} has the shape {shape}. One picture is (H, W), (H, W, C) or "
            "(C, H, W), with 1, 3 or 4 channels."
        )
    if first and (channels_first or not last):
        values = values.transpose(1, 2, 0)
    pixels = _as_bytes(values, name)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def _as_bytes(values: np.ndarray, name: str) -> np.ndarray:
    if values.dtype == np.uint8:
        return values
    top = 1 if values.dtype.kind in "fb" else 65535 if values.dtype == np.uint16 else 255
    low, high = float(values.min()), float(values.max())
    slack = 0.02 * (top == 1)  # as little as resampling or half precision overshoots by
    if not -slack <= low <= high <= top + slack:
        raise UserError(
            f"{name.capitalize()} has values from {low:g} to {high:g}, "
            f"but those of {values.dtype} must be from 0 to {top}."
        )
    return (values.astype(np.float32) * (255 / top)).round().clip(0, 255).astype(np.uint8)
