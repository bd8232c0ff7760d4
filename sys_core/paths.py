"""Paths as people type them."""

import os
from pathlib import Path

type Place = str | os.PathLike[str]


def as_path(place: Place) -> Path:
    # pathlib's own raises for a name such as ~draft, which is no user's.
    return Path(os.path.expanduser(place))  # noqa: PTH111
