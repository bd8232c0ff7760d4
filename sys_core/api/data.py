"""The commands for data sets and faces. `options` are what they take as key=value."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sys_core.api.experiments import Results
from sys_core.api.inputs import Source, as_picture
from sys_core.api.models import Named
from sys_core.api.values import as_config, as_overrides
from sys_core.commands import augment as augmenting
from sys_core.commands import prepare as preparing
from sys_core.commands.choosing import choose_tracker
from sys_core.commands.score import rows_for
from sys_core.experiment import runner
from sys_core.faces import Face, finding
from sys_core.paths import Place, as_path


def find_faces(picture: Source, *, tracker: Named | None = None, **options: Any) -> list[Face]:
    """What `sys-run faces` gives for one picture, largest first."""
    tools = choose_tracker(as_config(tracker), as_overrides(options))
    return finding.find_faces(tools.tracker, as_picture(picture).image)


def prepare(
    source: Place, out: Place, *, size: int = 256, every: int = 5,
    tracker: Named | None = None, force: bool = False, **options: Any,
) -> list[Path]:  # fmt: skip
    """Aligns a folder of pictures and videos, and gives the crops."""
    return preparing.prepare(
        as_path(source), as_path(out), size=size, every=every,
        tracker=as_config(tracker), overrides=as_overrides(options), force=force,
    )  # fmt: skip


def augment(
    source: Place, out: Place, *, styles: Place, model: Named | None = None,
    size: int | None = None, frames: int | None = None, per_clip: int | None = None,
    shard: tuple[int, int] = (1, 1), force: bool = False, **options: Any,
) -> dict[str, tuple[int, int]]:  # fmt: skip
    """Restyles a prepared data set. Gives how many frames each style kept, and of how many."""
    return augmenting.augment(
        as_path(source), as_path(out), styles=as_path(styles), model=as_config(model),
        overrides=as_overrides(options), size=size, frames=frames, per_clip=per_clip,
        shard=shard, force=force,
    )  # fmt: skip


def score(
    *folders: Place, sources: Place | None = None, references: Place | None = None,
    real: Place | None = None, size: int | None = None, metrics: Sequence[Named] | None = None,
    out: Place = "runs/score", force: bool = False, **options: Any,
) -> Results:  # fmt: skip
    """Measures folders of pictures, a row each."""
    given, styles, true = (None if x is None else as_path(x) for x in (sources, references, real))
    overrides = as_overrides({"metrics": metrics, **options})
    rows = rows_for(list(map(as_path, folders)), given, styles, true, size, overrides)
    return Results(runner.run(rows, "score", folder := as_path(out).absolute(), force), folder)
