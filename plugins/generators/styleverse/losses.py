"""Styleverse's loss terms, as functions of features."""

import torch
from torch import Tensor
from torch.nn import functional

from sys_plugins.networks.colours import luma_chroma

TONE_CELL = 32


def psu_loss(generated: Tensor, target: Tensor) -> Tensor:
    """Eq. 5 and 9 to 11: the cosine distance of two sets of vectors (B, D)."""
    return (1 - functional.cosine_similarity(generated.float(), target.float())).mean()


def contextual_loss(generated: Tensor, target: Tensor, bandwidth: float = 0.5) -> Tensor:
    """Eq. 6 and 7 (Mechrez et al., 2018), on feature sets (B, N, C) and (B, M, C)."""
    with torch.autocast(generated.device.type, enabled=False):
        # Each picture is centred on its own target, so that the batch does not matter.
        centre = target.float().mean(1, keepdim=True)
        x, y = (functional.normalize(f.float() - centre, dim=2) for f in (generated, target))
        # A pair at a time, whose matrices may then stay in a processor's cache.
        terms = [_similarity(*pair, bandwidth) for pair in zip(x, y, strict=True)]
        return -torch.stack(terms).log().mean()


def _similarity(x: Tensor, y: Tensor, bandwidth: float) -> Tensor:
    # (1 - x yᵀ) / 2 as a convolution, which on AMD's processors is twice as fast in fp32.
    points, kernels = x[None, None].permute(0, 3, 1, 2), -0.5 * y[..., None, None]
    distance = functional.conv2d(points, kernels, y.new_full([len(y)], 0.5)).relu_()[0, :, 0].T
    nearest = distance.min(1, keepdim=True).values
    # The softmax of (1 - relative distance) / h does not feel the constant.
    return (distance * (-1 / bandwidth / (nearest + 1e-5))).softmax(1).amax(0).mean()


def feature_sets(x: Tensor, y: Tensor, limit: int, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Two maps (B, C, H, W) to sets (B, N, C), at no more than `limit` shared random places."""
    x, y = x.flatten(2).mT, y.flatten(2).mT
    if x.shape[1] <= limit:
        return x, y
    places = torch.randperm(x.shape[1], generator=rng)[:limit]
    return x[:, places], y[:, places]


def layout_loss(generated: Tensor, source: Tensor) -> Tensor:
    """Holds each feature in its place, which the contextual loss does not. Not in the paper."""
    x, y = (f.float() - f.float().mean((2, 3), keepdim=True) for f in (generated, source))
    return psu_loss(x.flatten(1), y.flatten(1))


def tone_loss(generated: Tensor, reference: Tensor) -> Tensor:
    """Matches the colours of coarse cells. Not in the paper.

    Faces are aligned, so skin learns from skin and a backdrop from a backdrop. Moments alone are
    as well met by one wash over everything.
    """
    difference = functional.avg_pool2d(generated - reference, TONE_CELL, TONE_CELL // 2)
    return luma_chroma(difference).abs().mean()
