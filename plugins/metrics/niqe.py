"""NIQE (Mittal et al., 2013): how far a picture's local statistics lie from natural pictures'."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from sys_core import Metric, Weights

PRISTINE = Weights(str(Path(__file__).parents[1] / "pretrained/niqe/pristine.safetensors"))
BLOCK = 96
SHIFTS = ((0, 1), (1, 0), (1, 1), (1, -1))
MATLAB_GREY = (0.298936, 0.587043, 0.114021)


@functools.cache
def _shapes() -> tuple[Tensor, Tensor]:
    """The shapes that a fit chooses among, and each one's E[|x|]² / E[x²]."""
    shapes = torch.arange(200, 10001, dtype=torch.float64) / 1000
    return shapes, (2 * (2 / shapes).lgamma() - (1 / shapes).lgamma() - (3 / shapes).lgamma()).exp()


def _fit(blocks: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """An asymmetric generalised Gaussian for each block, by moments: shape and both scales."""
    x = blocks.flatten(1)
    left, right = ((x.square().mul(side).sum(1) / side.sum(1)).sqrt() for side in (x < 0, x > 0))
    skew = left / right
    ratio = x.abs().mean(1).square() / x.square().mean(1)
    ratio = ratio * (skew**3 + 1) * (skew + 1) / (skew**2 + 1).square()
    shapes, ratios = _shapes()
    # A flat block has no ratio. The original then takes the first shape, and its scales are NaN.
    shape = shapes[torch.bucketize(ratio.nan_to_num(0), (ratios[1:] + ratios[:-1]) / 2)]
    scale = ((1 / shape).lgamma() - (3 / shape).lgamma()).exp().sqrt()
    return shape, left * scale, right * scale


def _features(grey: Tensor, side: int) -> Tensor:
    """(1, 1, H, W) to 18 features for each block."""
    window = torch.signal.windows.gaussian(7, std=7 / 6, dtype=torch.float64)
    window = (window.outer(window) / window.sum().square())[None, None]
    padded = functional.pad(torch.cat([grey, grey.square()]), (3,) * 4, "replicate")
    mean, power = functional.conv2d(padded, window)[:, 0]
    normal = (grey[0, 0] - mean) / ((power - mean.square()).abs().sqrt() + 1)
    blocks = normal.unfold(0, side, side).unfold(1, side, side).flatten(0, 1)
    shape, left, right = _fit(blocks)
    features = [shape, (left + right) / 2]
    for shift in SHIFTS:
        shape, left, right = _fit(blocks * blocks.roll(shift, (1, 2)))
        centre = (right - left) * ((2 / shape).lgamma() - (1 / shape).lgamma()).exp()
        features += [shape, centre, left, right]
    return torch.stack(features, 1)


def _halved(grey: Tensor) -> Tensor:
    """As MATLAB's antialiased bicubic does it, which mirrors the edges."""
    for axis in (2, 3):
        edges = grey.narrow(axis, 0, 4), grey.narrow(axis, -4, 4)
        grey = torch.cat([edges[0].flip(axis), grey, edges[1].flip(axis)], axis)
    return functional.interpolate(grey, scale_factor=0.5, mode="bicubic", antialias=True)[
        ..., 2:-2, 2:-2
    ]


class Niqe(Metric):
    title = "NIQE"
    meaning = (
        "Distance from the statistics of natural photographs, with no reference. It is noisy at "
        "256 px, which gives it four blocks, and cannot measure a picture with fewer than two."
    )
    takes_source = takes_reference = False

    def __init__(self) -> None:
        super().__init__()
        self.pristine = load_file(PRISTINE.path())

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [PRISTINE]

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return torch.tensor([self._score(image) for image in output.cpu().double()])

    def _score(self, image: Tensor) -> float:
        height, width = (side // BLOCK * BLOCK for side in image.shape[1:])
        if not height * width:
            return torch.nan
        grey = torch.tensordot(image.new_tensor(MATLAB_GREY), 255 * image, 1).round()
        grey = grey[None, None, :height, :width]
        features = torch.cat([_features(grey, BLOCK), _features(_halved(grey), BLOCK // 2)], 1)
        if len(whole := features[features.isfinite().all(1)]) < 2:
            return torch.nan
        gap = self.pristine["mean"] - features.nanmean(0)
        spread = (self.pristine["covariance"] + whole.T.cov()) / 2
        return float((gap @ torch.linalg.pinv(spread) @ gap).sqrt())
