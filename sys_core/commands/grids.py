"""`stylize` with a folder of styles: one process, in which each picture is encoded once."""

import functools
from collections.abc import Callable
from pathlib import Path

from sys_core.commands.editing import Edit
from sys_core.commands.files import for_each, inputs_of
from sys_core.errors import UserError
from sys_core.outputs import claim_file, identity


def in_every_style(
    edit_for: Callable[[Path], Edit], folder: Path, source: Path, out: Path, force: bool
) -> list[Path]:
    """Returns the files written: all inputs in the first style, then in the next."""
    if out.is_file():
        raise UserError(f"{folder} is a folder, so the output {out} must be one too.")
    styles = inputs_of(folder, videos=False)
    inputs = edit_for(styles[0]).checked_inputs(source)
    taken, owners = set(map(identity, [*styles, *inputs])), dict[str, tuple[Path, Path]]()
    pairs: dict[Path, tuple[Path, Path]] = {}
    for style in styles:
        edit = edit_for(style)
        for path in inputs:
            target = out / f"{style.stem}@{path.stem}{edit.suffixes(path)[0]}"
            if (other := owners.setdefault(target.name.lower(), (path, style))) != (path, style):
                raise UserError(
                    f"{path} in {style} and {other[0]} in {other[1]} would get the same output "
                    "name. Rename one."
                )
            claim_file(target, edit.suffixes(path), taken, force)
            pairs[target] = path, style

    @functools.lru_cache(1)
    def loaded(style: Path) -> Edit:
        (edit := edit_for(style)).load()
        return edit

    loaded(styles[0])  # a model's own fault is no file's
    jobs = [(path, target) for target, (path, _) in pairs.items()]
    return for_each(jobs, lambda path, target: loaded(pairs[target][1]).write(path, target))
