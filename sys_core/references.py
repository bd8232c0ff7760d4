"""Fills in a row's ${references}, within a limit."""

import os
import re
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from sys_core.errors import UserError
from sys_core.paths import as_path

MOST_LETTERS = 1_000_000
REFERENCE = re.compile(r"(?<!\\)\$\{(?:\s*(\.*)([^${}:\s]+)\s*\})?")
Place = tuple[str, ...]


def escaped(text: str) -> str:
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def filled_in(row: dict[str, Any], folder: Path) -> dict[str, Any]:
    """A value that is the name of a file or folder as it stands is no reference."""
    nodes: dict[Place, Any] = {}

    def literal(node: Any, place: Place) -> Any:
        if isinstance(node, dict):
            node = {key: literal(x, (*place, str(key))) for key, x in node.items()}
        elif isinstance(node, list):
            node = [literal(x, (*place, str(index))) for index, x in enumerate(node)]
        elif isinstance(node, str) and "${" in node:
            is_there = any(os.path.exists(x / as_path(node)) for x in (folder, Path()))  # noqa: PTH110
            node = escaped(node) if is_there else node
        nodes[place] = node
        return node

    row = literal(row, ())
    try:
        if _size(nodes) > MOST_LETTERS:
            raise UserError(
                f"Its ${{references}} expand past the limit of {MOST_LETTERS:,} letters."
            )
        filled: Any = OmegaConf.to_container(OmegaConf.create(row), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(f"{error.full_key}: {str(error).splitlines()[0]}") from error
    except RecursionError as error:
        raise UserError("Its ${references} lead round in a circle, or too deep.") from error
    return dict(filled)


def _size(nodes: dict[Place, Any]) -> int:
    """At least that of the filled-in row. A reference that cannot be followed may double it."""
    sizes: dict[Place, int] = {}
    unknown = 0

    def size(place: Place) -> int:
        nonlocal unknown
        if place not in sizes:
            sizes[place] = 0  # OmegaConf reports a circle
            node, total = nodes[place], 1
            if isinstance(node, dict | list):
                keys = node if isinstance(node, dict) else range(len(node))
                total += sum(size((*place, str(key))) for key in keys)
            elif isinstance(node, str):
                total += len(node)
                for found in REFERENCE.finditer(node):
                    start = place[: -len(found[1])] if found[1] else ()
                    target = (*start, *re.findall(r"[^.\[\]]+", found[2] or "?"))
                    total += size(target) if target in nodes else 0
                    unknown += target not in nodes and not node.startswith(
                        "${oc.env:", found.start()
                    )
            sizes[place] = total
        return sizes[place]

    return size(()) << min(unknown, 64)
