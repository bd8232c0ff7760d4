"""Python's values as those of a config. Imports no torch."""

import os
from collections.abc import Mapping
from typing import Any

from sys_core.paths import as_path


def as_config(value: Any) -> Any:
    """A class stands for `module:Class`, and a path or a NumPy number for its plain value."""
    if isinstance(value, Mapping):
        return {key: as_config(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return list(map(as_config, value))
    if isinstance(value, type):
        return f"{value.__module__}:{value.__qualname__}"
    if isinstance(value, os.PathLike):
        return str(as_path(value).absolute())
    return value.tolist() if hasattr(value, "tolist") else value


def as_overrides(options: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return list(as_config(options).items())
