"""What the losses can tell of an aligned face from a pixel's place alone. Not in the paper.

Places (B, H, W, 2) run from -1 to 1 across the standard crop, and masks are (B, 1, H, W).
"""

import torch
from torch import Tensor
from torch.nn import functional

from sys_plugins.networks.colours import luma_chroma
from sys_plugins.networks.pixels import grey

USUAL_SKIN = 0.64
"""The luma of cheeks and nose in the median photo, as a share of its brightest spot's."""


def _oval(places: Tensor, height: float, across: float, down: float) -> Tensor:
    x, y = places[:, None].unbind(4)
    return torch.sigmoid(6 * (1 - (x / across) ** 2 - ((y - height) / down) ** 2))


def skin(places: Tensor) -> Tensor:
    """Cheeks and nose: below most glasses, and above most beards."""
    return _oval(places, 0.17, 0.32, 0.13)


def hair(places: Tensor) -> Tensor:
    """Or a hat, or a bald crown."""
    return _oval(places, -0.68, 0.4, 0.16)


def backdrop(places: Tensor) -> Tensor:
    return (1 - _oval(places, 0.0, 0.85, 1.15)) * torch.sigmoid(
        10 * (0.4 - places[:, None, ..., 1])
    )


def importance(places: Tensor) -> Tensor:
    """How firmly a place's content is held: 2 for eyes, nose and mouth, and 0.5 for a backdrop."""
    return 0.5 + 0.5 * _oval(places, 0.0, 0.7, 0.95) + _oval(places, 0.2, 0.42, 0.45)


def mean_colour(images: Tensor, mask: Tensor) -> Tensor:
    return (images * mask).sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + 1)


def complexion(images: Tensor, skins: Tensor) -> Tensor:
    """What to multiply a style's skin colour by, so that a dark person stays darker than the usual.

    It goes by the brightest spot, or a dim room would count as dark skin.
    """
    white = functional.avg_pool2d(grey(images), 4).amax((2, 3), keepdim=True).clamp_min(0.5)
    return (grey(skins) / (white * USUAL_SKIN)).clamp(0.35, 1.05) ** 0.7


def tone_error(outputs: Tensor, mask: Tensor, wanted: Tensor, luma: bool = True) -> Tensor:
    """For each picture (B,). It fades where a patch shows little of the mask."""
    difference = luma_chroma(mean_colour(outputs - wanted, mask))[:, 0 if luma else 1 :]
    return difference.abs().mean((1, 2, 3)) * (mask.mean((1, 2, 3)) / 0.015).clamp_max(1)
