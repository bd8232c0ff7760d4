"""Styleverse's generator network: universal style modulation (USM) from coarse to fine."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_plugins.networks.moments import adain
from sys_plugins.networks.pixels import grey

Modulation = Literal["weights", "adain"]
DETAIL_CHANNELS = {4: 19, 2: 4, 1: 1}  # by stride


class Equalized(nn.Module):
    """A linear map or convolution whose N(0, 1) weights are scaled at run time (StyleGAN).

    One learning rate then suits every convolution. A `pace` below one slows a layer: a code's
    entries move together, so at full pace the style path overshoots and the picture blows up.
    """

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 0, start: float = 1.0, pace: float = 1.0
    ) -> None:
        super().__init__()
        self.pace = pace
        window = (kernel, kernel) if kernel else ()
        self.weight = nn.Parameter(start / pace * torch.randn(outputs, inputs, *window))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def scaled(self) -> Tensor:
        return self.weight * (self.pace / math.sqrt(self.weight[0].numel()))

    def forward(self, x: Tensor) -> Tensor:
        if self.weight.ndim == 2:
            return functional.linear(x, self.scaled(), self.bias)
        return functional.conv2d(x, self.scaled(), self.bias, padding=self.weight.shape[2] // 2)


class FeatureInput(nn.Module):
    """Centres and scales a VGG map. Left all positive, its channels make every update overshoot."""

    mean: Tensor
    scale: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(channels))
        self.register_buffer("scale", torch.ones(()))

    def calibrate(self, features: Tensor) -> None:
        self.mean.copy_(features.mean((0, 2, 3)))
        self.scale.copy_((features.var((0, 2, 3)).mean() + 1e-4).rsqrt())

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean[:, None, None]) * self.scale


class StyleInput(nn.Module):
    """Standardises one encoder's vector and projects it, so that any encoder fits any slot."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(inputs))
        self.register_buffer("deviation", torch.ones(inputs))
        # Small, so that a newly swapped encoder starts near the average style.
        self.project = Equalized(inputs, outputs, start=0.3, pace=4 / math.sqrt(16 + inputs))

    def calibrate(self, vectors: Tensor) -> None:
        deviation = vectors.std(0, correction=0)
        self.mean.copy_(vectors.mean(0))
        # The floor keeps a channel that hardly varied in training from exploding later.
        self.deviation.copy_(deviation + 0.1 * deviation.mean() + 1e-4)

    def forward(self, vectors: Tensor) -> Tensor:
        # The clamp keeps a reference unlike any in training from blowing the picture up.
        return self.project(((vectors - self.mean) / self.deviation).clamp(-4, 4))


