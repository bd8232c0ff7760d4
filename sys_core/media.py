"""The one reader and writer of pictures."""

import hashlib
import math
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sys_core.errors import UserError
from sys_core.pictures import open_picture
from sys_core.provenance import picture_marks
from sys_core.storage import atomic

LONGEST_SIDES = {".webp": 16_383, ".jpg": 65_500, ".jpeg": 65_500}


def as_float(image: Tensor) -> Tensor:
    return image.float().div_(255) if image.dtype == torch.uint8 else image.float()


def as_bytes(image: Tensor) -> Tensor:
    if image.dtype == torch.uint8:
        return image
    if not image.sum(dtype=torch.float32).isfinite():
        raise FloatingPointError("A picture has values that are not finite.")
    return image.float().clamp(0, 1).mul_(255).round_().byte().cpu()


def pixel_key(image: Tensor) -> tuple[bytes, torch.Size]:
    """Tells a picture (C, H, W) on the processor from any other."""
    return hashlib.sha256(image.permute(1, 2, 0).contiguous().numpy().data).digest(), image.shape


def from_pillow(picture: Image.Image) -> Tensor:
    return torch.from_numpy(np.array(picture)).permute(2, 0, 1)


def to_pillow(image: Tensor) -> Image.Image:
    return Image.fromarray(as_bytes(image).permute(1, 2, 0).numpy())


def read_bytes(path: Path, size: int | None = None) -> Tensor:
    """A picture as 8-bit (3, H, W); with `size`, its central square at that size."""
    return from_pillow(open_picture(path, size))


def read(path: Path, size: int | None = None) -> Tensor:
    return as_float(read_bytes(path, size))


def read_batch(paths: Iterable[Path], size: int | None) -> Tensor:
    batch = torch.stack([read(path, size) for path in paths])
    return batch.contiguous(memory_format=torch.channels_last)


def write(image: Tensor, path: Path, synthetic: bool = True) -> None:
    """`image` may have alpha as a fourth channel, if the format can hold it."""
    if max(image.shape[1:]) > (limit := LONGEST_SIDES.get(path.suffix.lower(), math.inf)):
        raise UserError(f"{path} cannot have a side over {limit:,} pixels. Write a PNG.")
    with atomic(path) as draft:
        to_pillow(image).save(draft, quality=95, compress_level=1, **picture_marks(synthetic))
