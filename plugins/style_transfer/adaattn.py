"""AdaAttN (Liu et al., 2021): AdaIN at each place, with the moments of the style's like places."""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sys_core import Code
from sys_plugins.networks.attention import Projections, as_map, attend, places
from sys_plugins.networks.feedforward import FEATURE_SIZE, CopySteps, FeedForward, Lessons, layer
from sys_plugins.networks.mirror import AT_SCALE, Mirror, convolution
from sys_plugins.networks.moments import EPSILON, normalized, relative_error
from sys_plugins.networks.pairs import Crop, LossWeight, SelfPairs
from sys_plugins.networks.vgg import Backbone, channels

LEVELS, MOST_KEYS = (3, 4, 5), 4096


def stacked(features: Code, level: int) -> Tensor:
    """The places of a level, each with its own and all shallower features, normalised."""
    steps = {layer(own): 2 ** (level - own) for own in range(1, level + 1)}
    maps = [normalized(features[name][..., ::step, ::step]) for name, step in steps.items()]
    return torch.cat([places(x) for x in maps], 2)


def some(points: Tensor) -> Tensor:
    """At most MOST_KEYS places, and the same ones every time."""
    if points.shape[1] <= MOST_KEYS:
        return points
    order = torch.randperm(points.shape[1], generator=torch.Generator().manual_seed(0))
    return points[:, order[:MOST_KEYS]]


def restyled(content: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """Normalised content, under the attention-weighted mean and deviation of the values."""
    # Centred, so that half precision loses less in the difference below.
    values = values - (centre := values.float().mean(1, keepdim=True))
    mean, power = attend(queries, keys, torch.cat([values, values.square()], 2)).float().chunk(2, 2)
    deviation = (power.addcmul(mean, mean, value=-1).clamp_min_(0) + EPSILON).sqrt_()
    return as_map(torch.addcmul(mean, deviation, places(normalized(content))).add_(centre), content)


class AdaAttN(FeedForward):
    def __init__(
        self,
        *,
        backbone: Backbone = "vgg16",
        width: PositiveInt = 32,
        key_width: PositiveInt | None = 128,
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
        widths = [channels(name) for name in self.layers]
        self.attention = nn.ModuleList(
            Projections(sum(widths[:level]), key_width or sum(widths[:level]), widths[level - 1])
            for level in LEVELS
        )
        self.merge = convolution(512, 512, before_relu=False) if merge else nn.Identity()
        self.decoder = Mirror(width, joined=channels(layer(3)))

    def as_content(self, features: Code) -> Code:
        code = {layer(level): features[layer(level)] for level in LEVELS}
        for level, own in zip(LEVELS, self.attention, strict=True):
            assert isinstance(own, Projections)
            code[f"queries{level}"] = own.queries(stacked(features, level))
        return code

    def as_style(self, features: Code) -> Code:
        code = {}
        for level, own in zip(LEVELS, self.attention, strict=True):
            assert isinstance(own, Projections)
            code[f"keys{level}"] = own.g(some(stacked(features, level)))
            code[f"values{level}"] = own.h(some(places(features[layer(level)])) / FEATURE_SIZE)
        return code

    def paint(self, content: Code, style: Code) -> Tensor:
        finest, fine, coarse = (
            restyled(
                content[layer(n)], content[f"queries{n}"], style[f"keys{n}"], style[f"values{n}"]
            )
            for n in LEVELS
        )
        return self.decoder(
            self.merge(fine + functional.interpolate(coarse, scale_factor=2)),
            {AT_SCALE[3]: lambda x: torch.cat([x, finest.to(x.dtype)], 1)},
        )

    def content_loss(self, made: Code, content: Code, style: Code, is_self: Tensor) -> Tensor:
        """The local feature loss: against the same transform with no learned projections."""
        terms = []
        for level in LEVELS:
            keys, values = some(stacked(style, level)), some(places(style[name := layer(level)]))
            wanted = restyled(content[name], stacked(content, level), keys, values)
            terms.append(relative_error(made[name], wanted))
        return torch.stack(terms).sum()
