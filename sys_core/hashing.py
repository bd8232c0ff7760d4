"""Stable digests of values and files, and the seeds derived from them."""

import functools
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path


def digest(*values: object) -> str:
    """A hash of JSON-like values that ignores the order of keys."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:32]


def seed_for(*values: object) -> int:
    """A 60-bit seed that depends on `values` alone, so batching and resuming cannot move it."""
    return int(digest(*values)[:15], 16)


def file_digest(path: Path) -> str:
    """The SHA-256 of a file's contents, read again only once the file has changed."""
    return _read_digest(path, *stamp(path))


def unchanged(digests: Iterable[tuple[Path, str]]) -> bool:
    """Whether each file is still there, with the digest that it had."""
    return all(path.is_file() and file_digest(path) == known for path, known in digests)


def stamp(path: Path) -> tuple[int, int, int]:
    """Changes whenever the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.lru_cache(maxsize=1 << 17)
def _read_digest(path: Path, *_stamp: int) -> str:
    return checksum(path)


def checksum(path: Path) -> str:
    """Read now, since damage need not change a file's stamp."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
