"""Keeps outputs from replacing files that sys-run did not write."""

import re
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence
from pathlib import Path

from sys_core.errors import UserError
from sys_core.hashing import digest
from sys_core.provenance import is_ours
from sys_core.storage import atomic, write_text

FOLDER_MARK = ".sys-run"
WHOLE_FOLDER = "sys-run may replace its results in this folder."
"""A mark that lists no names."""
PICTURE_OUTPUTS = (".png", ".jpg", ".jpeg", ".webp")
VIDEO_OUTPUTS = (".mp4", ".gif")


def identity(path: Path) -> Hashable:
    """The same for every name of one file: through links, and in any case of letters."""
    status = path.stat() if path.exists() else None
    return (status.st_dev, status.st_ino) if status and status.st_ino else path.resolve()


def claim_file(
    path: Path, suffixes: Sequence[str], inputs: Collection[Hashable], force: bool
) -> None:
    """`inputs` are identities."""
    if path.is_dir() or path.suffix.lower() not in suffixes:
        raise UserError(f"The output {path} must be a file ending in {', '.join(suffixes)}.")
    if path.exists() and not force and (identity(path) in inputs or not is_ours(path)):
        raise UserError(f"{path} exists and would be lost. Choose another output, or add --force.")


def claim_folder(folder: Path, names: Collection[str], force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder} is a file. Give a folder as the output.")
    mark = folder / FOLDER_MARK
    lines = mark.read_text(encoding="utf-8", errors="replace").splitlines() if mark.exists() else []
    ours = names if lines == [WHOLE_FOLDER] else lines[1:]
    for path in (folder / name for name in names if name not in ours and not force):
        if path.exists():
            raise UserError(
                f"{path} exists and would be lost. Choose another --out, or add --force."
            )
    write_text(mark, "\n".join(["sys-run may replace these here:", *sorted({*ours, *names}), ""]))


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
    plain = [re.sub(r"[^\w=.-]+", "_", name)[:60].strip("._") or "row" for name in names]
    # Windows takes these for devices, whatever follows a dot.
    plain = [re.sub(r"(?i)^(con|prn|aux|nul|com\d|lpt\d)(?=\.|$)", r"\1_", name) for name in plain]
    lowered = Counter(name.lower() for name in plain)
    return [
        text if lowered[text.lower()] == 1 else f"{text}-{digest(name)[:6]}"
        for name, text in zip(names, plain, strict=True)
    ]
