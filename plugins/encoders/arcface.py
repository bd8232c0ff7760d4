"""insightface's recognisers: as published (the paper's Arc¹), and trained on domains (Arc²)."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from torch import Tensor
from torch.nn import functional

from sys_core import IdentityEncoder, Style, StyleEncoder, UserError, Weights
from sys_core.errors import suggest
from sys_plugins.networks.domain_classifier import DomainClassifier
from sys_plugins.networks.insightface_packs import pack_file
from sys_plugins.networks.onnx_recogniser import OnnxRecogniser

PACKS = {
    "antelopev2": "glintr100.onnx",
    "buffalo_l": "w600k_r50.onnx",
    "buffalo_m": "w600k_r50.onnx",
    "buffalo_s": "w600k_mbf.onnx",
    "buffalo_sc": "w600k_mbf.onnx",
}


class _Recogniser(StyleEncoder):
    """`model` is a pack's name or an ONNX file."""

    takes_patches = False

    def __init__(self, *, model: str = "buffalo_l") -> None:
        super().__init__()
        self.network = OnnxRecogniser(self.requires({"model": model})[0].path())
        self.width = self.network.width
        name = Path(model).stem
        self.label = f"ArcFace {name}" if model in PACKS else name
        if "sface" in name.lower():
            self.label = "SFace"

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        if (model := options["model"]) in PACKS:
            return [pack_file(model, PACKS[model])]
        if not model.lower().endswith(".onnx"):
            raise UserError(f"{model} is not a pack or an .onnx file. {suggest(model, PACKS)}")
        return [Weights(model)]

    def style(self, images: Tensor) -> Style:
        return Style(self.network(images))


class ArcFace(_Recogniser, IdentityEncoder):
    def identity(self, faces: Tensor) -> Tensor:
        return functional.normalize(self.network(faces).float())


class ArcFaceDomains(_Recogniser, DomainClassifier):
    learning_rate: ClassVar[float] = 1e-4
