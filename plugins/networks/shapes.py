"""The shipped shape model: what each expression coefficient does to a face, and who is who."""

import functools
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor

SHAPES = Path(__file__).parents[1] / "pretrained/warp/shapes.safetensors"
SAME_PERSON = 0.92


@functools.cache
def _shape_model() -> dict[str, Tensor]:
    """`basis` is (52, 478, 3); `identity` projects a shape onto what tells people apart."""
    return {name: tensor.float() for name, tensor in load_file(SHAPES).items()}


def displaced_by(coefficients: Tensor) -> Tensor:
    return torch.tensordot(coefficients, _shape_model()["basis"], 1)


def same_person(unexplained: Tensor) -> Tensor:
    """From 0 to 1, given how two shapes differ beyond what their coefficients explain."""
    distance = (_shape_model()["identity"] @ unexplained.flatten()).norm()
    return 1 / (1 + (distance / SAME_PERSON) ** 12)
