"""Folders of face pictures, one folder a domain or a subject."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sys_core.errors import UserError
from sys_core.hashing import digest, file_digest

PICTURE_SUFFIXES = {
    ".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jpe", ".jpeg", ".jpg", ".png", ".tif",
    ".tiff", ".webp",
}  # fmt: skip
VIDEO_SUFFIXES = {
    ".3g2", ".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg",
    ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv",
}  # fmt: skip
NO_FACES = "none"
"""In training data, the folder of pictures that show no aligned face. It is no domain."""


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()


def pictures_in(folder: Path) -> list[Path]:
    return files_in(folder, PICTURE_SUFFIXES)


def pictures_by_stem(folder: Path) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in pictures_in(folder):
        if (other := found.setdefault(path.stem, path)) != path:
            raise UserError(f"{other} and {path.name} have the same name. Remove one.")
    return found


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Those directly in a folder, by name, without hidden ones."""
    if not folder.is_dir():
        raise UserError(f"The folder {folder} does not exist. Create it, or correct the path.")
    named = (x for x in folder.iterdir() if x.suffix.lower() in suffixes and x.name[0] != ".")
    return sorted(filter(_is_file, named))


def _is_file(path: Path) -> bool:
    if not path.exists():
        raise UserError(f"{path} is a link to a file that is not there.")
    return path.is_file()


@dataclass(frozen=True)
class FaceSet:
    """Aligned crops by domain, read at `size` pixels square."""

    domains: Mapping[str, Sequence[Path]]
    size: int = 256

    @classmethod
    def scan(cls, root: Path, size: int = 256) -> FaceSet:
        layout = (
            "It must hold one folder of pictures for each domain or subject, "
            "which `sys-run prepare` makes from raw pictures and videos."
        )
        if not root.is_dir():
            raise UserError(f"The folder {root} does not exist. {layout}")
        folders = [path for path in root.iterdir() if path.is_dir() and path.name[0] != "."]
        found = {folder.name: pictures_in(folder) for folder in sorted(folders)}
        if not any(found.values()):
            raise UserError(f"The folder {root} has no domains. {layout}")
        return cls({name: paths for name, paths in found.items() if paths}, size)

    @cached_property
    def paths(self) -> list[Path]:
        return [path for paths in self.domains.values() for path in paths]

    def digest(self) -> str:
        contents = [[name, *map(file_digest, paths)] for name, paths in self.domains.items()]
        return digest(contents, self.size)

    def without(self, digests: Collection[str]) -> FaceSet:
        kept = {
            name: [path for path in paths if file_digest(path) not in digests]
            for name, paths in self.domains.items()
        }
        return FaceSet({name: paths for name, paths in kept.items() if paths}, self.size)
