"""Stable digests of values and files, and the seeds derived from them."""

import functools
import hashlib
import json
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


def stamp(path: Path) -> tuple[int, int, int]:
    """Changes whenever the file does."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@functools.lru_cache(maxsize=1 << 17)
def _read_digest(path: Path, *_stamp: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