def modulated_convolution(x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    """StyleGAN2's (de)modulation. A kernel for each sample costs less than scaling its maps."""
    kernels = weight * scale[:, None, :, None, None]
    kernels = kernels * (kernels.square().sum((2, 3, 4), keepdim=True) + 1e-8).rsqrt()
    samples = zip(x.split(1), kernels, bias, strict=True)
    outputs = [functional.conv2d(*sample, padding=1) for sample in samples]
    return outputs[0] if len(x) == 1 else torch.cat(outputs)


def _noisy_activation(x: Tensor, noise: Tensor, gain: Tensor) -> Tensor:
    """Noise comes as an outer product: broadcasting it over a few channels is ten times slower."""
    places = x.permute(0, 2, 3, 1)
    noisy = places.flatten(0, 2).addmm(noise.reshape(-1, 1).to(x), gain[None].to(x))
    return functional.leaky_relu_(noisy, 0.2).view(places.shape).permute(0, 3, 1, 2)


class Usm(nn.Module):
    """A fully connected layer from both codes to z_style, and a StyledConv under it."""

    def __init__(self, width: int, style_width: int, modulation: Modulation) -> None:
        super().__init__()
        self.modulation = modulation
        self.integrate = Equalized(2 * style_width, style_width, pace=0.4)
        self.affine = Equalized(style_width, 2 * width, start=0.3, pace=0.4)
        self.convolution = Equalized(width, width, 3)
        self.noise_gain = nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor, codes: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        z_style = functional.silu(self.integrate(codes))
        beta, gamma = self.affine(z_style).chunk(2, 1)
        if self.modulation == "adain":
            x = adain(self.convolution(x), torch.stack([beta, 1 + gamma], 1))
        else:
            bias = beta + self.convolution.bias
            x = modulated_convolution(x, self.convolution.scaled(), 1 + gamma.float(), bias)
        return _noisy_activation(x, noise, 0.1 * self.noise_gain), z_style


class Level(nn.Module):
    """Two USM modules at one resolution, and that resolution's share of the picture."""

    def __init__(
        self, inputs: int, width: int, style_width: int, modulation: Modulation, detail: int
    ) -> None:
        super().__init__()
        self.enter = Equalized(inputs, width, 1, start=math.sqrt(2))
        self.detail = Equalized(detail, width, 3) if detail else None
        self.usms = nn.ModuleList(Usm(width, style_width, modulation) for _ in range(2))
        self.rgb_affine = Equalized(style_width, width, start=0.3, pace=0.4)
        self.rgb = Equalized(width, 3, 1, start=0.3, pace=0.4)


class Decoder(nn.Module):
    """Content features at 1/`stride` of the picture's size, and a style, to a picture."""

    def __init__(
        self,
        inputs: int,
        stride: int,
        widths: Sequence[int],
        style_width: int,
        modulation: Modulation,
        detail: bool,
    ) -> None:
        super().__init__()
        self.levels = nn.ModuleDict()
        # `widths` are for strides 8, 4, 2 and 1; a stride of 16 repeats the first.
        for level_stride, width in zip((16, 8, 4, 2, 1), (widths[0], *widths), strict=True):
            if level_stride <= stride:
                pixels = DETAIL_CHANNELS.get(level_stride, 0) if detail else 0
                self.levels[str(level_stride)] = Level(
                    inputs, width, style_width, modulation, pixels
                )
                inputs = width

    def forward(
        self, x: Tensor, images: Tensor, codes: Tensor, rngs: Sequence[torch.Generator]
    ) -> Tensor:
        rgb, details = None, source_details(images)
        for stride, level in self.levels.items():
            assert isinstance(level, Level)
            x = level.enter(x)
            if rgb is not None:
                x, rgb = _double(x), _double(rgb)
            if level.detail:
                x = x + level.detail(details[int(stride)])
            for usm in level.usms:
                noise = torch.stack([torch.randn(1, *x.shape[2:], generator=rng) for rng in rngs])
                x, z_style = usm(x, codes, noise.to(x.device, non_blocking=True))
            share = level.rgb(x * (1 + level.rgb_affine(z_style))[..., None, None]).float()
            rgb = share if rgb is None else rgb + share
        assert rgb is not None
        return 0.5 + 0.25 * rgb


def source_details(images: Tensor) -> dict[int, Tensor]:
    """What VGG's features lose, by stride: edges at every level, and colours at the coarsest only.

    Given colours at the finest levels too, the network settles for tinting the source.
    """
    luma = grey(images)
    # A sliding mean, since pooling on a fixed grid would leave that grid in the picture.
    edges = 10 * (luma - functional.avg_pool2d(luma, 7, 1, 3, count_include_pad=False))
    details = {stride: functional.pixel_unshuffle(edges, stride) for stride in DETAIL_CHANNELS}
    details[4] = torch.cat([details[4], 4 * functional.avg_pool2d(images, 4) - 2], 1)
    return {
        stride: x.contiguous(memory_format=torch.channels_last) for stride, x in details.items()
    }


def _double(x: Tensor) -> Tensor:
    """Bilinear doubling is StyleGAN's [1, 3, 3, 1] filter."""
    # A processor's kernel for bf16 takes twice as long as that for fp32 with both casts.
    wide = x.float() if x.is_cpu else x
    return functional.interpolate(wide, scale_factor=2.0, mode="bilinear").to(x.dtype)
