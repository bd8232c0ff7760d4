"""FID, KID and ArtFID, on any style encoder's vectors."""

import math
from statistics import fmean
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from sys_core import DistributionMetric, Metric, StyleEncoder
from sys_core.codes import vectors_once

BLOCK = 4096


def frechet_distance(x: Tensor, y: Tensor) -> float:
    """Between Gaussians fitted to two sets of rows (Heusel et al., 2017)."""
    # With covariances AᵀA and BᵀB, the trace of the root of their product is the nuclear norm
    # of ABᵀ: exact for singular covariances, and small when the sets are.
    a, b = (_covariance_root(rows) for rows in (x, y))
    spread = a.square().sum() + b.square().sum() - 2 * torch.linalg.matrix_norm(a @ b.T, "nuc")
    return float((x.mean(0) - y.mean(0)).square().sum() + spread)


def _covariance_root(rows: Tensor) -> Tensor:
    centred = (rows - rows.mean(0)) / math.sqrt(max(1, len(rows) - 1))
    return torch.linalg.qr(centred, "r").R if len(rows) > rows.shape[1] else centred


def kernel_distance(x: Tensor, y: Tensor) -> float:
    """The unbiased squared MMD under (x·y/D + 1)³ (Bińkowski et al., 2018).

    Sets of up to BLOCK rows count whole. Larger ones go in blocks, to keep the time linear.
    """

    def dealt(rows: Tensor, length: int) -> list[Tensor]:
        count = math.ceil(length / BLOCK)
        return [rows[start::count] for start in range(count)]

    def total(a: Tensor, b: Tensor) -> Tensor:
        blocks = [(block @ b.T / a.shape[1] + 1).pow(3).sum() for block in a.split(1024)]
        return torch.stack(blocks).sum()

    def within(a: Tensor) -> Tensor:
        diagonal = (a.square().mean(1) + 1).pow(3).sum()
        return (total(a, a) - diagonal) / (len(a) * (len(a) - 1))

    if min(len(x), len(y)) < 2:
        return math.nan
    pairs = zip(*(dealt(rows, min(len(x), len(y))) for rows in (x, y)), strict=True)
    across = fmean(total(a, b) / (len(a) * len(b)) for a, b in pairs)
    return sum(fmean(map(within, dealt(rows, len(rows)))) for rows in (x, y)) - 2 * across


class _FeatureDistance(DistributionMetric):
    def __init__(self, encoder: StyleEncoder, minimum: int) -> None:
        super().__init__()
        self.encoder, self.label, self.minimum = encoder, encoder.label, minimum

    def features(self, images: Tensor) -> Tensor:
        return vectors_once(self.encoder.style, images)


class Fid(_FeatureDistance):
    title = "FID"
    meaning = (
        "Distance from the domain's real pictures. Below thousands of pictures it is much "
        "inflated, and the interval does not cover that: compare it only at equal sizes."
    )

    def __init__(
        self, *, encoder: StyleEncoder, minimum: Annotated[int, Field(ge=2)] = 100
    ) -> None:
        super().__init__(encoder, minimum)

    def reduce(self, rows: Tensor, real: Tensor | None) -> float:
        assert real is not None
        return frechet_distance(rows.double(), real.double())


class ArtFid(_FeatureDistance):
    """(1 + LPIPS)(1 + FID), Wright and Ommer, 2022. A row is the first, then the features."""

    title = "ArtFID"
    meaning = (
        "(1 + distance from the unstyled content)(1 + FID to the style's pictures). Its scale "
        "depends on the networks named; its authors' are Art Inception and AlexNet."
    )
    takes_source = takes_truth = takes_unstyled = True

    def __init__(
        self,
        *,
        encoder: StyleEncoder,
        content: Metric,
        minimum: Annotated[int, Field(ge=2)] = 20,
    ) -> None:
        super().__init__(encoder, minimum)
        self.content, self.label = content, f"{encoder.label}, {content.label or content.title}"

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        distance = self.content.measure(output, source, reference)
        return torch.cat([distance[:, None], self.features(output)], 1)

    def as_rows(self, features: Tensor) -> Tensor:
        return functional.pad(features, (1, 0))

    def reduce(self, rows: Tensor, real: Tensor | None) -> float:
        assert real is not None
        style = frechet_distance(rows[:, 1:].double(), real.double())
        return (1 + float(rows[:, 0].mean())) * (1 + style)


class Kid(_FeatureDistance):
    title = "KID"
    meaning = "Distance from the domain's real pictures; not multiplied by 100."

    def __init__(self, *, encoder: StyleEncoder, minimum: Annotated[int, Field(ge=2)] = 5) -> None:
        super().__init__(encoder, minimum)

    def reduce(self, rows: Tensor, real: Tensor | None) -> float:
        assert real is not None
        return kernel_distance(rows.double(), real.double())
