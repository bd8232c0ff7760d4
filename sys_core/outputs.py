"""Keeps outputs from replacing files that sys-run did not write."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from sys_core.errors import UserError
from sys_core.hashing import digest
from sys_core.provenance import is_ours
from sys_core.storage import atomic, write_text

FOLDER_MARK = ".sys-run"
PICTURE_OUTPUTS = (".png", ".jpg", ".jpeg", ".webp")
VIDEO_OUTPUTS = (".mp4", ".gif")


def claim_file(path: Path, suffixes: Sequence[str], inputs: Collection[Path], force: bool) -> None:
    """`inputs` are resolved paths."""
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise UserError(f"The output {path} must be a file ending in {', '.join(suffixes)}.")
    if path.exists() and not force and (path.resolve() in inputs or not is_ours(path)):
        raise UserError(f"{path} exists and would be lost. Choose another output, or add --force.")


def claim_folder(folder: Path, names: Iterable[str], force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder as the output.")
    if not force and not (folder / FOLDER_MARK).exists():
        for path in filter(Path.exists, (folder / name for name in names)):
            raise UserError(
                f"{path} exists and would be lost. Choose another --out, or add --force."
            )
    write_text(folder / FOLDER_MARK, "sys-run may replace its results in this folder.\n")


def write_files(folder: Path, files: Mapping[Path, bytes], force: bool = False) -> None:
    """Writes none if any is there already with other contents."""
    if folder.is_file():
        raise UserError(f"{folder} is a file. Give a folder.")
    for name, data in () if force else files.items():
        if (path := folder / name).exists() and (path.is_dir() or path.read_bytes() != data):
            raise UserError(f"{path} exists and would be lost. Choose another folder.")
    for name, data in files.items():
        with atomic(folder / name) as draft:
            draft.write_bytes(data)


def file_names(names: Sequence[str]) -> list[str]:
    """Rows' names as distinct file names that cannot lead out of their folder."""
    plain = [re.sub(r"[^\w=.-]+", "_", name).strip("._")[:60] or "row" for name in names]
    lowered = [name.lower() for name in plain]
    return [
        text if lowered.count(text.lower()) == 1 else f"{text}-{digest(name)[:6]}"
        for name, text in zip(names, plain, strict=True)
    ]
