"""AdaIN (Huang and Belongie, 2017): match channel moments at relu4_1, then decode."""

from pydantic import PositiveInt
from torch import Tensor

from sys_core import Code
from sys_plugins.networks.feedforward import FEATURE_SIZE, Alpha, CopySteps, FeedForward, Lessons
from sys_plugins.networks.mirror import Mirror
from sys_plugins.networks.moments import adain, moments, relative_error
from sys_plugins.networks.pairs import Crop, LossWeight, SelfPairs
from sys_plugins.networks.vgg import Backbone

LAYER = "relu4_1"


class AdaIn(FeedForward):
    averages_references = takes_threads = True

    def __init__(
        self,
        *,
        backbone: Backbone = "vgg16",
        width: PositiveInt = 32,
        alpha: Alpha = 1.0,
        style_weight: LossWeight = 3.0,
        rec_weight: LossWeight = 100.0,
        colour_weight: LossWeight = 0.0,
        self_pairs: SelfPairs = 0.2,
        copy_steps: CopySteps = 0,
        crop: Crop = 128,
    ) -> None:
        lessons = Lessons(crop, self_pairs, copy_steps, style_weight, rec_weight, colour_weight)
        super().__init__(backbone, range(1, 5), lessons)
        self.decoder, self.alpha = Mirror(width), alpha

    def as_style(self, features: Code) -> Code:
        return {"moments": moments(features[LAYER])}

    def paint(self, content: Code, style: Code) -> Tensor:
        features = content[LAYER].float()
        # Training is always at full strength: an inference option must not reach the weights.
        alpha = 1.0 if self.training else self.alpha
        return self.decoder(features.lerp(adain(features, style["moments"]), alpha) / FEATURE_SIZE)

    def content_loss(self, made: Code, content: Code, style: Code, is_self: Tensor) -> Tensor:
        return relative_error(made[LAYER], adain(content[LAYER], moments(style[LAYER])))
