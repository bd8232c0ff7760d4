"""Runs an experiment's rows, each on its own, and hands the results to the report."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sys_core import checkpoint
from sys_core.data import pictures_in
from sys_core.errors import UserError
from sys_core.experiment import memo
from sys_core.experiment.crews import Crew
from sys_core.experiment.launching import HERE, Launch
from sys_core.experiment.results import Outcome, results
from sys_core.experiment.row import Row
from sys_core.experiment.task import Json, Task, report_failure, with_pictures
from sys_core.outputs import claim_folder, file_names, identity
from sys_core.report import RESULT_FILES, write_report
from sys_core.settings import Train
from sys_core.spec import Spec
from sys_core.training import team

log = logging.getLogger(__name__)


def _fetch(rows: Sequence[Row]) -> None:
    for row in rows:
        for key in row.discarded:
            log.warning("%s: this row's own settings replace the override of %s", row.name, key)
        for weights in row.needs:
            weights.path()
        if row.settings.precomputed:
            pictures_in(Path(row.settings.precomputed))


def _named(rows: Sequence[Row], out: Path, launch: Launch) -> dict[str, Row]:
    """By the names of their files."""
    return {
        name: row.but(logs=out.absolute() / "tensorboard" / name if launch.tensorboard else None)
        for name, row in zip(file_names([row.name for row in rows]), rows, strict=True)
    }


def _spare_inputs(named: Mapping[str, Row], out: Path, force: bool) -> None:
    rows = named.values()
    for row in rows:
        roots = row.settings.data.root, row.settings.data.real, (row.settings.train or Train()).data
        if identity(out) in [identity(Path(root)) for root in roots if root]:
            raise UserError(
                f"{out} holds data, and its results would pass for a domain. Change --out."
            )
    specs = [spec for row in rows for spec in row.model.walk()]
    read = {
        identity(x) for spec in specs for x in (spec.checkpoint, spec.job and spec.job.start) if x
    }
    for name, row in named.items():
        for repeat in row.repeats() if row.training and not force else ():
            path = repeat.model_folder(out / "models" / name) / checkpoint.MAIN
            if identity(path) in read:
                raise UserError(
                    f"{path} is an input, and the model of {row.name} would replace it. "
                    "Choose another --out, or add --force."
                )


def run(
    rows: list[Row], title: str, out: Path, force: bool = False, launch: Launch = HERE
) -> dict[str, Any]:
    """Writes the result files to `out`, and returns what results.json holds."""
    skipped = {row.name: row.settings.skip for row in rows if row.settings.skip}
    named = _named([row for row in rows if not row.settings.skip], out, launch)
    with team.assembled(rows[0].settings.device):
        _fetch(list(named.values()))
        _spare_inputs(named, out, force)
        every = [Task(repeat, name) for name, row in named.items() for repeat in row.repeats()]
        # Some rows are known only once their pictures are, and may then need no work.
        known = {
            (task.name, task.row.repeat): done
            for task in every
            if not task.row.awaits_pictures and (done := memo.recall(task.row, launch.slurm))
        }
        tasks = [task for task in every if (task.name, task.row.repeat) not in known]
        crew = launch.crew(tasks, out)
        claim_folder(out, [*RESULT_FILES, "grids", "plots", "models", *launch.folders], force)
        with crew:
            outcomes = [
                _outcome(row, name, out, crew, launch, known) for name, row in named.items()
            ]
    summary = results(outcomes, title, skipped)
    write_report(summary, outcomes, out)
    return summary


def _outcome(
    row: Row,
    name: str,
    out: Path,
    crew: Crew,
    launch: Launch,
    known: Mapping[tuple[str, int], Json],
) -> Outcome:
    try:
        crew.wait(name)
        row, runs = with_pictures(row), []
        for repeat in row.repeats():
            done = known.get((name, repeat.repeat)) or memo.recall(repeat, launch.slurm)
            if not done:
                memo.remember(repeat, launch.slurm, done := crew.result(Task(repeat, name)))
            if row.training:
                folder = repeat.model_folder(out / "models" / name)
                checkpoint.export(Spec(**done["model"]), folder / checkpoint.MAIN)
            runs.append(done)
        log.info("%s: done", row.name)
        return Outcome.of(row, name, runs)
    except Exception as error:
        return Outcome(row, name, error=report_failure(row, error))


def train(
    rows: list[Row], out: Path, force: bool = False, launch: Launch = HERE
) -> dict[str, Path | None]:
    """Trains without measuring. Gives each trained row's folder, or None if it failed."""
    named = {name: row for name, row in _named(rows, out, launch).items() if row.training}
    if not named:
        raise UserError(
            "No row has anything to train. Add train.steps=N to train on from its weights."
        )
    folders: dict[str, Path | None] = {}
    with team.assembled(rows[0].settings.device):
        _fetch(list(named.values()))
        _spare_inputs(named, out, force)
        models = out.absolute() / "models"
        tasks = [Task(x, name, models) for name, row in named.items() for x in row.repeats()]
        crew = launch.crew(tasks, out)
        claim_folder(out, ["models", *launch.folders], force)
        with crew:
            for name, row in named.items():
                try:
                    crew.wait(name)
                    for repeat in with_pictures(row).repeats():
                        crew.result(Task(repeat, name, models))
                    folders[row.name] = out / "models" / name
                except Exception as error:
                    report_failure(row, error)
                    folders[row.name] = None
    return folders
