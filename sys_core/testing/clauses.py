"""What every interface promises of a function from batches to a row for each sample."""

import functools
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from sys_core.faces import resize
from sys_core.media import read_batch
from sys_core.project import SAMPLES

Clauses = dict[str, Callable[[], None]]
ODD = (203, 141)
SMALL = 96
"""Enough for a model that restyles, which must take any size."""
TOLERANCE = 0.01
"""Of a result's mean size. Kernels round differently at different batch sizes."""


def require(condition: object, complaint: str) -> None:
    # Not `assert`, which python -O would remove.
    if not condition:
        raise AssertionError(complaint)


def require_shape(value: object, *shape: int | None) -> None:
    """None stands for any length."""
    require(isinstance(value, Tensor), f"it gave a {type(value).__name__}, not a tensor")
    found = tuple(getattr(value, "shape", ()))
    fits = len(found) == len(shape) and all(
        a in (None, b) for a, b in zip(shape, found, strict=True)
    )
    require(fits, f"it gave the shape {found}, not {shape}".replace("None", "any"))


def require_within(values: Tensor, low: float, high: float) -> None:
    require(values.is_floating_point(), f"it gave {values.dtype}, not floats")
    require(values.isfinite().all(), "it gave values that are not finite")
    if values.numel():
        least, most = map(float, values.detach().aminmax())
        complaint = f"it gave values from {least:.3g} to {most:.3g}, outside {low} to {high}"
        require(low <= least and most <= high, complaint)


def is_close(first: Tensor, second: Tensor, tolerance: float = TOLERANCE) -> bool:
    if first.shape != second.shape or not first.isnan().equal(second.isnan()):
        return False
    first, second = first.nan_to_num(), second.nan_to_num()
    return bool((first - second).abs().sum() <= tolerance * second.abs().sum())


@functools.cache
def _samples(*names: str) -> Tensor:
    return read_batch([SAMPLES / f"test/{name}.jpg" for name in names], 256)


def sources(size: int | tuple[int, int] = 256) -> Tensor:
    return resize(_samples("photo/collins", "vintage_photo/einstein"), size).clamp(0, 1)


def references(size: int | tuple[int, int] = 256) -> Tensor:
    return resize(_samples("oil_painting/franklin", "photo/hopper"), size).clamp(0, 1)


def of_function(function: Callable[..., Tensor], inputs: Sequence[Tensor]) -> Clauses:
    """Determinism, batch independence, and leaving the inputs alone."""
    given = [x.clone() for x in inputs]

    @functools.cache
    @torch.no_grad()
    def first() -> Tensor:
        return function(*given).clone()

    def leaves_its_inputs() -> None:
        first()
        require(
            all(map(torch.equal, given, inputs, strict=True)),
            "it changed a tensor that it was given",
        )

    @torch.no_grad()
    def is_deterministic() -> None:
        same = is_close(first(), function(*(x.clone() for x in inputs)), 0)
        require(same, "the same inputs and seeds gave another result the second time")

    @torch.no_grad()
    def ignores_the_batch() -> None:
        alone = function(*(x[1:].clone() for x in inputs))
        require(is_close(alone, first()[1:]), "a sample's result depends on the rest of its batch")

    return {
        "inputs": leaves_its_inputs,
        "determinism": is_deterministic,
        "batch independence": ignores_the_batch,
    }


def in_half_precision(clause: Callable[[], None]) -> Callable[[], None]:
    """As the core runs it wherever the hardware has bf16."""
    return torch.autocast("cpu", torch.bfloat16)(clause)
