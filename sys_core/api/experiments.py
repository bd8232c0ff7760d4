"""`run` and `train`. A fully cached run imports no torch."""

import html
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sys_core.api.values import as_config
from sys_core.config import Tree, from_here, parse_overrides
from sys_core.errors import UserError, suggest
from sys_core.experiment import runner
from sys_core.experiment.launching import Launch
from sys_core.experiment.plan import plan
from sys_core.experiment.row import Row
from sys_core.outputs import file_names
from sys_core.paths import Place, as_path
from sys_core.report.formats import as_text
from sys_core.report.table import Table

type Experiment = Place | Mapping[str, Any]
type Overrides = Mapping[str, Any] | Sequence[str]


@dataclass(frozen=True, repr=False)
class Results:
    """`results["adain"]["metrics"]["kid"]["value"]`. A notebook shows the whole report."""

    data: dict[str, Any]
    """What results.json holds."""
    folder: Path

    @property
    def rows(self) -> dict[str, dict[str, Any]]:
        return {row["variant"]: row for row in self.data["rows"]}

    @property
    def ok(self) -> bool:
        """False if a row failed; its `error` says why."""
        return all(row["status"] == "ok" for row in self.rows.values())

    def __getitem__(self, variant: str) -> dict[str, Any]:
        if variant not in self.rows:
            raise KeyError(f"There is no row {variant}. {suggest(variant, self.rows)}")
        return self.rows[variant]

    def model(self, variant: str) -> Path:
        """The folder of the model that this row trained."""
        if not (self[variant].get("training") or {}).get("steps"):
            raise UserError(f"The row {variant} trained no model.")
        return self.folder / "models" / file_names(list(self.rows))[list(self.rows).index(variant)]

    def __repr__(self) -> str:
        return as_text(Table(self.data))

    def _repr_html_(self) -> str:
        report = html.escape((self.folder / "report.html").read_text(encoding="utf-8"))
        size = "width: 100%; height: 40em; border: 0; background: white"
        return f'<iframe sandbox style="{size}" srcdoc="{report}"></iframe>'


def run(
    experiment: Experiment,
    overrides: Overrides = (),
    *,
    out: Place | None = None,
    jobs: int = 1,
    slurm: bool = False,
    tensorboard: bool = False,
    force: bool = False,
) -> Results:
    """Runs an experiment file, or a mapping with the same keys, and writes its result files."""
    rows, title, folder = _planned(experiment, overrides, out, measure=True)
    launch = Launch(jobs, slurm, tensorboard)
    return Results(runner.run(rows, title, folder, force, launch), folder)


def train(
    experiment: Experiment,
    overrides: Overrides = (),
    *,
    out: Place | None = None,
    jobs: int = 1,
    slurm: bool = False,
    tensorboard: bool = False,
    force: bool = False,
) -> dict[str, Path | None]:
    """Trains, and measures nothing. Gives each trained row's folder, or None if it failed."""
    rows, _, folder = _planned(experiment, overrides, out, measure=False)
    return runner.train(rows, folder, force, Launch(jobs, slurm, tensorboard))


def _planned(
    experiment: Experiment, overrides: Overrides, out: Place | None, measure: bool
) -> tuple[list[Row], str, Path]:
    source: Path | Tree
    if isinstance(experiment, Mapping):
        source, title = as_config(experiment), "experiment" if measure else "train"
    else:
        source = as_path(experiment)
        title = source.stem
    if isinstance(overrides, Mapping):
        pairs = [(key, from_here(key, value)) for key, value in as_config(overrides).items()]
    else:
        pairs = parse_overrides([overrides] if isinstance(overrides, str) else overrides)
    return plan(source, pairs, measure), title, as_path(out or Path("runs", title)).absolute()
