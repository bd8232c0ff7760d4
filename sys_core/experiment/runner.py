"""Runs an experiment's rows, each on its own, and hands the results to the report."""

import functools
import json
import logging
import os
import platform
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sys_core import checkpoint
from sys_core.errors import UserError
from sys_core.experiment.augmented import augmented
from sys_core.experiment.plan import Row
from sys_core.experiment.results import Outcome, results
from sys_core.hashing import digest
from sys_core.outputs import claim_folder, file_names
from sys_core.report import RESULT_FILES, write_report
from sys_core.sources import core_digest
from sys_core.spec import Spec
from sys_core.storage import models_folder, step_path, write_text

if TYPE_CHECKING:
    from sys_core.experiment.worker import Worker

log = logging.getLogger(__name__)


def _fetch(rows: Sequence[Row]) -> None:
    for row in rows:
        for key in row.discarded:
            log.warning("%s: this row's own settings replace the override of %s", row.name, key)
        for weights in row.needs:
            weights.path()


def _memo(row: Row) -> Path:
    """Where a finished row is remembered, under a key that needs no torch to work out."""
    assert row.protocol
    key = digest(
        row.model.key(),
        {name: spec.key() for name, spec in row.metrics.items()},
        row.protocol.digest(),
        row.training and [row.training.digest(), str(models_folder())],
        [row.settings.seed, row.settings.device, row.settings.precision],
        [platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), version("torch"), core_digest()],
    )
    return step_path("rows", key)


def _remembered(row: Row) -> dict[str, Any] | None:
    try:
        stored: dict[str, Any] = json.loads(_memo(row).read_bytes())
        whole = all(Path(path).exists() for line in stored["matrix"] for path in line)
        return stored if whole and Spec(**stored["model"]).key() == stored["model_key"] else None
    except (OSError, ValueError, UserError):
        return None


def _worker(rows: list[Row]) -> "Worker":
    from sys_core.experiment.worker import Worker

    return Worker(rows)


def run(rows: list[Row], title: str, out: Path, force: bool = False) -> dict[str, Any]:
    """Writes the result files to `out`, and returns what results.json holds."""
    _fetch(rows)
    # A row with an augmenter is known only once that has run, and may then need no work.
    finished = {row.name: not row.augmenters and _remembered(row) for row in rows}
    worker = functools.cache(lambda: _worker(rows))
    if any(not (finished[row.name] or row.augmenters) for row in rows):
        worker()  # a device that is not there is refused before anything is written
    claim_folder(out, [*RESULT_FILES, "grids", "models"], force)
    outcomes = []
    for row, name in zip(rows, file_names([row.name for row in rows]), strict=True):
        try:
            row = augmented(row)
            if not (done := finished[row.name] or _remembered(row)):
                done = worker().run(row)
                write_text(_memo(row), json.dumps(done))
            if row.training:
                checkpoint.export(Spec(**done["model"]), out / "models" / name / checkpoint.MAIN)
            outcomes.append(Outcome(row, name, done))
            log.info("%s: done", row.name)
        except Exception as error:
            outcomes.append(Outcome(row, name, error=_report_failure(row, error)))
    summary = results(outcomes, title)
    write_report(summary, outcomes, out)
    return summary


def train(rows: list[Row], out: Path, force: bool = False) -> dict[str, Path | None]:
    """Trains without measuring. Gives each trained row's folder, or None if it failed."""
    if not any(row.training for row in rows):
        raise UserError(
            "No row has anything to train. Add train.steps=N to train on from its weights."
        )
    _fetch([row for row in rows if row.training])
    worker = _worker(rows)
    claim_folder(out, ["models"], force)
    folders: dict[str, Path | None] = {}
    for row, name in zip(rows, file_names([row.name for row in rows]), strict=True):
        if row.training:
            try:
                worker.export(worker.train(augmented(row)), out / "models" / name)
                folders[row.name] = out / "models" / name
            except Exception as error:
                _report_failure(row, error)
                folders[row.name] = None
    return folders


def _report_failure(row: Row, error: Exception) -> str:
    expected = isinstance(error, UserError | FloatingPointError)
    message = str(error) if expected else f"{type(error).__name__}: {error}"
    log.error("%s: failed: %s", row.name, message, exc_info=not expected)
    return message
