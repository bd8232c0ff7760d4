"""A style encoder that sees colour and nothing else."""

import torch
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional

from sys_core import Style, StyleEncoder

SIDE = 48
LUMA = (0.299, 0.587, 0.114)


def pixels_of(images: Tensor) -> Tensor:
    """(B, 3, H, W) to the colours of a thumbnail, (B, N, 3)."""
    return functional.adaptive_avg_pool2d(images.float(), SIDE).flatten(2).mT


class Palette(StyleEncoder):
    """Sorts the pixels into equal bands by brightness: each band's mean colour and spread."""

    label = "Palette"
    gives_tokens = True

    def __init__(self, *, bands: PositiveInt = 8) -> None:
        super().__init__()
        self.bands, self.width = bands, 6 * bands

    def style(self, images: Tensor) -> Style:
        pixels = pixels_of(images)
        order = (pixels * pixels.new_tensor(LUMA)).sum(2).argsort(dim=1, stable=True)
        ranked = pixels.take_along_dim(order[..., None], 1).mT
        mean, power = (functional.adaptive_avg_pool1d(x, self.bands) for x in (ranked, ranked**2))
        spread = ((power - mean**2).relu() + 1e-6).sqrt()
        tokens = torch.cat([mean - 0.5, spread], 1).mT  # (B, bands, 6)
        return Style(tokens.flatten(1), tokens)
