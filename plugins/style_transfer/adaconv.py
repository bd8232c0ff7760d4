"""AdaConv (Chandran et al., 2021): the style predicts small kernels, applied at each scale."""

import functools
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sys_core import Code
from sys_plugins.networks.feedforward import FEATURE_SIZE, CopySteps, FeedForward, Lessons
from sys_plugins.networks.mirror import AT_SCALE, Mirror, convolution
from sys_plugins.networks.moments import normalized, relative_error
from sys_plugins.networks.pairs import Crop, LossWeight, SelfPairs
from sys_plugins.networks.vgg import Backbone

LAYER = "relu4_1"
GROUP_SIZES = {4: 1, 3: 2, 2: 4, 1: 8}


def adaptive_convolution(x: Tensor, spatial: Tensor, pointwise: Tensor, bias: Tensor) -> Tensor:
    """Each picture under its own kernels: (B, C, group size, 3, 3), the same 1 by 1, and (B, C)."""
    outputs, groups = [], x.shape[1] // spatial.shape[2]
    for own, first, second, shift in zip(normalized(x), spatial, pointwise, bias, strict=True):
        own = functional.conv2d(
            functional.pad(own[None], (1,) * 4, "reflect"), first, groups=groups
        )
        outputs.append(functional.conv2d(own, second, shift, groups=groups))
    return torch.cat(outputs).contiguous(memory_format=torch.channels_last)


class KernelPredictor(nn.Module):
    """It starts near the identity, so that content passes from the first step."""

    def __init__(self, style_width: int, channels: int, group: int) -> None:
        super().__init__()
        self.shape = channels, group
        self.spatial = convolution(style_width, channels * group, before_relu=False)
        self.pointwise = nn.Linear(style_width, channels * group)
        self.bias = nn.Linear(style_width, channels)

    def forward(self, code: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (channels, group), pooled = self.shape, code.mean((2, 3))
        same = torch.eye(group, device=code.device).repeat(channels // group, 1)[..., None, None]
        spatial = self.spatial(code).unflatten(1, self.shape) / (3 * group**0.5)
        pointwise = self.pointwise(pooled).unflatten(1, (*self.shape, 1, 1)) / group**0.5
        return functional.pad(same, (1,) * 4) + spatial, same + pointwise, self.bias(pooled)


class AdaConv(FeedForward):
    averages_references = True

    def __init__(
        self,
        *,
        backbone: Backbone = "vgg16",
        width: Annotated[int, Field(ge=8, multiple_of=8)] = 32,
        style_width: PositiveInt = 64,
        style_weight: LossWeight = 3.0,
        rec_weight: LossWeight = 100.0,
        colour_weight: LossWeight = 30.0,
        self_pairs: SelfPairs = 0.2,
        copy_steps: CopySteps = 100,
        crop: Crop = 128,
    ) -> None:
        lessons = Lessons(crop, self_pairs, copy_steps, style_weight, rec_weight, colour_weight)
        super().__init__(backbone, range(1, 5), lessons)
        self.decoder = Mirror(width)
        self.stages = nn.ModuleList(convolution(x, style_width) for x in (512, *[style_width] * 2))
        self.code = nn.Linear(16 * style_width, 9 * style_width)
        self.predictors = nn.ModuleList(
            KernelPredictor(style_width, self.decoder.inputs[AT_SCALE[level]], group)
            for level, group in GROUP_SIZES.items()
        )

    def as_style(self, features: Code) -> Code:
        x = features[LAYER] / FEATURE_SIZE
        # The authors halve the 32 cells of a 256 px style three times; any size ends at the same 4.
        for stage, side in zip(self.stages, (16, 8, 4), strict=True):
            x = functional.leaky_relu(functional.adaptive_avg_pool2d(stage(x), side))
        return {"code": self.code(x.flatten(1)).unflatten(1, (-1, 3, 3))}

    def paint(self, content: Code, style: Code) -> Tensor:
        def apply(predictor: nn.Module, x: Tensor) -> Tensor:
            return adaptive_convolution(x, *predictor(style["code"]))

        steps = {
            AT_SCALE[level]: functools.partial(apply, predictor)
            for level, predictor in zip(GROUP_SIZES, self.predictors, strict=True)
        }
        return self.decoder(content[LAYER], steps)

    def content_loss(self, made: Code, content: Code, style: Code, is_self: Tensor) -> Tensor:
        return relative_error(made[LAYER], content[LAYER])
