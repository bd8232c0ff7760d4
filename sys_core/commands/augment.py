"""`augment`: a prepared data set in the styles of some pictures."""

from pathlib import Path

from sys_core.augmenting import Augmentation, Augmenter, orders_for, read_styles
from sys_core.commands.choosing import Overrides, choose_model
from sys_core.data import FaceSet
from sys_core.errors import UserError
from sys_core.pictures import open_picture


def augment(
    source: Path,
    out: Path,
    *,
    styles: Path,
    model: str | None = None,
    overrides: Overrides = (),
    size: int | None = None,
    frames: int | None = None,
    per_clip: int | None = None,
    shard: tuple[int, int] = (1, 1),
    dry_run: bool = False,
    force: bool = False,
) -> dict[str, tuple[int, int]]:
    """Returns how many frames each style kept, and of how many; nothing after a dry run."""
    if not 1 <= shard[0] <= shard[1]:
        raise UserError(f"There is no shard {shard[0]} of {shard[1]}. They count from 1.")
    ours, theirs = source.resolve(), out.resolve()
    if out.is_file() or ours.is_relative_to(theirs) or theirs.is_relative_to(ours):
        raise UserError(f"The output {out} must be a folder apart from {source}.")
    faces, looks = FaceSet.scan(source), read_styles(styles)
    choice = choose_model("augment", model, overrides)
    size = size or min(open_picture(faces.paths[0]).size)
    augmenter = Augmenter(choice.spec, choice.tools.tracker_spec, looks, choice.tools.machine, size)
    work = Augmentation(augmenter, orders_for(faces, list(looks), frames, per_clip, shard), out)
    work.run(force, dry_run)
    return {} if dry_run else work.yields()
