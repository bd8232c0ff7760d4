"""The project's own files, which reach a wheel as the package `sys_project`."""

from importlib.util import find_spec
from pathlib import Path


def _root() -> Path:
    package = find_spec("sys_project")
    assert package and package.submodule_search_locations
    return Path(next(iter(package.submodule_search_locations)))


PROJECT = _root()

SAMPLES = PROJECT / "samples"
"""Public-domain portraits: `whole` pictures, and aligned crops by domain in `train` and `test`."""


def experiment_files() -> list[Path]:
    """The shipped experiments and the pictures that they read, relative to PROJECT."""
    below = (path for name in ("experiments", "samples") for path in (PROJECT / name).rglob("*.*"))
    files = [PROJECT / "ablation.yaml", *sorted(below)]
    return [path.relative_to(PROJECT) for path in files if path.suffix != ".pyc"]
