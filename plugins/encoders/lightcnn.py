"""LightCNN as Styleverse's domain classifier, and as the face recogniser it was published as."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sys_core import IdentityEncoder, Style, UserError, Weights
from sys_core.faces import STANDARD_POINTS, Points, recrop, resize
from sys_plugins.networks.domain_classifier import DomainClassifier
from sys_plugins.networks.lightcnn import EMBEDDING, INPUT_SIZE, PUBLISHED_WIDTH, Layers, lightcnn
from sys_plugins.networks.pixels import grey
from sys_plugins.networks.torch_files import read_torch_file

# The published crop has the eyes at y = 40 and the mouth 48 px lower.
_SCALE = 48 / (STANDARD_POINTS[3][1] - STANDARD_POINTS[0][1])
TEMPLATE: Points = tuple(
    (63.5 + _SCALE * (x - 127.5), 40 + _SCALE * (y - STANDARD_POINTS[0][1]))
    for x, y in STANDARD_POINTS
)


def _published(file: str) -> Weights:
    return Weights(file, source="https://github.com/AlfredXiangWu/LightCNN")


def _load_published(network: nn.Module, file: str) -> None:
    state = read_torch_file(_published(file).path())
    state = state.get("state_dict", state)
    state = {key.removeprefix("module."): value for key, value in state.items()}
    try:
        network.load_state_dict({k: v for k, v in state.items() if not k.startswith("fc2.")})
    except RuntimeError as error:
        raise UserError(f"{file} is another LightCNN. Set layers to 9, 29 or 29v2.") from error


class LightCnnDomains(DomainClassifier):
    """z_DS: the embedding of a LightCNN that was trained to name a picture's domain."""

    label = "LightCNN"
    width = EMBEDDING
    learning_rate: ClassVar[float] = 5e-4

    def __init__(
        self,
        *,
        layers: Layers = 9,
        width: PositiveInt = 24,
        published: str | None = None,
    ) -> None:
        super().__init__()
        self.network = lightcnn(layers, width)
        # Published weights expect [0, 1]; centred input trains faster from nothing.
        self.register_buffer("centre", torch.tensor(0.0 if published else 0.5))
        if published:
            _load_published(self.network, published)

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        if options["published"] and options["width"] != PUBLISHED_WIDTH:
            raise UserError(f"Published LightCNN checkpoints need width: {PUBLISHED_WIDTH}.")
        return [_published(options["published"])] if options["published"] else []

    def style(self, images: Tensor) -> Style:
        return Style(self.network(resize(grey(images), INPUT_SIZE) - self.get_buffer("centre")))


class LightCnnIdentity(IdentityEncoder):
    label = "LightCNN"
    width = EMBEDDING
    takes_patches = False

    def __init__(
        self, *, layers: Layers = "29v2", published: str = "LightCNN_29Layers_V2_checkpoint.pth.tar"
    ) -> None:
        super().__init__()
        self.network = lightcnn(layers, PUBLISHED_WIDTH)
        _load_published(self.network, published)

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [_published(options["published"])]

    def identity(self, faces: Tensor) -> Tensor:
        crops = recrop(grey(faces), TEMPLATE, INPUT_SIZE)
        return functional.normalize(self.network(crops).float())
