"""A light patch discriminator with an output for each domain. Not in the paper.

It reads the VGG features that the other losses have paid for already, and the pixels, which
shows it what VGG overlooks.
"""

import math

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional

from sys_core import Code
from sys_plugins.generators.styleverse.layers import Equalized, FeatureInput
from sys_plugins.networks.vgg import channels

CRITIC_LAYERS = ("relu3_1", "relu4_2")
NARROW, WIDE = 112, 176
HEADS = {"pixels": NARROW, "relu3_1": NARROW, "relu4_2": WIDE, "whole": WIDE}
OF_FACES = ("relu4_2", "whole")
"""These see enough to ask for a face, so they judge only pairs that have one on both sides."""


class _Bounded(Equalized):
    """Filters of a fixed length: free ones grow until the critic's gradients are noise."""

    def scaled(self) -> Tensor:
        return math.sqrt(2) * functional.normalize(self.weight, dim=(1, 2, 3))


def _layer(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return nn.Sequential(_Bounded(inputs, outputs, kernel), nn.LeakyReLU(0.2, inplace=True))


def _coarser(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), _layer(inputs, outputs, 3))


class Critic(nn.Module):
    def __init__(self, domains: int) -> None:
        super().__init__()
        trunks: dict[str, list[nn.Module]] = {
            "pixels": [
                nn.PixelUnshuffle(2), _layer(12, 32, 3), _coarser(32, 64), _coarser(64, NARROW),
            ]
        }  # fmt: skip
        for layer in CRITIC_LAYERS:
            entry, width = FeatureInput(channels(layer)), HEADS[layer]
            trunks[layer] = [entry, _layer(channels(layer), width, 1), _coarser(width, width)]
        trunks["whole"] = [_coarser(WIDE, WIDE), _layer(WIDE, WIDE, 3)]
        self.trunks = nn.ModuleDict({name: nn.Sequential(*x) for name, x in trunks.items()})
        # One more output serves all domains, and so learns from every picture.
        self.heads = nn.ModuleDict(
            {name: Equalized(width, domains + 1, 1, start=0.1) for name, width in HEADS.items()}
        )

    def calibrate(self, features: Code) -> None:
        """On those of a few real pictures."""
        for layer in CRITIC_LAYERS:
            self.get_submodule(f"trunks.{layer}.0").calibrate(features[layer])  # type: ignore[operator]

    def forward(self, features: Code, domain: Tensor) -> dict[str, Tensor]:
        """From each head, how much each patch looks like a real one of its `domain`, in ±1."""
        scores, x, rows = {}, features["pixels"], torch.arange(len(domain), device=domain.device)
        for name, trunk in self.trunks.items():
            x = trunk(features.get(name, x))  # `whole` goes on from the trunk before it
            every = self.heads[name](x).float()
            scores[name] = (every[rows, domain] + every[:, -1]).flatten(1)
        return scores

    def losses(
        self, made: Code, real: Code, domain: Tensor, of_faces: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Hinge losses for the generator and for the critic; each reaches only its own.

        `made` should look like `domain`, and `real` is of it.
        """

        def mean(errors: dict[str, Tensor]) -> Tensor:
            counted = [x.mean(1) * (of_faces if k in OF_FACES else 1) for k, x in errors.items()]
            return torch.stack(counted).mean()

        frozen = {name: parameter.detach() for name, parameter in self.named_parameters()}
        fooled = functional_call(self, frozen, (made, domain))
        both = {name: torch.cat([made[name].detach(), x]) for name, x in real.items()}
        halves = {name: x.chunk(2) for name, x in self(both, domain.repeat(2)).items()}
        judged = {k: (1 + fake).relu() + (1 - true).relu() for k, (fake, true) in halves.items()}
        return mean({name: (1 - x).relu() for name, x in fooled.items()}), mean(judged) / 2
