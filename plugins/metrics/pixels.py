"""PSNR and SSIM (Wang et al., 2004), with the conventions of their published values."""

import torch
from torch import Tensor
from torch.nn import functional

from sys_core import Metric
from sys_plugins.networks.pixels import grey


class _PixelMetric(Metric):
    lower_is_better = takes_reference = False
    takes_truth = True

    def __init__(self) -> None:
        super().__init__()


class Psnr(_PixelMetric):
    title = "PSNR"
    meaning = "Decibels on RGB, against the source, or in retargeting the true frame; at most 80."

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return -10 * (output - source).square().mean((1, 2, 3)).clamp_min(1e-8).log10()


class Ssim(_PixelMetric):
    title = "SSIM"
    meaning = "Structural similarity in grey to the source, or in retargeting to the true frame."

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        # Centred, so that variances do not drown in single precision.
        x, y = ((255 * grey(images)).round() / 255 - 0.5 for images in (output, source))
        window = torch.signal.windows.gaussian(11, std=1.5, device=x.device)
        window = (window / window.sum()).expand(5, 1, 1, 11)
        local = torch.cat([x, y, x * x, y * y, x * y], 1)
        for kernel in (window, window.mT):
            local = functional.conv2d(local, kernel, groups=5)
        x, y, xx, yy, xy = local.unbind(1)
        structure = (2 * (xy - x * y) + 0.03**2) / (xx - x * x + yy - y * y + 0.03**2)
        x, y = x + 0.5, y + 0.5
        return (structure * (2 * x * y + 0.01**2) / (x * x + y * y + 0.01**2)).mean((1, 2))
