"""DINOv2: general-purpose features, which can stand in for a face recogniser."""

from collections.abc import Mapping, Sequence
from typing import Any

from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from sys_core import IdentityEncoder, Style, StyleEncoder, Weights
from sys_core.faces import ARCFACE_POINTS, recrop, resize
from sys_plugins.networks.kernels import quicken
from sys_plugins.networks.pixels import imagenet_normalize

SIZE = 224
TEMPLATE = tuple((2 * x + 0.5, 2 * y + 0.5) for x, y in ARCFACE_POINTS)


class DinoV2(StyleEncoder, IdentityEncoder):
    label = "DINOv2"
    caveat = "DINOv2 is no face recogniser: a change of style also counts as distance."
    gives_tokens = True

    def __init__(self, *, repository: str = "facebook/dinov2-small") -> None:
        super().__init__()
        # Importing transformers takes seconds, which checking a config should not cost.
        from transformers import Dinov2Config, Dinov2Model
        from transformers.utils import logging

        config, weights = (file.path() for file in self.requires({"repository": repository}))
        logging.disable_progress_bar()
        self.network = Dinov2Model.from_pretrained(
            None, config=Dinov2Config.from_json_file(config), state_dict=load_file(weights)
        )
        quicken(self.network)
        self.width = self.network.config.hidden_size

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [Weights(f, options["repository"]) for f in ("config.json", "model.safetensors")]

    def style(self, images: Tensor) -> Style:
        tokens = self.network(imagenet_normalize(resize(images, SIZE))).last_hidden_state
        return Style(tokens[:, 0], tokens)

    def identity(self, faces: Tensor) -> Tensor:
        return functional.normalize(self.style(recrop(faces, TEMPLATE, SIZE)).vector.float())
