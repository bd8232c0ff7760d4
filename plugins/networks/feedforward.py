"""What AdaIN and its successors share: a frozen VGG, a transform of its features, and a decoder."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Annotated, Any, ClassVar, NamedTuple

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from sys_core import INFERENCE, TRAINING, Batch, Code, FaceSet, Trainable
from sys_core.weights import Weights
from sys_plugins.networks.colours import colour_loss
from sys_plugins.networks.mirror import Mirror
from sys_plugins.networks.moments import moment_loss, moments
from sys_plugins.networks.pairs import developed, draw_pairs, reconstruction_loss, share_pairs
from sys_plugins.networks.pixels import pad_to_multiple
from sys_plugins.networks.transfer import EncodedTransfer
from sys_plugins.networks.vgg import Backbone, Vgg, vgg_weights

Alpha = Annotated[float, Field(ge=0, le=1), INFERENCE]
CopySteps = Annotated[NonNegativeInt, TRAINING]

FEATURE_SIZE = 4
"""Roughly that of VGG's features. Layers that train read them divided by it."""


def layer(level: int) -> str:
    return f"relu{level}_1"


def picked(code: Code, indices: Tensor) -> Code:
    return {name: tensor[indices] for name, tensor in code.items()}


class Lessons(NamedTuple):
    """How a method's training pairs are drawn and weighed."""

    crop: int | None
    self_pairs: float = 0
    copy_steps: int = 0
    style_weight: float = 0
    rec_weight: float = 0
    colour_weight: float = 0


class FeedForward(EncodedTransfer, Trainable):
    """A method says what it keeps of the features at its `levels`, and how it paints with it."""

    learning_rate: ClassVar[float] = 7e-4
    gradient_limit: ClassVar[float] = 10.0
    decoder: Mirror

    def __init__(self, backbone: Backbone, levels: Collection[int], lessons: Lessons) -> None:
        super().__init__()
        self.layers, self.lessons = [layer(level) for level in sorted(levels)], lessons
        self.stride = 2 ** (max(levels) - 1)
        self.vgg = Vgg(backbone, self.layers[-1])

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [vgg_weights(options["backbone"])]

    def as_content(self, features: Code) -> Code:
        return {self.layers[-1]: features[self.layers[-1]]}

    @abstractmethod
    def as_style(self, features: Code) -> Code: ...

    @abstractmethod
    def paint(self, content: Code, style: Code) -> Tensor:
        """Pictures, not clamped."""

    def _features(self, images: Tensor) -> Code:
        # Reflection in the decoder, and any statistic, need two cells a side.
        return self.vgg(pad_to_multiple(images, self.stride, 2 * self.stride), self.layers)

    def encode_source(self, images: Tensor) -> Code:
        size = torch.tensor(images.shape[2:]).expand(len(images), 2)
        return self.as_content(self._features(images)) | {"size": size}

    def encode_reference(self, images: Tensor) -> Code:
        return self.as_style(self._features(images))

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        height, width = source["size"][0].tolist()
        return self.paint(source, reference)[..., :height, :width].clamp(0, 1)

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        crop, self_pairs, *_ = self.lessons
        return draw_pairs(faces, size, rng, crop=crop, self_pairs=self_pairs)

    def share(self, batch: Batch, index: int, count: int) -> Batch:
        return share_pairs(batch, index, count)

    def content_loss(self, made: Code, content: Code, style: Code, is_self: Tensor) -> Tensor:
        """From the features of outputs, sources and references."""
        raise NotImplementedError

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        """The method's content loss, the moment losses, and reconstruction of self pairs."""
        pictures = developed(batch, self.lessons.crop).pictures
        source, reference = batch["source"], batch["reference"]
        if copying := step < self.lessons.copy_steps:
            source = reference = batch["copied"]
        real, is_self = self.vgg(pictures, self.layers), source == reference
        content, style = picked(real, source), picked(real, reference)
        outputs = self.paint(self.as_content(content), self.as_style(style))
        rec = self.lessons.rec_weight * reconstruction_loss(outputs, pictures[source], is_self)
        if copying:
            return {"rec": rec}
        made = self.vgg(outputs, self.layers)
        return {
            "content": self.content_loss(made, content, style, is_self),
            "style": self.lessons.style_weight
            * moment_loss(made.values(), map(moments, style.values())),
            "colour": self.lessons.colour_weight * colour_loss(outputs, pictures[reference]),
            "rec": rec,
        }
