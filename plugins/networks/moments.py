"""Channel statistics as a description of style (Huang and Belongie, 2017)."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

EPSILON = 1e-5
CACHED_VALUES = 1 << 19


class _Powers(torch.autograd.Function):
    """The means of (B, N, C) and of its square, in fp32.

    Left to autograd, a large map would be copied in fp32 five times.
    """

    @staticmethod
    def forward(context: Any, points: Tensor) -> Tensor:
        context.save_for_backward(points)
        length = max(1, CACHED_VALUES // points.shape[2]) if points.is_cpu else points.shape[1]
        blocks = (block.float() for block in points.split(length, 1))
        sums = [torch.stack([block.sum(1), (block * block).sum(1)]) for block in blocks]
        return torch.stack(sums).sum(0) / points.shape[1]

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        (points,) = context.saved_tensors
        of_mean, of_power = (gradient[:, :, None] / points.shape[1]).to(points.dtype)
        return (points * (2 * of_power)).add_(of_mean)


def moments(features: Tensor) -> Tensor:
    """(B, C, H, W) to each channel's mean and deviation, (B, 2, C)."""
    # Reducing (B, N, C) keeps gradients channels-last, and needs no centred copy of a large map.
    mean, power = _Powers.apply(features.flatten(2).mT)
    return torch.stack([mean, ((power - mean.square()).relu() + EPSILON).sqrt()], 1)


def adain(features: Tensor, target: Tensor) -> Tensor:
    """Gives each channel the `target` moments (B, 2, C). Styleverse, Eq. 3."""
    mean, deviation = moments(features)[..., None, None].unbind(1)
    shift, scale = target[..., None, None].unbind(1)
    return (features - mean) * (scale / deviation) + shift


def normalized(features: Tensor) -> Tensor:
    mean, deviation = moments(features)[..., None, None].unbind(1)
    return (features - mean) / deviation


def relative_error(value: Tensor, target: Tensor, weights: Tensor | float = 1.0) -> Tensor:
    """Each sample's squared error over the power of both sides, averaged; at most 4.

    ImageNet VGG's layers differ widely in scale. This weighs them alike, as the rescaled
    VGG of the style-transfer papers does, and stays bounded when a target is nearly blank.
    """
    value, target = value.float().flatten(1), target.float().flatten(1)
    power = (value.detach().square() + target.square()).mean(1) / 2
    return (weights * (value - target).square().mean(1) / (power + EPSILON)).mean()


def moment_loss(
    features: Iterable[Tensor], targets: Iterable[Tensor], weights: Tensor | float = 1.0
) -> Tensor:
    """Summed over layers; `targets` are moments already."""
    pairs = zip(features, targets, strict=True)
    return torch.stack([relative_error(moments(x), y, weights) for x, y in pairs]).sum()
