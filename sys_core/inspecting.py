"""What only importing a plugin can tell, as JSON. `list` runs this in a process of its own."""

import dataclasses
import inspect
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic_core import to_jsonable_python

from sys_core import matching, registry
from sys_core.errors import UserError, cause_of
from sys_core.registry import Component
from sys_core.resolve import Option, imported, options_of, resolve
from sys_core.spec import Spec

Json = dict[str, Any]


def facts_file(components: Iterable[Component]) -> str:
    """The text of a `Component.facts`."""
    lines = (f'"{c.kind}/{c.name}": {json.dumps(_facts(c)[0])}' for c in components)
    return "{\n" + ",\n".join(lines) + "\n}\n"


def _facts(component: Component) -> tuple[Json, dict[str, str]]:
    """With the digests of the files that they came from."""
    cls = imported(component, [component.kind], Path.cwd())
    options = [_option(name, option, component) for name, option in options_of(cls).items()]
    facts = {"task": getattr(cls, "task", None), "options": options}
    if required := [option["name"] for option in options if "default" not in option]:
        return facts | {"required": required}, {}

    def resolved(**changes: Any) -> Spec:
        node = {"type": f"{component.name}@{component.origin}", **changes}
        return resolve([component.kind], node, component.name, Path.cwd())

    spec = resolved()
    for option in options:  # a preset may hold by default
        part = spec.parts.get(option["name"])
        option["default"] = spec.options.get(option["name"], part and part.name)
    code = {str(file): known for part in spec.walk() for file, known in part.code.items()}
    presets = {
        f"{key}={value}": _wants(resolved(**{key: value}))
        for key, values in component.presets.items()
        for value in values
    }
    return facts | _wants(spec) | {"presets": presets}, code


def _wants(spec: Spec) -> Json:
    """What inference needs beyond the package, wherever it is installed."""
    parts = list(spec.for_inference().walk())
    needs = {w: None for part in parts for w in part.needs if not Path(w.file).is_absolute()}
    registered = {(c.kind, c.target): c for c in registry.components()}
    owners = (registered.get((part.kind, part.target)) for part in parts)
    untrained = False
    try:
        matching.with_weights(spec)
    except UserError as error:
        untrained = isinstance(error, matching.Untrained) and spec.kind != "base"
    return {
        "needs": list(map(dataclasses.asdict, needs)),
        "extras": sorted({(c.extra, c.origin) for c in owners if c and c.extra}),
        "untrained": untrained,
    }


def _option(name: str, option: Option, component: Component) -> Json:
    described: Json = {"name": name, "role": option.role.value}
    if option.kinds:
        optional = type(None) in option.types
        described["type"] = " or ".join([*option.kinds, *["null"] * optional])
        if optional or name in component.slots:
            described["default"] = component.slots.get(name)
    else:
        described["type"] = _in_words(option.annotation)
        if option.default is not inspect.Parameter.empty:
            described["default"] = to_jsonable_python(option.default, serialize_unknown=True)
    return described


def _in_words(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _in_words(inner[0])
    if origin is Literal:
        return " or ".join(map(str, inner))
    if origin in (list, tuple):
        return f"list of {_in_words(inner[0])}" if inner else "list"
    if origin is Union:
        return " or ".join(map(_in_words, inner))
    return "null" if annotation is type(None) else getattr(annotation, "__name__", str(annotation))


def report(origin: str, file: str) -> None:
    """A line as each is known, since a plugin may take the process down."""
    with Path(file).open("w", encoding="utf-8", buffering=1) as lines:
        for component in (c for c in registry.components() if c.origin == origin):
            try:
                facts, code = _facts(component)
            except Exception as error:
                failure = str(error) if isinstance(error, UserError) else cause_of(error)
                facts, code = {"failure": failure}, {}
            print(json.dumps([f"{component.kind}/{component.name}", facts, code]), file=lines)
