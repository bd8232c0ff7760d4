"""Where things are kept, how they are written, and the cache of finished steps."""

import errno
import functools
import json
import os
import platform
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import platformdirs

from sys_core.hashing import digest
from sys_core.paths import as_path

DRAFT = f".sys-run-{digest(platform.node())[:8]}"
"""Begins the names of this machine's drafts; the writer's process number follows."""
NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def cache_folder() -> Path:
    """Holds only what a rerun can make again, so deleting it loses nothing."""
    return _folder("SYS_RUN_CACHE", platformdirs.user_cache_path("sys-run"))


def models_folder() -> Path:
    """Holds trained models and the states that interrupted training resumes from."""
    return _folder("SYS_RUN_MODELS", platformdirs.user_data_path("sys-run") / "models")


def _folder(variable: str, default: Path) -> Path:
    return as_path(os.environ.get(variable) or default).absolute()


def is_full_disk(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in NO_ROOM


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yields a name to write to. `path` gets the whole file, or stays as it was."""
    # A folder, so that a library's own temporary files go with it.
    drafts = path.with_name(f"{DRAFT}-{os.getpid()}-{uuid.uuid4().hex[:12]}")
    try:
        drafts.mkdir(parents=True)
        _sweep(path.parent)
        yield (draft := drafts / f"draft{path.suffix}")
        draft.replace(path)
    except OSError as error:
        if is_full_disk(error) or drafts.name in str(error.filename):
            raise OSError(error.errno, os.strerror(error.errno or 0), str(path)) from error
        raise
    finally:
        shutil.rmtree(drafts, ignore_errors=True)


@functools.lru_cache(4096)
def _sweep(folder: Path) -> None:
    """Removes the drafts of processes that were killed."""
    for drafts in folder.glob(f"{DRAFT}-*-*"):
        if (writer := drafts.name.split("-")[-2]).isdecimal() and int(writer) != os.getpid():
            import psutil

            if not psutil.pid_exists(int(writer)):
                shutil.rmtree(drafts, ignore_errors=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def read_json(path: Path) -> dict[str, Any]:
    """Empty if the file is missing or damaged, so that its work is done again."""
    try:
        value = json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def step_path(step: str, key: str, suffix: str = ".json") -> Path:
    return cache_folder() / step / f"{key}{suffix}"


def store(path: Path, value: Any) -> Any:
    """Gives the value as it will be recalled."""
    value = json.loads(json.dumps(value))
    write_text(path, json.dumps({"digest": digest(value), "value": value}))
    return value


def recall(path: Path) -> Any:
    """What was stored, or None if that is missing or damaged."""
    entry = read_json(path)
    return entry.get("value") if entry.get("digest") == digest(entry.get("value")) else None


def cached_step(
    step: str, key: str, compute: Callable[[], Any], fresh: Callable[[Any], bool] = lambda _: True
) -> Any:
    """The JSON result of a step, computed only if no `fresh` one is stored under `key`."""
    if (stored := recall(path := step_path(step, key))) is not None and fresh(stored):
        return stored
    return store(path, compute())
