"""The layers of Styleverse's generator and critic, up to universal style modulation (USM)."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_plugins.networks import winograd
from sys_plugins.networks.moments import adain

Modulation = Literal["weights", "adain"]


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
    """StyleGAN2's (de)modulation."""
    if not x.is_cpu:
        return with_scaled_maps(x, weight, scale, bias)
    # On a processor, a kernel for each sample costs less than scaling its maps.
    kernels = weight * scale[:, None, :, None, None]
    kernels = kernels * (kernels.square().sum((2, 3, 4), keepdim=True) + 1e-8).rsqrt()
    samples = zip(x.split(1), kernels, bias, strict=True)
    outputs = [functional.conv2d(*sample, padding=1) for sample in samples]
    return outputs[0] if len(x) == 1 else torch.cat(outputs)


def with_scaled_maps(x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
    """The same, as one convolution for the batch."""
    energy = (scale.square()[:, None] * weight.square().sum((2, 3))).sum(2)
    x = winograd.quickest(x, weight)(x * scale.to(x.dtype)[..., None, None], weight, padding=1)
    gain = (energy + 1e-8).rsqrt()
    return torch.addcmul(bias.to(x.dtype)[..., None, None], x, gain.to(x.dtype)[..., None, None])


def _with_noise(x: Tensor, noise: Tensor, gain: Tensor) -> Tensor:
    """As an outer product: broadcasting it over a few channels is ten times slower."""
    places = x.permute(0, 2, 3, 1)
    noisy = places.flatten(0, 2).addmm(noise.reshape(-1, 1).to(x), gain[None].to(x))
    return noisy.view(places.shape).permute(0, 3, 1, 2)


class Styling(NamedTuple):
    """What a picture is to look like."""

    codes: Tensor
    """z_DS and z_DIV, projected and side by side."""
    shifts: Mapping[nn.Module, Tensor]
    """What a learnt domain adds to the outputs of the layers that modulate."""

    def through(self, layer: nn.Module, z_style: Tensor) -> Tensor:
        x = layer(z_style)
        return x + self.shifts[layer].to(x.dtype) if self.shifts else x


class Usm(nn.Module):
    """A fully connected layer from both codes to z_style, and a StyledConv under it."""

    def __init__(
        self, width: int, style_width: int, modulation: Modulation, noisy: bool = True
    ) -> None:
        super().__init__()
        self.modulation = modulation
        self.integrate = Equalized(2 * style_width, style_width, pace=0.4)
        self.affine = Equalized(style_width, 2 * width, start=0.3, pace=0.4)
        self.convolution = Equalized(width, width, 3)
        self.noise_gain = nn.Parameter(torch.zeros(width)) if noisy else None

    def _modulated(self, x: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        if winograd.suits(x, weight := self.convolution.weight):
            # Its transform is kept only for a lasting tensor. Demodulation cancels any scaling.
            return with_scaled_maps(x, weight, scale, bias)
        return modulated_convolution(x, self.convolution.scaled(), scale, bias)

    def forward(
        self, x: Tensor, styling: Styling, noise: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        z_style = functional.silu(self.integrate(styling.codes))
        beta, gamma = styling.through(self.affine, z_style).chunk(2, 1)
        if self.modulation == "adain":
            x = adain(self.convolution(x), torch.stack([beta, 1 + gamma], 1))
        else:
            x = self._modulated(x, 1 + gamma.float(), beta + self.convolution.bias)
        if noise is not None and self.noise_gain is not None:
            x = _with_noise(x, noise, 0.1 * self.noise_gain)
        # In place, autograd would copy the whole of a map that is a view.
        return functional.leaky_relu(x, 0.2, inplace=not x.requires_grad), z_style
