"""Imports a plugin's class as it is on disk now, however long the process has lived."""

import importlib
import pkgutil
import sys
import uuid
import weakref
from importlib.machinery import PathFinder
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

from sys_core.hashing import file_digest, unchanged
from sys_core.sources import files_behind

_places: list[str] = []
"""What this module added to the end of `sys.path`."""

_imported: dict[str, dict[Path, str]] = {}
"""Each plugin module's files, as they were when it was imported."""

_tokens: weakref.WeakKeyDictionary[type, str] = weakref.WeakKeyDictionary()


def load_class(target: str, folder: Path) -> Any:
    """Imports `module:Class`; a local module is looked for in `folder`, then the working one."""
    _look_first_in([str(folder), str(Path.cwd())])
    module = target.partition(":")[0]
    if module in _imported and module != "__main__" and _is_stale(module):
        _forget(module)
    if module not in sys.modules:
        importlib.invalidate_caches()
    cls = pkgutil.resolve_name(target)
    if module not in _imported and module in sys.modules:
        _imported[module] = {file: file_digest(file) for file in files_behind(module)}
    return cls


def token_of(cls: type) -> str | None:
    """For a class with no file: a name that its next definition will not have."""
    file = getattr(sys.modules.get(cls.__module__), "__file__", None)
    if file and Path(file).is_file():
        return None
    return _tokens.setdefault(cls, uuid.uuid4().hex)


def _look_first_in(places: list[str]) -> None:
    if _places[:2] != list(dict.fromkeys(places))[:2]:
        own = [place for place in sys.path if place not in _places]
        _places[:] = [place for place in dict.fromkeys([*places, *_places]) if place not in own]
        sys.path[:] = [*own, *_places]


def _is_stale(module: str) -> bool:
    """Edited, or one of another experiment's folder that has the same name."""
    if not unchanged(_imported[module].items()):
        return True
    top = module.partition(".")[0]
    found, loaded = PathFinder.find_spec(top), getattr(sys.modules.get(top), "__file__", None)
    is_local = loaded and any(Path(loaded).is_relative_to(place) for place in _places)
    return bool(is_local and found and found.origin not in (None, loaded))


def _forget(module: str) -> None:
    files = _imported.pop(module)
    for name, loaded in list(sys.modules.items()):
        if (file := getattr(loaded, "__dict__", {}).get("__file__")) and Path(file) in files:
            del sys.modules[name]
            _imported.pop(name, None)
    for file in files:
        # Python trusts compiled code if the size is the same and the time is to the second.
        Path(cache_from_source(str(file))).unlink(missing_ok=True)
