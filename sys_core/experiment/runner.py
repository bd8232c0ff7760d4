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
from sys_core.data import pictures_in
from sys_core.errors import UserError
from sys_core.experiment.augmented import augmented
from sys_core.experiment.exchange import with_outputs
from sys_core.experiment.results import Outcome, results
from sys_core.experiment.row import Row
from sys_core.hashing import digest, file_digest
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
        if row.settings.precomputed:
            pictures_in(Path(row.settings.precomputed))


def _memo(row: Row) -> Path:
    """Where a finished row is remembered, under a key that needs no torch to work out."""
    assert row.protocol
    key = digest(
        row.model.key(),
        {name: spec.key() for name, spec in row.metrics.items()},
        row.protocol.digest(),
        row.training and [row.training.digest(), row.training_seed, str(models_folder())],
        row.validation and [row.validation.digest(), repr(row.settings.train)],
        row.outputs and [row.cropped, *([str(x), file_digest(x)] for x in row.outputs.values())],
        [row.settings.seed, row.settings.device, row.settings.precision],
        [platform.node(), os.environ.get("CUDA_VISIBLE_DEVICES"), version("torch"), core_digest()],
    )
    return step_path("rows", key)


def _remembered(row: Row) -> dict[str, Any] | None:
    try:
        stored: dict[str, Any] = json.loads(_memo(row).read_bytes())
        shown = (path for own in (stored, *stored["checks"]) for path in own["shown"].values())
        whole = all(Path(path).exists() for path in shown)
        return stored if whole and Spec(**stored["model"]).key() == stored["model_key"] else None
    except (OSError, ValueError, UserError):
        return None


def _worker(rows: list[Row]) -> "Worker":
    from sys_core.experiment.worker import Worker

    return Worker(rows)


def run(rows: list[Row], title: str, out: Path, force: bool = False) -> dict[str, Any]:
    """Writes the result files to `out`, and returns what results.json holds."""
    skipped = {row.name: row.settings.skip for row in rows if row.settings.skip}
    _fetch(rows := [row for row in rows if not row.settings.skip])
    worker = functools.cache(lambda: _worker(rows))
    # Other rows are known only once their pictures are, and may then need no work.
    known = (row for row in rows if not (row.augmenters or row.settings.precomputed))
    if not all(map(_remembered, known)):
        worker()  # a device that is not there is refused before anything is written
    claim_folder(out, [*RESULT_FILES, "grids", "plots", "models"], force)
    outcomes = []
    for row, name in zip(rows, file_names([row.name for row in rows]), strict=True):
        try:
            row, runs = with_outputs(augmented(row)), []
            for repeat in row.repeats():
                if not (done := _remembered(repeat)):
                    done = worker().run(repeat)
                    write_text(_memo(repeat), json.dumps(done))
                if row.training:
                    folder = repeat.model_folder(out / "models" / name)
                    checkpoint.export(Spec(**done["model"]), folder / checkpoint.MAIN)
                runs.append(done)
            outcomes.append(Outcome.of(row, name, runs))
            log.info("%s: done", row.name)
        except Exception as error:
            outcomes.append(Outcome(row, name, error=_report_failure(row, error)))
    summary = results(outcomes, title, skipped)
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
                for repeat in augmented(row).repeats():
                    worker.export(
                        worker.train(repeat)[0], repeat.model_folder(out / "models" / name)
                    )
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
