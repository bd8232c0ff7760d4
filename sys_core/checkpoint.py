"""What a checkpoint says of itself, and whether it fits a Spec. Imports no torch.

A trained model is a folder: `model.safetensors`, and `<slot>.safetensors` for each trained part.
"""

import re
import shutil
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from sys_core.errors import UserError
from sys_core.options import Role
from sys_core.paths import as_path
from sys_core.settings import HUB_PREFIX, Schedule
from sys_core.spec import Spec
from sys_core.storage import atomic
from sys_core.weights import fetch_model

MAIN = "model.safetensors"
METADATA_KEY = "sys_run"
REPOSITORY = re.compile(
    rf"(?P<prefix>{HUB_PREFIX})?(?P<repository>(?P<owner>\w[\w.-]*)/\w[\w.-]*(?<!\.safetensors))"
)


class Signature(BaseModel):
    """A component as it was when a model trained."""

    type: str
    options: dict[str, Any]
    parts: dict[str, Signature | None]
    files: list[str]
    """Published weights by name, and a user's own by digest."""
    checkpoint: str | None

    @classmethod
    def of(cls, spec: Spec) -> Signature:
        return cls(
            type=spec.name,
            options=_portable_options(spec),
            parts={slot: cls.of(part) if part else None for slot, part in spec.parts.items()},
            files=_files(spec),
            checkpoint=spec.checkpoint_digest,
        )

    def builds_on_the_files_of(self, spec: Spec) -> bool:
        return self.files == _files(spec)

    def config(self, path: Path) -> dict[str, Any]:
        """The options and slots that rebuild the model stored at `path`."""
        config = dict(self.options)
        for slot, part in self.parts.items():
            beside = part_path(path, slot)
            if part and part.checkpoint:
                config[slot] = {"type": part.type, "weights": str(beside)}
            else:
                config[slot] = part and {"type": part.type, **part.config(beside)}
        return config

    def difference(self, spec: Spec) -> str | None:
        """The first way in which `spec` asks for another model, in words.

        Training options count only if the config sets them: defaults may change, weights stay.
        """
        if spec.name != self.type:
            return f"type is {spec.name}, not {self.type}"

        def counts(key: str) -> bool:
            return spec.roles[key] == Role.ARCHITECTURE or (
                spec.roles[key] == Role.TRAINING and key in spec.given
            )

        for key, value in _portable_options(spec).items():
            if counts(key) and value != self.options.get(key, value):
                return f"{key} is {value}, not {self.options[key]}"
        if not self.builds_on_the_files_of(spec):
            folders = [key for key, value in spec.options.items() if value in _folders(spec)]
            return f"{folders[0]} has other weights" if folders else "weight file is another one"
        for slot in filter(counts, spec.parts):
            if difference := self.slot_difference(slot, spec.parts[slot]):
                return difference
        return None

    def slot_difference(self, slot: str, theirs: Spec | None) -> str | None:
        """How `theirs` differs from the part that was in `slot`, weights included."""
        ours = self.parts.get(slot)
        if not (ours or theirs):
            return None
        if not (ours and theirs):
            return f"{slot} is {theirs and theirs.name}, not {ours and ours.type}"
        if inner := ours.difference(theirs):
            return f"{slot}.{inner}"
        return f"{slot} has other weights" if ours.checkpoint != theirs.checkpoint_digest else None


def _portable_options(spec: Spec) -> dict[str, Any]:
    """Without inference options, and with files by name alone, so that a model can move."""
    paths = [*(weights.file for weights in spec.needs), *_folders(spec)]
    return {
        key: Path(value).name if value in paths else value
        for key, value in spec.options.items()
        if spec.roles[key] != Role.INFERENCE
    }


def _folders(spec: Spec) -> list[str]:
    files = (Path(weights.file) for weights in spec.needs)
    return [str(file.parent) for file in files if file.is_absolute()]


def _files(spec: Spec) -> list[str]:
    return [weights.name if weights.repository else weights.digest() for weights in spec.needs]


class Stage(BaseModel):
    """One run of the trainer; `schedule.steps` is what it really did."""

    schedule: Schedule
    size: int
    pictures: dict[str, int]
    reused: float
    """The share of its weights that came from the stage before."""


class Record(BaseModel):
    format: Literal[1] = 1
    component: Signature
    history: list[Stage]

    @property
    def domains(self) -> set[str]:
        return set(self.history[-1].pictures)


def locate(name: object, folder: Path) -> Path:
    """A checkpoint by its path, its folder's or its Hugging Face repository's name.

    A path is relative to `folder` or the working one, and goes before a repository.
    """
    for base in (bases := (folder, Path.cwd())):
        path = base / as_path(str(name))
        if (path := path / MAIN if path.is_dir() else path).is_file():
            return path
    missing = f"The weights {name} are missing. Give a folder that `sys-run train` wrote"
    hub = REPOSITORY.fullmatch(str(name))
    # Under a folder that is here, it is a mistyped path and must not fetch a stranger's model.
    if not hub or (not hub["prefix"] and any((base / hub["owner"]).exists() for base in bases)):
        raise UserError(f"{missing}.")
    return fetch_model(hub["repository"], MAIN, f"{missing}, or a repository that holds one.")


def read(path: Path) -> Record:
    try:
        with safe_open(path, "numpy") as file:
            return Record.model_validate_json((file.metadata() or {})[METADATA_KEY])
    except (OSError, SafetensorError, KeyError, ValidationError) as error:
        raise UserError(f"{path} is not a whole sys-run checkpoint of format 1.") from error


def part_path(path: Path, slot: str) -> Path:
    prefix = "" if path.name == MAIN else f"{path.stem}."
    return path.with_name(f"{prefix}{slot}.safetensors")


def export(spec: Spec, path: Path) -> None:
    """Copies a model's checkpoint to `path`, and those that it needs beside it."""
    for slot, part in spec.for_inference().children().items():
        export(part, part_path(path, slot))
    if spec.checkpoint:
        with atomic(path) as draft:
            shutil.copyfile(spec.checkpoint, draft)
