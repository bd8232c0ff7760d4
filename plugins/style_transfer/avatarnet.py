"""Avatar-Net (Sheng et al., 2018): swap whitened patches at relu4_1, decode with AdaIN skips."""

import functools
from typing import Annotated

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sys_core import INFERENCE, Code
from sys_plugins.networks.attention import MOST_WEIGHTS
from sys_plugins.networks.feedforward import FEATURE_SIZE, Alpha, Lessons, layer
from sys_plugins.networks.mirror import AT_LEVEL, Mirror
from sys_plugins.networks.moments import adain, moments
from sys_plugins.networks.pairs import Crop, LossWeight
from sys_plugins.networks.vgg import Backbone, channels
from sys_plugins.networks.whitening import Entry, Inverting, coloured, covariance_power, whitened

LAYER, SKIPS = "relu4_1", (3, 2, 1)
MOST_PATCHES = 4096


def swapped(content: Tensor, style: Tensor, side: int) -> Tensor:
    """Each content patch gives way to the style patch that correlates best; overlaps are averaged.

    One picture each, (C, H, W). A large style offers its patches at a wider stride.
    """
    stride = max(1, round((style[0].numel() / MOST_PATCHES) ** 0.5))
    content, style = (functional.pad(x, (side // 2,) * 4, "replicate") for x in (content, style))
    patches = functional.unfold(style, side, stride=stride).T.contiguous()  # (N, C * side * side)
    directions = functional.normalize(patches).T
    total, count = torch.zeros_like(content), torch.zeros_like(content[:1])
    rows = max(1, MOST_WEIGHTS // (content.shape[2] * max(patches.shape)))
    for top in range(0, content.shape[1] - side + 1, rows):
        band = slice(top, top + rows + side - 1)
        best = patches[(functional.unfold(content[:, band], side).T @ directions).argmax(1)].T
        size = content[:, band].shape[1:]
        total[:, band] += functional.fold(best, size, side)
        count[:, band] += functional.fold(torch.ones_like(best[: side * side]), size, side)
    return functional.pad(total / count, (-(side // 2),) * 4)


class AvatarNet(Inverting):
    def __init__(
        self,
        *,
        backbone: Backbone = "vgg16",
        width: PositiveInt = 32,
        radius: Annotated[int, Field(ge=0, le=4), INFERENCE] = 2,
        alpha: Alpha = 0.8,
        rec_weight: LossWeight = 100.0,
        crop: Crop = 128,
    ) -> None:
        super().__init__(backbone, range(1, 5), Lessons(crop, rec_weight=rec_weight))
        self.decoder, self.side, self.alpha = Mirror(width), 2 * radius + 1, alpha
        self.entries = nn.ModuleDict(
            {layer(n): Entry(channels(layer(n)), self.decoder.inputs[AT_LEVEL[n]]) for n in SKIPS}
        )

    def _skips(self, features: Code) -> Code:
        return {name: moments(own(features[name])) for name, own in self.entries.items()}

    def _decode(self, features: Tensor, skips: Code) -> Tensor:
        steps = {AT_LEVEL[n]: functools.partial(adain, target=skips[layer(n)]) for n in SKIPS}
        return self.decoder(features, steps)

    def as_content(self, features: Code) -> Code:
        return {LAYER: features[LAYER], "white": whitened(features[LAYER])}

    def as_style(self, features: Code) -> Code:
        mean, root = covariance_power(features[LAYER], 0.5)
        skips = self._skips({name: x / FEATURE_SIZE for name, x in features.items()})
        return skips | {"white": whitened(features[LAYER]), "mean": mean, "root": root}

    def paint(self, content: Code, style: Code) -> Tensor:
        pairs = zip(content["white"], style["white"], strict=True)
        with torch.autocast(style["white"].device.type, enabled=False):
            white = torch.stack([swapped(ours, theirs, self.side) for ours, theirs in pairs])
        features = (
            content[LAYER].float().lerp(coloured(white, style["mean"], style["root"]), self.alpha)
        )
        return self._decode(features / FEATURE_SIZE, style)

    def rebuild(self, features: Code) -> Code:
        return {LAYER: self._decode(features[LAYER], self._skips(features))}
