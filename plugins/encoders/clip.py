"""CLIP's vision transformers and their text towers, through open_clip."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import open_clip
import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sys_core import Borrowed, FaceSet, Style, StyleEncoder, UserError, Weights
from sys_core.errors import suggest
from sys_core.faces import resize
from sys_plugins.networks.domain_classifier import DomainClassifier
from sys_plugins.networks.pixels import normalize


class Clip(StyleEncoder):
    """`pretrained` is one of open_clip's tags for `model`, or a file in its layout."""

    gives_tokens = True
    gives_text = True

    def __init__(self, *, model: str = "ViT-B-32", pretrained: str = "openai") -> None:
        super().__init__()
        (weights,) = self.requires({"model": model, "pretrained": pretrained})
        published = open_clip.get_pretrained_cfg(model, pretrained)
        self.network = open_clip.create_model(
            model, str(weights.path()), force_quick_gelu=published.get("quick_gelu", False)
        )
        self.network.visual.output_tokens = True
        self.mean = published.get("mean", open_clip.OPENAI_DATASET_MEAN)
        self.deviation = published.get("std", open_clip.OPENAI_DATASET_STD)
        self.model, self.label = model, f"CLIP {model}"
        self.width = self.network.visual.output_dim

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        model, pretrained = options["model"], options["pretrained"]
        models = [name for name in open_clip.list_models() if _is_plain_transformer(name)]
        if model not in models:
            raise UserError(
                f"open_clip has no vision transformer {model}. {suggest(model, models)}"
            )
        if hub := open_clip.get_pretrained_cfg(model, pretrained).get("hf_hub"):
            return [Weights("open_clip_model.safetensors", hub.rpartition("/")[0])]
        if not Path(pretrained).suffix:
            tags = open_clip.list_pretrained_tags_by_model(model)
            raise UserError(
                f"{model} has no weights called {pretrained}. {suggest(pretrained, tags)}"
            )
        return [Weights(pretrained, source="https://github.com/mlfoundations/open_clip")]

    def style(self, images: Tensor) -> Style:
        images = resize(images, tuple(self.network.visual.image_size))
        return Style(*self.network.visual(normalize(images, self.mean, self.deviation)))

    def text(self, prompts: Sequence[str]) -> Tensor:
        tokens = open_clip.get_tokenizer(self.model)(list(prompts))
        return self.network.encode_text(tokens.to(self.network.logit_scale.device))


class ClipDomains(DomainClassifier):
    """CLIP, tuned so that a picture lies near its domain's name: Styleverse's text loss, Eq. 10.

    Only the last `blocks` of the picture tower and its projection learn, so checkpoints stay small.
    """

    gives_text = True
    learning_rate: ClassVar[float] = 2e-5

    def __init__(
        self, *, model: str = "ViT-B-32", pretrained: str = "openai", blocks: PositiveInt = 2
    ) -> None:
        super().__init__()
        self.clip = Clip(model=model, pretrained=pretrained)
        self.width, self.label = self.clip.width, f"{self.clip.label}, tuned"
        tower = self.clip.network.visual
        self.blocks, self.projection = tower.transformer.resblocks[-blocks:], tower.proj

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return Clip.requires(options)

    def style(self, images: Tensor) -> Style:
        return self.clip.style(images)

    def text(self, prompts: Sequence[str]) -> Tensor:
        return self.clip.text(prompts)

    @torch.no_grad()
    def head(self, faces: FaceSet) -> nn.Module:
        names = self.text([name.replace("_", " ") for name in faces.domains])
        return _Similarities(functional.normalize(names) * self.clip.network.logit_scale.exp())


class _Similarities(Borrowed):
    def __init__(self, names: Tensor) -> None:
        super().__init__()
        self.register_buffer("names", names)

    def forward(self, vectors: Tensor) -> Tensor:
        return functional.linear(functional.normalize(vectors), self.get_buffer("names"))


def _is_plain_transformer(model: str) -> bool:
    config = open_clip.get_model_config(model)
    return model.startswith("ViT") and "timm_model_name" not in config["vision_cfg"]
