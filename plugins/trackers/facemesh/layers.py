"""The convolution that all of facemesh's networks are made of."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class Conv(nn.Conv2d):
    """A convolution whose filters have unit size, times a fixed gain each.

    The starting weights have their batch norms folded in, and filters differ in size by a factor of
    hundreds. With that factor kept apart, one learning rate suits them all.
    """

    gain: Tensor

    def __init__(
        self,
        inputs: int,
        outputs: int,
        kernel: int = 1,
        stride: int = 1,
        *,
        depthwise: bool = False,
        padding: int | None = None,
    ) -> None:
        """Without `padding` it pads as TensorFlow does: with a stride, more after than before."""
        self.uneven = padding is None and stride == 2
        before = 0 if self.uneven else kernel // 2 if padding is None else padding
        super().__init__(inputs, outputs, kernel, stride, before, groups=inputs if depthwise else 1)
        self.register_buffer("gain", self.weight.new_ones(outputs))

    def forward(self, x: Tensor) -> Tensor:
        if self.uneven:
            half = self.kernel_size[0] // 2
            x = functional.pad(x, (half - 1, half) * 2)
        weight = self.weight * self.gain[:, None, None, None]
        if x.is_cuda and not self.training:
            return self.without_cudnn(x, weight)
        return self._conv_forward(x, weight, self.bias)

    def without_cudnn(self, x: Tensor, weight: Tensor) -> Tensor:
        """cuDNN takes about 50 ms to plan each new shape, and one search for faces has hundreds.

        Its switch in `torch.backends` would also reach the threads that draw.
        """
        outputs: Tensor = torch.ops.aten._convolution(
            x, weight, self.bias, self.stride, self.padding, self.dilation, False, (0, 0),
            self.groups, benchmark=False, deterministic=False, cudnn_enabled=False,
            allow_tf32=False,
        )  # fmt: skip
        return outputs


def separable(inputs: int, outputs: int, stride: int = 1, padding: int | None = None) -> nn.Module:
    return nn.Sequential(
        Conv(inputs, inputs, 3, stride, depthwise=True, padding=padding), Conv(inputs, outputs)
    )


def doubled(x: Tensor) -> Tensor:
    return functional.interpolate(x, scale_factor=2.0, mode="bilinear")
