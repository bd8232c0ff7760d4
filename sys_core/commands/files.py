"""Pairs a command's inputs with the files that it may write."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from sys_core.data import PICTURE_SUFFIXES, VIDEO_SUFFIXES, files_in, is_video
from sys_core.errors import UserError
from sys_core.faces.selection import NoFace
from sys_core.outputs import PICTURE_OUTPUTS, VIDEO_OUTPUTS, claim_file, identity
from sys_core.pictures import is_clip
from sys_core.progress import progress


def inputs_of(source: Path, videos: bool = True) -> list[Path]:
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if not source.is_dir():
        return [source]
    if found := files_in(source, PICTURE_SUFFIXES | VIDEO_SUFFIXES if videos else PICTURE_SUFFIXES):
        return found
    raise UserError(f"The folder {source} has no pictures.")


def like(source: Path) -> Sequence[str]:
    """What an input's output may be. A GIF of one frame is a picture and a video alike."""
    if not is_video(source):
        return PICTURE_OUTPUTS
    return VIDEO_OUTPUTS + PICTURE_OUTPUTS * (not is_clip(source))


def claim_outputs(
    source: Path,
    inputs: Sequence[Path],
    out: Path,
    suffixes: Callable[[Path], Sequence[str]],
    also_read: Iterable[Path | None],
    force: bool,
) -> dict[Path, Path]:
    """`suffixes` gives what an input may be written as; a folder's files take the first."""
    outputs = {source: out}
    if source.is_dir():
        if out.is_file():
            raise UserError(f"{source} is a folder, so the output {out} must be one too.")
        owners: dict[str, Path] = {}
        for path in inputs:
            if (other := owners.setdefault(path.stem.lower() + suffixes(path)[0], path)) != path:
                raise UserError(f"{other} and {path} would get the same output name. Rename one.")
        outputs = {path: out / (path.stem + suffixes(path)[0]) for path in inputs}
    taken = {identity(path) for path in (*inputs, *also_read) if path}
    for path, target in outputs.items():
        claim_file(target, suffixes(path), taken, force)
    return outputs


def for_each(
    outputs: Collection[tuple[Path, Path]], work: Callable[[Path, Path], None]
) -> list[Path]:
    """One input's fault does not stop the rest of its folder; it is raised at the end."""
    faults = []
    for path, target in progress(outputs, "files", len(outputs)):
        try:
            work(path, target)
        except UserError as error:
            if len(outputs) == 1 or (isinstance(error, NoFace) and error.path != path):
                raise
            faults.append(str(error))
    if faults:
        causes = " ".join(dict.fromkeys(faults))
        raise UserError(f"{len(faults)} of {len(outputs)} files were left out. {causes}")
    return [target for _, target in outputs]
