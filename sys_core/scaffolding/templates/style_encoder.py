import torch
from pydantic import PositiveInt
from torch import Tensor

from sys_core import Style, StyleEncoder


class Example(StyleEncoder):
    """A smooth histogram of each colour channel."""

    label = "Example"

    def __init__(self, *, bins: PositiveInt = 8) -> None:
        super().__init__()
        self.bins, self.width = bins, 3 * bins

    def style(self, images: Tensor) -> Style:
        """RGB (B, 3, H, W) in [0, 1] to a vector (B, width)."""
        centres = torch.linspace(0, 1, self.bins, device=images.device)
        nearness = (-(((images[..., None] - centres) * self.bins) ** 2)).exp()
        return Style(nearness.mean((2, 3)).flatten(1))
