"""Reads a picture at shifted places; bicubic, as bilinear would wipe the grain off what moves."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.weak import WeakTensorKeyDictionary

from sys_core.media import as_bytes
from sys_plugins.networks.kernels import edition

FINENESS = 4
MOST_TABLED = 4 << 20
"""The pixels of a picture that gets a table, which takes 64 bytes for each."""

_tables = WeakTensorKeyDictionary()
"""The last picture's, for as long as that picture lives."""


def resampled(image: Tensor, shifts: Tensor) -> Tensor:
    """`image` (1, 3, H, W) under `shifts` (2, H, W), which it uses up."""
    grid = _places(shifts, 2 / shifts.shape[2], 2 / shifts.shape[1]).sub_(1).permute(1, 2, 0)
    return functional.grid_sample(image, grid[None], "bicubic", "border", False)[0]


def looked_up(image: Tensor, shifts: Tensor) -> Tensor:
    """The same to a quarter of a pixel, and three times as fast, for the frames of a video."""
    height, width = shifts.shape[1:]
    if height * width > MOST_TABLED:
        return resampled(image, shifts)
    version, table = _tables.get(image, (None, None))
    if version != edition(image):
        _tables.clear()
        _tables[image] = edition(image), (table := _table(image))
    # Truncating rounds, since pixel centres lie at halves.
    x, y = _places(shifts, FINENESS, FINENESS).sub_((FINENESS - 1) / 2).int()
    cells = x.add_(y, alpha=table.shape[1])
    colours = table.flatten().index_select(0, cells.flatten()).view(torch.uint8).view(-1, 4)
    pixels = image.new_empty(3, height * width)
    for channel, values in zip(pixels, colours.T, strict=False):
        channel.copy_(values)
    return pixels.div_(255).view(3, height, width)


def _places(shifts: Tensor, across: float, down: float) -> Tensor:
    """Measured from the picture's corner, in units of which a pixel has `across` and `down`."""
    height, width = shifts.shape[1:]
    centres = torch.arange(width) + 0.5, torch.arange(height)[:, None] + 0.5
    # The picture's edge is drawn out, not mirrored, which would bring a second ear into view.
    for plane, own, side, unit in zip(
        shifts, centres, (width, height), (across, down), strict=True
    ):
        plane.add_(own).clamp_(0.5, side - 0.5).mul_(unit)
    return shifts


def _table(image: Tensor) -> Tensor:
    """The picture enlarged through its own pixels, with a colour in each 32-bit cell."""
    padded = functional.pad(as_bytes(image), (0, 0, 0, 0, 0, 1))
    shape = [FINENESS * (side - 1) + 1 for side in image.shape[2:]]
    layers = padded.contiguous(memory_format=torch.channels_last)
    fine = functional.interpolate(layers, shape, mode="bicubic", align_corners=True)
    return fine[0].permute(1, 2, 0).contiguous().view(torch.int32)[..., 0]
