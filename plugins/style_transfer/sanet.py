"""SANet (Park and Lee, 2019): each place adds the style's features that resemble it."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sys_core import Code
from sys_plugins.networks.attention import Projections, as_map, attend, places
from sys_plugins.networks.feedforward import FEATURE_SIZE, CopySteps, FeedForward, Lessons, picked
from sys_plugins.networks.mirror import Mirror, convolution
from sys_plugins.networks.moments import normalized, relative_error
from sys_plugins.networks.pairs import Crop, LossWeight, SelfPairs
from sys_plugins.networks.vgg import Backbone

LAYERS = ("relu4_1", "relu5_1")


class StyleAttention(Projections):
    def __init__(self, key_width: int) -> None:
        super().__init__(512, key_width, 512)
        self.out = nn.Linear(512, 512)
        nn.init.eye_(self.out.weight)

    def forward(self, content: Tensor, style: Tensor) -> Tensor:
        queries, keys = self.queries(places(normalized(content))), self.g(places(normalized(style)))
        return content + as_map(self.out(attend(queries, keys, self.h(places(style)))), content)


class SaNet(FeedForward):
    def __init__(
        self,
        *,
        backbone: Backbone = "vgg16",
        width: PositiveInt = 32,
        key_width: PositiveInt = 128,
        merge: bool = False,
        style_weight: LossWeight = 3.0,
        rec_weight: LossWeight = 100.0,
        colour_weight: LossWeight = 30.0,
        self_pairs: SelfPairs = 0.2,
        copy_steps: CopySteps = 100,
        crop: Crop = 128,
    ) -> None:
        lessons = Lessons(crop, self_pairs, copy_steps, style_weight, rec_weight, colour_weight)
        super().__init__(backbone, range(1, 6), lessons)
        self.attention = nn.ModuleDict({name: StyleAttention(key_width) for name in LAYERS})
        self.merge = convolution(512, 512, before_relu=False) if merge else nn.Identity()
        self.decoder = Mirror(width)

    def as_content(self, features: Code) -> Code:
        return {name: features[name] / FEATURE_SIZE for name in LAYERS}

    as_style = as_content

    def paint(self, content: Code, style: Code) -> Tensor:
        fine, coarse = (self.attention[name](content[name], style[name]) for name in LAYERS)
        return self.decoder(self.merge(fine + functional.interpolate(coarse, scale_factor=2)) / 2)

    def content_loss(self, made: Code, content: Code, style: Code, is_self: Tensor) -> Tensor:
        """Normalised features; for self pairs all features too, the second identity loss."""
        terms = [relative_error(normalized(made[x]), normalized(content[x])) for x in LAYERS]
        if is_self.any():
            twins = zip(
                picked(made, is_self).values(), picked(content, is_self).values(), strict=True
            )
            terms += [is_self.float().mean() * relative_error(*twin) for twin in twins]
        return torch.stack(terms).sum()
