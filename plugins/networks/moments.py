"""Channel statistics as a description of style (Huang and Belongie, 2017)."""

from collections.abc import Iterable

import torch
from torch import Tensor

EPSILON = 1e-5


def moments(features: Tensor) -> Tensor:
    """(B, C, H, W) to each channel's mean and deviation, (B, 2, C)."""
    # Reducing (B, N, C) keeps gradients channels-last, and needs no centred copy of a large map.
    points = features.float().flatten(2).mT
    mean, power = points.mean(1), (points * points).mean(1)
    return torch.stack([mean, ((power - mean.square()).relu() + EPSILON).sqrt()], 1)


def adain(features: Tensor, target: Tensor) -> Tensor:
    """Gives each channel the `target` moments (B, 2, C). Styleverse, Eq. 3."""
    mean, deviation = moments(features)[..., None, None].unbind(1)
    shift, scale = target[..., None, None].unbind(1)
    return (features - mean) * (scale / deviation) + shift


def normalized(features: Tensor) -> Tensor:
    mean, deviation = moments(features)[..., None, None].unbind(1)
    return (features - mean) / deviation


def relative_error(value: Tensor, target: Tensor) -> Tensor:
    """Each sample's squared error over the power of both sides, averaged; at most 4.

    ImageNet VGG's layers differ widely in scale. This weighs them alike, as the rescaled
    VGG of the style-transfer papers does, and stays bounded when a target is nearly blank.
    """
    value, target = value.float().flatten(1), target.float().flatten(1)
    power = (value.detach().square() + target.square()).mean(1) / 2
    return ((value - target).square().mean(1) / (power + EPSILON)).mean()


def moment_loss(features: Iterable[Tensor], targets: Iterable[Tensor]) -> Tensor:
    """Summed over layers; `targets` are moments already."""
    pairs = zip(features, targets, strict=True)
    return torch.stack([relative_error(moments(x), target) for x, target in pairs]).sum()
