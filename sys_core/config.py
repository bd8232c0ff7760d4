"""An experiment file, its overrides, variants and sweep, merged into one tree a row."""

import copy
import itertools
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from sys_core.errors import UserError, about, suggest
from sys_core.paths import as_path
from sys_core.references import escaped, filled_in
from sys_core.settings import HUB_PREFIX, LAYER_KEYS
from sys_core.yaml_text import MOST_BYTES, read_yaml

FORMAT = 1
MOST_POINTS, MOST_ROWS = 1000, 10_000
PATH_KEYS = (
    "precomputed",
    "data.root",
    "data.real",
    "train.data",
    "train.init",
    "data.augment.styles",
    "train.augment.styles",
)
NAME_KEYS = ("data.sources", "data.targets", "scale", "extends")
ROW_KEYS = ("train.", "data.", "precomputed")
INIT_WORDS = ("shipped", "scratch")

Tree = dict[str, Any]


@dataclass(frozen=True)
class RowConfig:
    name: str
    tree: Tree
    discarded: list[str]
    """The keys of overrides that this row's own settings replace."""
    variant: str
    point: Tree


def merge(old: Any, new: Any) -> Any:
    """`new` over `old`. Names, lists and mappings with a `type` replace; other mappings merge."""
    if not isinstance(new, Mapping):
        return copy.deepcopy(new)
    merged = {} if "type" in new else copy.deepcopy(_expanded(old))
    for key, value in new.items():
        head, dot, rest = str(key).partition(".")
        if isinstance(merged, list):
            if not head.isdigit() or int(head) >= len(merged):
                raise UserError(f"{head} is not a position in {merged}. Count from 0.")
            merged[int(head)] = merge(merged[int(head)], {rest: value} if dot else value)
        else:
            merged[head] = merge(merged.get(head), {rest: value} if dot else value)
    return merged


def _expanded(node: Any) -> Any:
    """A bare name as the mapping that it stands for."""
    if isinstance(node, str):
        return {"type": node}
    return node if isinstance(node, dict | list) else {}


def parse_overrides(arguments: Sequence[str]) -> list[tuple[str, Any]]:
    """`key=value` words, with values read as YAML and paths taken as typed."""
    overrides = []
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not (key and equals):
            raise UserError(f"{argument} is not an override. Write it as key=value.")
        value: Any = text
        is_file = any(mark in text for mark in ("/", os.sep)) and os.path.exists(text)  # noqa: PTH110
        if text == "null" or not (_is_path(key) or is_file):
            with about(f"The value in {argument}"):
                value = read_yaml(text, partial(_is_name, key))
        overrides.append((key, from_here(key, value)))
    return overrides


def from_here(key: str, value: Any) -> Any:
    """An override's value, with its paths taken as typed and from the working folder."""
    if isinstance(value, Mapping):
        return {name: from_here(f"{key}.{name}", inner) for name, inner in value.items()}
    if _is_path(key) and _names_a_place(value):
        return escaped(str(as_path(str(value)).absolute()))
    return value


def _names_a_place(value: Any) -> bool:
    is_text = isinstance(value, str | int)
    return is_text and value not in INIT_WORDS and not str(value).startswith(HUB_PREFIX)


def _within_a_row(key: str) -> str:
    if key.startswith(("variants.", "scales.")):  # a variant's own name may have dots
        return next((f"{x}{key.partition(f'.{x}')[2]}" for x in ROW_KEYS if f".{x}" in key), "")
    return key


def _is_path(key: str) -> bool:
    return (key := _within_a_row(key)) in PATH_KEYS or key.startswith("train.extra.")


def _is_name(first: str, rest: Sequence[str]) -> bool:
    """Whether the value there is a name, though it may look like a number or a flag."""
    key = ".".join(filter(None, [first, *rest])).removeprefix("sweep.")
    return _is_path(key) or _within_a_row(key) in NAME_KEYS


def _read(file: Path) -> Tree:
    try:
        with file.open("rb") as stream:
            tree = read_yaml(stream.read(MOST_BYTES + 1), partial(_is_name, "")) or {}
    except OSError as error:
        raise UserError(f"The file cannot be read: {error.strerror}.") from error
    if not isinstance(tree, dict):
        raise UserError("The file must hold keys and values, such as `task: stylize`.")
    if tree.get("format", FORMAT) != FORMAT:
        raise UserError(f"format is {tree['format']}; this release reads format {FORMAT}.")
    return tree


def _listed(names: Any) -> list[str]:
    return list(map(str, names if isinstance(names, list) else [names] * (names is not None)))


def _extended(file: Path, seen: set[str], children: Sequence[str] = ()) -> list[Tree]:
    """The files that it `extends`, then itself. They share a folder, and so relative paths."""
    trees, tree = [], _read(file)
    for name in _listed(tree.get("extends")):
        if name in (*children, file.name):
            raise UserError(f"extends: {name} extends itself.")
        if Path(name).name != name or not file.with_name(name).is_file():
            nearby = [path.name for path in file.parent.glob("*.y*ml")]
            raise UserError(f"extends: {name} is no file in this folder. {suggest(name, nearby)}")
        if name not in seen:
            seen.add(name)
            with about(name):
                trees += _extended(file.with_name(name), seen, [*children, file.name])
    return [*trees, tree]


