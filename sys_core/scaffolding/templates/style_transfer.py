from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor

from sys_core import INFERENCE, StyleTransfer


class Example(StyleTransfer):
    """Gives the content the mean and the spread of the style's colours."""

    def __init__(self, *, amount: Annotated[float, Field(ge=0, le=1), INFERENCE] = 1.0) -> None:
        super().__init__()
        self.amount = amount

    def transfer(self, content: Tensor, style: Tensor) -> Tensor:
        """Both are RGB (B, 3, H, W) in [0, 1], each of its own size."""
        spread, mean = torch.std_mean(content, (2, 3), keepdim=True)
        wanted_spread, wanted_mean = torch.std_mean(style, (2, 3), keepdim=True)
        matched = (content - mean) * wanted_spread / (spread + 1e-4) + wanted_mean
        return content.lerp(matched, self.amount).clamp(0, 1)
