"""Which source files a component's results depend on."""

import ast
import functools
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

from sys_core.hashing import digest, file_digest

SUFFIXES = (".py", *EXTENSION_SUFFIXES)


def files_behind(module: str) -> list[Path]:
    """An imported module's file and, at any remove, those that it imports or may import later.

    They are those of its own package and, unless that is installed, those that lie beside it.
    """
    top = sys.modules[package := module.partition(".")[0]]
    if not (place := next(iter(getattr(top, "__path__", ())), getattr(top, "__file__", None))):
        return []
    home = Path(place) if hasattr(top, "__path__") else Path(place).with_suffix("")
    has_neighbours = not home.parent.name.endswith("-packages")

    def file_of(name: str) -> Path | None:
        head, *rest = name.split(".")
        if head != package and not (has_neighbours and head not in ("", __package__)):
            return None
        stem = (home if head == package else home.parent / head).joinpath(*rest)
        files = [stem / "__init__.py", *(Path(f"{stem}{suffix}") for suffix in SUFFIXES)]
        return next(filter(Path.is_file, files), None)

    waiting, found = [module], dict[str, Path | None]()
    while waiting:
        if (name := waiting.pop()) not in found:
            found[name] = file = file_of(name)
            waiting += (
                [name.rpartition(".")[0], *_imports(name, file, file_digest(file))] if file else []
            )
    return [file for _, file in sorted(found.items()) if file]


@functools.lru_cache(1024)
def _imports(module: str, file: Path, _digest: str) -> list[str]:
    try:
        tree = ast.parse(file.read_bytes() if file.suffix == ".py" else "")
    except SyntaxError:  # importing it will say so
        return []
    parents, names = module.split(".")[: None if file.name == "__init__.py" else -1], []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            above = parents[: len(parents) - node.level + 1] if node.level else []
            base = ".".join(filter(None, [*above, node.module]))
            names += [base, *(f"{base}.{alias.name}" for alias in node.names)]
    return names


@functools.cache
def core_digest() -> str:
    return digest([file_digest(p) for p in sorted(Path(__file__).parent.rglob("*.py"))])
