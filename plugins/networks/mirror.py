"""VGG-19 backwards from relu4_1: the decoder of AdaIN, and of the methods that followed it."""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_plugins.networks import winograd
from sys_plugins.networks.kernels import working_type

WIDTHS = (4, 4, 4, 4, 2, 2, 1, 1)
"""Each convolution's outputs, in multiples of the mirror's width."""

AT_LEVEL = {4: 0, 3: 4, 2: 6, 1: 8}
"""The convolution whose input stands where reluN_1 does in VGG."""

AT_SCALE = {4: 0, 3: 1, 2: 5, 1: 7}
"""The first convolution at reluN_1's resolution."""

Steps = Mapping[int, Callable[[Tensor], Tensor]]


def _bordered(x: Tensor, mode: str) -> Tensor:
    """Autocast would pad in fp32, between two more copies."""
    x = x.to(working_type(x))
    with torch.autocast("cpu", enabled=False):
        return functional.pad(x, (1, 1, 1, 1), mode)


class Reflecting(nn.Conv2d):
    """A 3 by 3 convolution that pads by reflection."""

    def forward(self, x: Tensor, doubled: bool = False) -> Tensor:
        """`doubled` first repeats each cell twice each way, for 4/9 of the work of doing so.

        Two of an output's three taps then fall on the same cell, so their weights can be added.
        """
        if not doubled:
            convolve = winograd.quickest(x, self.weight)
            return convolve(_bordered(x, "reflect"), self.weight, self.bias)
        kernel = functional.pad(self.weight.flip(2, 3).transpose(0, 1), (1, 1, 1, 1))
        kernel = kernel[:, :, 1:] + kernel[:, :, :-1]
        kernel = kernel[..., 1:] + kernel[..., :-1]
        return functional.conv_transpose2d(_bordered(x, "replicate"), kernel, self.bias, 2, 3)


def convolution(inputs: int, outputs: int, before_relu: bool = True) -> nn.Conv2d:
    layer = Reflecting(inputs, outputs, 3)
    if before_relu:
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return layer


class Mirror(nn.Sequential):
    """The authors' `width` is 64. `joined` channels come in after the first upsampling."""

    def __init__(self, width: int, joined: int = 0) -> None:
        layers: list[nn.Module] = []
        inputs = [512, *(multiple * width for multiple in WIDTHS)]
        inputs[AT_SCALE[3]] += joined
        for index, multiple in enumerate(WIDTHS):
            layers += [convolution(inputs[index], multiple * width), nn.ReLU(inplace=True)]
            if index + 1 in AT_SCALE.values():
                layers.append(nn.Upsample(scale_factor=2))
        super().__init__(*layers, convolution(width, 3, before_relu=False))
        self.inputs = inputs
        self._starts = [i for i, layer in enumerate(self) if isinstance(layer, nn.Conv2d)]

    def forward(self, x: Tensor, before: Steps | None = None, first: int = 0) -> Tensor:
        """Pictures, not clamped, from the input of convolution `first`.

        `before` holds what to do to the input of a convolution, by its number.
        """
        steps = {self._starts[number]: step for number, step in (before or {}).items()}
        doubled = False
        for index, layer in list(enumerate(self))[self._starts[first] :]:
            if doubled:
                x, doubled = layer(x, doubled=True), False
            elif not (doubled := isinstance(layer, nn.Upsample) and index + 1 not in steps):
                x = layer(steps[index](x) if index in steps else x)
        return 0.5 + 0.25 * x.float()  # a fixed scale, which brings its outputs near unit size
