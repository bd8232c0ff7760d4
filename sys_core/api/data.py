"""The commands for data sets and faces. `options` are what they take as key=value."""

from collections.abc import Sequence
from numbers import Integral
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
from sys_core.errors import UserError
from sys_core.experiment import runner
from sys_core.faces import Face, finding
from sys_core.paths import Place, as_path
from sys_core.settings import LARGEST_SIZE, SMALLEST_SCORED


def find_faces(picture: Source, *, tracker: Named | None = None, **options: Any) -> list[Face]:
    """What `sys-run faces` gives for one picture, largest first."""
    tools = choose_tracker(as_config(tracker), as_overrides(options))
    return finding.find_faces(tools.tracker, as_picture(picture).image)


def prepare(
    source: Place, out: Place, *, size: int = 256, every: int = 5,
    tracker: Named | None = None, force: bool = False, **options: Any,
) -> list[Path]:  # fmt: skip
    """Aligns a folder of pictures and videos, and gives the crops."""
    _check_counts(size=size, every=every)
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
    _check_counts(size=size, frames=frames, per_clip=per_clip)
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
    _check_counts(size=size)
    if size is not None and size < SMALLEST_SCORED:
        raise UserError(f"size is {size}. It must be at least {SMALLEST_SCORED}.")
    given, styles, true = (None if x is None else as_path(x) for x in (sources, references, real))
    overrides = as_overrides({"metrics": metrics, **options})
    rows = rows_for(list(map(as_path, folders)), given, styles, true, size, overrides)
    return Results(runner.run(rows, "score", folder := as_path(out).absolute(), force), folder)


def _check_counts(**counts: int | None) -> None:
    """What the commands' parsers check."""
    for name, count in counts.items():
        if count is not None and not (isinstance(count, Integral) and count >= 1):
            raise UserError(f"{name} is {count!r}. It must be a whole number from 1 up.")
    if (size := counts.get("size")) and size > LARGEST_SIZE:
        raise UserError(f"size is {size}, which is over the limit of {LARGEST_SIZE}.")
