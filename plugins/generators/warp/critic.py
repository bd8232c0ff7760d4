"""Tells real eyes and mouths from mended ones, by their VGG features (Sauer et al., 2021).

No lesson says where each tooth stands, so a loss that compares pictures settles for a blur.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm

WIDTH = 48
STEEPNESS = 15
"""With spectral norms, this bounds its gradient; at a third of it, it could tell nothing apart."""


class Critic(nn.Module):
    def __init__(self, channels: Sequence[int]) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                spectral_norm(nn.Conv2d(count, WIDTH, 1)),
                nn.LeakyReLU(0.2),
                spectral_norm(nn.Conv2d(WIDTH, WIDTH, 3)),
                nn.LeakyReLU(0.2),
                spectral_norm(nn.Conv2d(WIDTH, 1, 1)),
            )
            for count in channels
        )

    def forward(self, made: Sequence[Tensor], real: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
        """The refiner's loss and the critic's own, each of which reaches its owner alone."""
        fooling, judging = [], []
        for head, ours, theirs in zip(self.heads, made, real, strict=True):
            scale = STEEPNESS / (theirs.float().mean() * theirs.shape[1] ** 0.5 + 1e-3)
            frozen = {name: x.detach() for name, x in head.named_parameters()}
            fooling.append(
                functional.softplus(-functional_call(head, frozen, scale * ours.float()))
            )
            fake, true = head(scale * torch.cat([ours.detach(), theirs]).float()).chunk(2)
            judging.append(functional.softplus(fake) + functional.softplus(-true))
        first, second = (torch.stack([x.mean() for x in own]).mean() for own in (fooling, judging))
        return first, second
