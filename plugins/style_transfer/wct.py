"""WCT (Li et al., 2017): whiten and recolour, level by level, decoding in between.

The paper has a decoder for each level. Here they share one mirror, entered at that level.
"""

from typing import Annotated

from pydantic import Field, PositiveInt
from torch import Tensor, nn

from sys_core import Code
from sys_plugins.networks.feedforward import FEATURE_SIZE, Alpha, Lessons, layer
from sys_plugins.networks.mirror import AT_LEVEL, Mirror, convolution
from sys_plugins.networks.pairs import Crop, LossWeight
from sys_plugins.networks.vgg import Backbone, channels
from sys_plugins.networks.whitening import Entry, Inverting, coloured, covariance_power, whitened


class Wct(Inverting):
    def __init__(
        self,
        *,
        backbone: Backbone = "vgg16",
        width: PositiveInt = 32,
        levels: Annotated[int, Field(ge=1, le=5)] = 4,
        alpha: Alpha = 0.6,
        rec_weight: LossWeight = 100.0,
        crop: Crop = 128,
    ) -> None:
        super().__init__(backbone, range(1, levels + 1), Lessons(crop, rec_weight=rec_weight))
        self.decoder, self.levels, self.alpha = Mirror(width), levels, alpha
        shallow = [Entry(channels(layer(n)), self.decoder.inputs[AT_LEVEL[n]]) for n in (1, 2, 3)]
        inner, relu = 8 * width, nn.ReLU()
        deepest = nn.Sequential(
            convolution(512, inner), relu, nn.Upsample(scale_factor=2),
            convolution(inner, inner), relu, convolution(inner, 512), relu,
        )  # fmt: skip
        self.entries = nn.ModuleList([*shallow, nn.Identity(), deepest][:levels])

    def _decode(self, features: Tensor, level: int) -> Tensor:
        return self.decoder(self.entries[level - 1](features), first=AT_LEVEL[min(level, 4)])

    def as_style(self, features: Code) -> Code:
        code = {}
        for name in self.layers:
            code[f"{name}/mean"], code[f"{name}/root"] = covariance_power(features[name], 0.5)
        return code

    def paint(self, content: Code, style: Code) -> Tensor:
        def restyled(features: Tensor, level: int) -> Tensor:
            name = layer(level)
            wanted = coloured(whitened(features), style[f"{name}/mean"], style[f"{name}/root"])
            return self._decode(
                wanted.lerp_(features.float(), 1 - self.alpha) / FEATURE_SIZE, level
            )

        images = restyled(content[self.layers[-1]], self.levels)
        for level in reversed(range(1, self.levels)):
            images = restyled(self.vgg(images.clamp(0, 1), [layer(level)])[layer(level)], level)
        return images

    def rebuild(self, features: Code) -> Code:
        return {name: self._decode(features[name], n) for n, name in enumerate(self.layers, 1)}
