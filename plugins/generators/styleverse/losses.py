"""Styleverse's loss terms, as functions of features."""

import torch
from torch import Tensor
from torch.nn import functional

from sys_plugins.networks.attention import places
from sys_plugins.networks.moments import normalized
from sys_plugins.networks.pixels import grey

BLOTCH, EVEN = 8, 0.015
"""The side of a cell, in pixels; a step between two cells that still counts as none."""


def psu_loss(generated: Tensor, target: Tensor) -> Tensor:
    """Eq. 5 and 9 to 11: the cosine distance of two sets of vectors (B, D)."""
    return (1 - functional.cosine_similarity(generated.float(), target.float())).mean()


def contextual_loss(generated: Tensor, target: Tensor, bandwidth: float = 0.5) -> Tensor:
    """Eq. 6 and 7 (Mechrez et al., 2018), on feature sets (B, N, C) and (B, M, C)."""
    with torch.autocast(generated.device.type, enabled=False):
        # Each picture is centred on its own target, so that the batch does not matter.
        centre = target.float().mean(1, keepdim=True)
        x, y = (functional.normalize(f.float() - centre, dim=2) for f in (generated, target))
        # On a processor a pair at a time, whose matrices may then stay in its cache.
        distances = (
            map(_distances, x, y, strict=True) if x.is_cpu else [((1 - x @ y.mT) / 2).relu()]
        )
        return -torch.stack([_similarity(d, bandwidth) for d in distances]).log().mean()


def _distances(x: Tensor, y: Tensor) -> Tensor:
    """(1 - x yᵀ) / 2 as a convolution, which on AMD's processors is twice as fast in fp32."""
    points, kernels = x[None, None].permute(0, 3, 1, 2), -0.5 * y[..., None, None]
    return functional.conv2d(points, kernels, y.new_full([len(y)], 0.5)).relu_()[0, :, 0].T


def _similarity(distance: Tensor, bandwidth: float) -> Tensor:
    nearest = distance.min(-1, keepdim=True).values
    # The softmax of (1 - relative distance) / h does not feel the constant.
    return (distance * (-1 / bandwidth / (nearest + 1e-5))).softmax(-1).amax(-2).mean(-1)


def feature_sets(x: Tensor, y: Tensor, limit: int, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Two maps (B, C, H, W) to sets (B, N, C), at no more than `limit` shared random places."""
    x, y = x.flatten(2).mT, y.flatten(2).mT
    if x.shape[1] <= limit:
        return x, y
    some = torch.randperm(x.shape[1], generator=rng)[:limit].to(x.device, non_blocking=True)
    return x.index_select(1, some), y.index_select(1, some)


def layout_loss(generated: Tensor, source: Tensor, weights: Tensor) -> Tensor:
    """Holds each feature in its place, which the contextual loss does not. Not in the paper.

    Each channel is standardised first, which takes most of a style out of it.
    """
    x, y = (functional.normalize(places(normalized(f)), dim=2) for f in (generated, source))
    weights = functional.adaptive_avg_pool2d(weights, (source.shape[2], source.shape[3]))
    return ((1 - (x * y).sum(2)) * weights.flatten(1)).mean()


def blotch_loss(outputs: Tensor, sources: Tensor) -> Tensor:
    """Where the source is even, so should the result be, but for grain and strokes."""
    made, given = (functional.avg_pool2d(x.float(), BLOTCH) for x in (outputs, sources))

    def along(axis: int) -> Tensor:
        change, cause = (x.diff(dim=axis).abs().mean(1) for x in (made, given))
        return (change * (-cause / EVEN).exp()).mean()

    return along(2) + along(3)


def shading_loss(outputs: Tensor, sources: Tensor) -> Tensor:
    """What is darker in the source should be darker in the result, by whatever amount."""
    made, given = (
        functional.avg_pool2d(grey(x.float()), BLOTCH).flatten(1) for x in (outputs, sources)
    )
    return psu_loss(made - made.mean(1, keepdim=True), given - given.mean(1, keepdim=True))


def steadiness_loss(outputs: Tensor, moved: Tensor, shift: tuple[int, int]) -> Tensor:
    """`moved` came from the same sources, rolled by `shift`. Grain and edges do not count."""
    change = functional.avg_pool2d(moved - outputs.roll(shift, (2, 3)), 4)
    margin = change.shape[2] // 8
    return change[..., margin:-margin, margin:-margin].abs().mean()