def _scale_overrides(trees: Sequence[Tree], names: Any) -> list[tuple[str, Any]]:
    layers = [_named(tree.get("scales"), "scales") for tree in trees]
    known = {name for layer in layers for name in layer}
    for name in set(_listed(names)) - known:
        raise UserError(f"scale: the file has none called {name}. {suggest(name, known)}")
    return [
        override
        for name in _listed(names)
        for layer in layers
        for override in _named(layer.get(name), f"scales.{name}").items()
    ]


def read_rows(
    experiment: Path | Tree | None, overrides: Sequence[tuple[str, Any]] = ()
) -> list[RowConfig]:
    """Precedence rises from the file to its scale, overrides, the variant and the sweep."""
    if isinstance(experiment, Path):
        trees, folder = _extended(experiment, set()), experiment.parent
    else:
        trees, folder = [experiment or {}], Path()
        if "extends" in trees[0]:
            raise UserError("extends works only in a file. Give that file, and overrides.")
    trees = [tree for index, tree in enumerate(trees) if tree not in trees[:index]]
    base: Tree = {}
    layers: dict[str, Tree] = {"variants": {}, "sweep": {}}
    scale = None
    for tree in trees:
        base = merge(base, {key: value for key, value in tree.items() if key not in LAYER_KEYS})
        layers = {name: layer | _named(tree.get(name), name) for name, layer in layers.items()}
        scale = tree.get("scale", scale)
    typed, declared = dict(overrides), set(_expanded(base.get("vars")))
    settings = [key for key in typed if key != "scale" and key.partition(".")[0] not in layers]
    for key, value in [*_scale_overrides(trees, typed.get("scale", scale)), *overrides]:
        head, _, rest = key.partition(".")
        if head in layers:
            layers[head] = _override_layer(layers[head], head, rest, value)
        elif key != "scale":
            base = merge(base, {key: value})

    rows = []
    variants = layers["variants"] or {"": {}}
    if (count := len(variants) * len(points := _grid(layers["sweep"]))) > MOST_ROWS:
        raise UserError(f"The variants and the sweep make {count} rows; the limit is {MOST_ROWS}.")
    for (variant, changes), point in itertools.product(variants.items(), points):
        if not isinstance(changes, Mapping | None):
            raise UserError(f"variants.{variant} must be a mapping, such as {{model: NAME}}.")
        row = merge(merge(base, changes or {}), point)
        for unused in set(_expanded(row.get("vars"))) - declared:
            raise UserError(f"vars.{unused} is unknown. {suggest(unused, declared)}")
        name = ", ".join(filter(None, [variant, *(f"{k}={_word(v)}" for k, v in point.items())]))
        lost = [key for key in settings if not _keeps(_at(row, key), _at(base, key))]
        with about(name and f"row {name}"):
            row = _finish(row, folder)
        rows.append(RowConfig(name, row, lost, variant, point))
    if len({row.name for row in rows}) < len(rows):
        raise UserError("Two rows have the same name. Remove the repeated value from the sweep.")
    return rows


def _named(layer: Any, what: str) -> Tree:
    if not isinstance(layer, Mapping | None):
        raise UserError(f"{what} must be a mapping.")
    return {str(key): value for key, value in (layer or {}).items()}


def _override_layer(layer: Tree, name: str, key: str, value: Any) -> Tree:
    if not key:
        return _named(value, name)
    if name == "sweep":
        return layer | {key: value}
    known = (name for name in layer if f"{key}.".startswith(f"{name}."))
    variant = max(known, key=len, default=key.partition(".")[0])
    rest = key[len(variant) + 1 :]
    return layer | {variant: {**(layer.get(variant) or {}), rest: value} if rest else value}


def _grid(sweep: Tree) -> list[Tree]:
    for key, values in sweep.items():
        if not (isinstance(values, list) and values):
            raise UserError(f"sweep.{key} must be a list of values, such as [0.5, 0.8].")
    if (count := math.prod(map(len, sweep.values()))) > MOST_POINTS:
        raise UserError(f"The sweep has {count} points; the limit is {MOST_POINTS}.")
    return [dict(zip(sweep, point, strict=True)) for point in itertools.product(*sweep.values())]


def _word(value: Any) -> str:
    return "null" if value is None else str(value)


def _at(tree: Any, key: str) -> Any:
    for name in key.split("."):
        tree = _expanded(tree)
        tree = ({str(i): v for i, v in enumerate(tree)} if isinstance(tree, list) else tree).get(
            name
        )
    return tree


def _keeps(final: Any, asked: Any) -> bool:
    if isinstance(final, dict) and isinstance(asked, dict | str):
        return all(_keeps(final.get(key), value) for key, value in _expanded(asked).items())
    return bool(final == asked)


def _finish(row: Tree, folder: Path) -> Tree:
    """Fills in ${references}, and anchors the file's relative paths to the file."""
    row = filled_in(row, folder)
    extra = _at(row, "train.extra")
    for key in [*PATH_KEYS, *(f"train.extra.{name}" for name in _expanded(extra))]:
        if _names_a_place(value := _at(row, key)):
            row = merge(row, {key: str((folder / as_path(str(value))).absolute())})
    return row
