"""YAML as people type it: names stay as they were typed, and a mistake names its line."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from sys_core.errors import UserError

MOST_BYTES, MOST_VALUES, MOST_DEPTH = 1_000_000, 10_000, 50
"""Values are counted with every alias written out."""
LONGEST_NUMBER = 500
EXPONENT = re.compile(r"[-+]?(\d[\d_]*\.?[\d_]*|\.\d[\d_]*)[eE][-+]?\d+")
NOT_TEXT = re.compile(r"~|null|Null|NULL|<<|")
DATE = re.compile(r"\d{4}-\d\d?-\d\d?([Tt ].*)?")
STRING, FLOAT = "tag:yaml.org,2002:str", "tag:yaml.org,2002:float"
Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class _Collection:
    keys: dict[str, int] | None
    """With their lines; None for a list."""
    anchor: str | None
    values_before: int
    key: str | None = None
    """The one whose value comes next."""
    path: list[str] = field(default_factory=list)


def read_yaml(text: bytes | str, is_name: Callable[[list[str]], bool]) -> Any:
    """Keys are text, and so is a value if `is_name` says so of the keys that lead to it."""
    if len(text) > MOST_BYTES:
        raise UserError(f"It is longer than the limit of {MOST_BYTES:,} bytes.")
    try:
        return yaml.load(yaml.emit(_as_typed(yaml.parse(text, Loader), is_name)), Loader)
    except yaml.reader.ReaderError as error:
        raise UserError(f"It is not UTF-8 text, at byte {error.position}.") from error
    except yaml.constructor.ConstructorError as error:  # its line is not one of the user's
        raise UserError(f"It is not valid YAML: {error.problem}.") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        lines = (text.encode() if isinstance(text, str) else text).splitlines()
        hint = " Indent with spaces, not tabs." * any(b"\t" in x for x in lines[line : line + 1])
        raise UserError(
            f"It is not valid YAML at line {line + 1}: {error.problem}.{hint}"
        ) from error
    except ValueError as error:
        raise UserError(f"It is not valid YAML: {error}.") from error


def _as_typed(events: Iterable[Any], is_name: Callable[[list[str]], bool]) -> Iterator[Any]:
    opened, sizes, values = [_Collection(None, None, 0)], dict[str | None, int](), 0
    for event in events:
        if isinstance(event, yaml.CollectionEndEvent):
            closed = opened.pop()
            sizes[closed.anchor] = values - closed.values_before
        elif isinstance(event, yaml.NodeEvent):
            is_alias, path = isinstance(event, yaml.AliasEvent), _next_place(opened[-1], event)
            if is_alias and event.anchor not in sizes:
                line = _line(event)
                raise UserError(
                    f"*{event.anchor}, at line {line}, names nothing that ends before it."
                )
            values += sizes[event.anchor] if is_alias else 1
            if isinstance(event, yaml.CollectionStartEvent):
                keys: Any = {} if isinstance(event, yaml.MappingStartEvent) else None
                opened.append(_Collection(keys, event.anchor, values - 1, path=path or []))
            elif isinstance(event, yaml.ScalarEvent):
                sizes[event.anchor] = 1
                _retag(event, path, is_name)
            if values > MOST_VALUES or len(opened) > MOST_DEPTH:
                raise UserError(
                    f"It passes the limit of {MOST_VALUES:,} values, or of {MOST_DEPTH} levels."
                )
        yield event


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _next_place(holder: _Collection, event: Any) -> list[str] | None:
    """The keys that lead to this node, or None if it is a key itself."""
    if holder.keys is None:
        return holder.path
    if (key := holder.key) is not None:
        holder.key = None
        return [*holder.path, key]
    holder.key, line = str(getattr(event, "value", id(event))), _line(event)
    if holder.key in holder.keys and holder.key != "<<":
        where = ".".join([*holder.path, holder.key])
        raise UserError(
            f"{where} is a duplicate key, at lines {holder.keys[holder.key]} and {line}."
        )
    holder.keys[holder.key] = line
    return None


def _retag(event: Any, path: list[str] | None, is_name: Callable[[list[str]], bool]) -> None:
    if event.tag or event.style:
        return
    if path is None:
        is_text = event.value != "<<"
    else:
        is_text = not NOT_TEXT.fullmatch(event.value) and is_name(path)
    # No number is that long, and reading one in base 60 takes quadratic time.
    if is_text or len(event.value) > LONGEST_NUMBER or DATE.fullmatch(event.value):
        event.tag, event.implicit = STRING, (False, False)
    elif EXPONENT.fullmatch(event.value):  # YAML 1.1 wants 1.0e-4
        event.tag, event.implicit = FLOAT, (False, False)
    elif not event.value:
        event.value = "null"
