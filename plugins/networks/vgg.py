"""ImageNet VGG as a frozen feature extractor."""

import functools
from collections.abc import Collection
from pathlib import Path
from typing import Literal

import torch
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional

from sys_core import Borrowed, Weights
from sys_plugins.networks import winograd
from sys_plugins.networks.kernels import convolve
from sys_plugins.networks.pixels import imagenet_normalize

Backbone = Literal["vgg16", "vgg19"]
StageLayer = Literal["relu1_1", "relu2_1", "relu3_1", "relu4_1", "relu5_1"]

MOMENT_LAYERS: tuple[StageLayer, ...] = ("relu1_1", "relu2_1", "relu3_1", "relu4_1")
_DEPTHS = {"vgg16": (2, 2, 3, 3, 3), "vgg19": (2, 2, 4, 4, 4)}


def vgg_weights(backbone: Backbone) -> Weights:
    return Weights("model.safetensors", f"timm/{backbone}.tv_in1k")


def channels(layer: str) -> int:
    return min(512, 32 << int(layer[4]))


class Vgg(Borrowed):
    """The convolutions up to `deepest`. Nothing else of the half-gigabyte file is read."""

    def __init__(self, backbone: Backbone, deepest: str) -> None:
        super().__init__()
        self.convolutions = nn.ModuleDict()
        path, index = vgg_weights(backbone).path(), 0
        for stage, depth in enumerate(_DEPTHS[backbone], 1):
            for number in range(1, depth + 1):
                if (layer := f"relu{stage}_{number}") <= deepest:
                    self.convolutions[layer] = _convolution(path, index)
                index += 2  # the file counts ReLUs
            index += 1  # and pools

    def forward(self, images: Tensor, layers: Collection[str]) -> dict[str, Tensor]:
        x = imagenet_normalize(images).contiguous(memory_format=torch.channels_last)
        features = {}
        for layer, convolution in self.convolutions.items():
            if layer > max(layers):
                break
            if layer.endswith("_1") and layer != "relu1_1":
                x = _pooled(x)
            assert isinstance(convolution, nn.Conv2d)
            if winograd.suits(x, convolution.weight):
                x = winograd.convolve(x, convolution.weight, convolution.bias, 1).relu_()
            else:
                x = convolve(convolution, x, relu=True)
            if layer in layers:
                features[layer] = x
        return features


def _pooled(x: Tensor) -> Tensor:
    """On a processor, `max_pool2d` also writes out where each maximum lay, in 64 bits."""
    if x.requires_grad or not x.is_cpu:
        return functional.max_pool2d(x, 2)
    x = torch.maximum(x[:, :, :-1:2], x[:, :, 1::2])
    return torch.maximum(x[..., :-1:2], x[..., 1::2])


@functools.cache
def _convolution(path: Path, index: int) -> nn.Conv2d:
    """Cached, so that all users of one file share its weights."""
    with safe_open(path, "pt") as file:
        state = {name: file.get_tensor(f"features.{index}.{name}") for name in ("weight", "bias")}
    state["weight"] = state["weight"].clone(memory_format=torch.channels_last)
    state["bias"] = state["bias"].clone()
    outputs, inputs = state["weight"].shape[:2]
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1, device="meta")
    convolution.load_state_dict(state, assign=True)
    return convolution.requires_grad_(False)
