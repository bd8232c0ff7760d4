"""From a Spec to a loaded network."""

from collections.abc import MutableMapping, Sequence
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from sys_core.device import DTYPES
from sys_core.errors import UserError
from sys_core.interfaces import Code, Generator, Part, StyleTransfer
from sys_core.loading import load_class
from sys_core.resolve import dtype_keywords, options_of
from sys_core.spec import Spec
from sys_core.training.state import own_tensors

CODES = "codes/"
SCAFFOLD = "scaffold."


class Builder:
    """Builds each distinct component once, so that two slots or two metrics share a network."""

    def __init__(self, device: str = "cpu", built: MutableMapping[str, Any] | None = None) -> None:
        self.device, self._built = device, {} if built is None else built

    def __call__(self, spec: Spec, precision: str | None = None) -> Any:
        """The component, frozen, with its checkpoint loaded.

        `precision` promises that it will only infer, in that precision and on this device.
        """
        keywords = dtype_keywords(load_class(spec.target, spec.folder)) if precision else []
        given = {keyword: DTYPES[str(precision)] for keyword in keywords}
        fingerprint = spec.key()
        if (part := self._built.get(key := f"{fingerprint} {given}")) is None:
            part = self.fresh(spec, 0, **given)
            if spec.checkpoint:
                _load(part, spec.checkpoint)
            part.fingerprint = fingerprint
            self._built[key] = part.eval().requires_grad_(False)
        return part

    def fresh(self, spec: Spec, /, seed: int = 0, **given: Any) -> Any:
        """The component as its constructor leaves it, around frozen parts."""
        cls = load_class(spec.target, spec.folder)
        known = options_of(cls)
        options = {key: known[key].parse(value) for key, value in spec.options.items()}
        parts = {slot: part and self(part) for slot, part in spec.parts.items()}
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            part = cls(**options, **parts, **given)
        return part.to(self.device, memory_format=torch.channels_last)


def without_scaffold(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if not name.startswith(SCAFFOLD)}


def read_tensors(path: Path) -> dict[str, Tensor]:
    with safe_open(path, "pt") as file:
        return {k: file.get_tensor(k) for k in file.keys() if not k.startswith(CODES)}  # noqa: SIM118


def _load(part: Part, path: Path) -> None:
    """A tensor at a time, so that the file is never in memory beside the model."""
    wanted = without_scaffold(own_tensors(part))
    with safe_open(path, "pt", backend="pread") as file:
        names = [name for name in file.keys() if not name.startswith((CODES, SCAFFOLD))]  # noqa: SIM118
        shapes = {name: file.get_slice(name).get_shape() for name in names}
        if shapes != {name: list(tensor.shape) for name, tensor in wanted.items()}:
            owner = type(part).__name__
            raise UserError(f"{path} does not fit the layers of {owner}. Train it again.")
        for name, tensor in wanted.items():
            tensor.detach().copy_(file.get_tensor(name))


def stored_codes(path: Path) -> dict[str, Code]:
    """A generator's reference code for each domain that it was trained on."""
    codes: dict[str, Code] = {}
    with safe_open(path, "pt") as file:
        for key in filter(lambda key: key.startswith(CODES), file.keys()):
            _, domain, name = key.split("/", 2)
            codes.setdefault(domain, {})[name] = file.get_tensor(key)
    return codes


class _TransferAsGenerator(Generator):
    def __init__(self, method: StyleTransfer) -> None:
        super().__init__()
        self.method = method

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        outputs = []
        # `transfer` takes no generator, so each sample seeds the global one.
        for content, style, rng in zip(source["images"], reference["images"], rngs, strict=True):
            torch.manual_seed(rng.initial_seed())
            outputs.append(self.method.transfer(content[None], style[None]))
        return torch.cat(outputs)


def as_generator(model: Generator | StyleTransfer) -> Generator:
    return model if isinstance(model, Generator) else _TransferAsGenerator(model)
