"""Finished rows, remembered under a key that needs no torch to work out."""

import os
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sys_core import storage
from sys_core.errors import UserError
from sys_core.experiment.row import Row
from sys_core.hashing import digest, file_digest
from sys_core.pictures import is_whole
from sys_core.sources import core_digest
from sys_core.spec import Spec
from sys_core.storage import models_folder, step_path


def _path(row: Row, on_slurm: bool) -> Path:
    assert row.protocol
    key = digest(
        row.model.key(),
        {name: spec.key() for name, spec in row.metrics.items()},
        row.protocol.digest(),
        row.training and [row.training.digest(), row.training_seed, str(models_folder())],
        row.validation and [row.validation.digest(), repr(row.settings.train)],
        row.outputs and [row.cropped, *([str(x), file_digest(x)] for x in row.outputs.values())],
        [row.settings.seed, row.settings.device, row.settings.precision],
        on_slurm and row.settings.slurm,
        [platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), version("torch"), core_digest()],
    )
    return step_path("rows", key)


def recall(row: Row, on_slurm: bool) -> dict[str, Any] | None:
    try:
        if not (stored := storage.recall(_path(row, on_slurm))):
            return None
        shown = (path for own in (stored, *stored["checks"]) for path in own["shown"].values())
        whole = all(is_whole(Path(path)) for path in shown)
        return stored if whole and Spec(**stored["model"]).key() == stored["model_key"] else None
    except OSError, ValueError, UserError:
        return None


def remember(row: Row, on_slurm: bool, done: dict[str, Any]) -> None:
    storage.store(_path(row, on_slurm), done)
