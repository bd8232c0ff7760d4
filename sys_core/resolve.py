"""From a config's `name` or `{type: name, option: value}` to a checked Spec. No model loads."""

import dataclasses
import inspect
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeAliasType, Union, get_args, get_origin, get_type_hints

import torch
from pydantic import TypeAdapter, ValidationError

from sys_core import checkpoint, interfaces, registry
from sys_core.errors import UserError, about, cause_of, suggest
from sys_core.extras import install_extra
from sys_core.hashing import file_digest
from sys_core.loading import load_class, token_of
from sys_core.options import Folder, Needs, Role
from sys_core.paths import as_path
from sys_core.sources import files_behind
from sys_core.spec import Spec

INTERFACES = {
    interface.kind: interface
    for interface in (
        interfaces.Generator,
        interfaces.StyleTransfer,
        interfaces.IdentityEncoder,
        interfaces.StyleEncoder,
        interfaces.FaceTracker,
        interfaces.Metric,
        interfaces.DiffusionBase,
    )
}


@dataclasses.dataclass(frozen=True)
class Option:
    annotation: Any
    default: Any

    def _split(self) -> tuple[Any, tuple[Any, ...]]:
        if get_origin(self.annotation) is Annotated:
            return self.annotation.__origin__, self.annotation.__metadata__
        return self.annotation, ()

    @property
    def role(self) -> Role:
        return next((m for m in self._split()[1] if isinstance(m, Role)), Role.ARCHITECTURE)

    @property
    def abilities(self) -> list[str]:
        return [mark.ability for mark in self._split()[1] if isinstance(mark, Needs)]

    def anchored(self, value: Any, folder: Path) -> Any:
        """The whole path, if the value names a folder beside the config or in the working one."""
        marks = [m for t in (self.annotation, *self.types) for m in getattr(t, "__metadata__", ())]
        for mark in (m for m in marks if isinstance(m, Folder) and isinstance(value, str)):
            for place in (folder, Path.cwd()):
                if ((path := place / as_path(value)) / mark.holds).is_file():
                    return os.path.normpath(path.absolute())
        return value

    @property
    def types(self) -> tuple[Any, ...]:
        return (self._split()[0], *get_args(self._split()[0]))

    @property
    def kinds(self) -> list[str]:
        """The kinds of component that fit, if this is a slot."""
        return [kind for kind, interface in INTERFACES.items() if interface in self.types]

    def parse(self, value: Any) -> Any:
        return TypeAdapter(self.annotation).validate_python(value)

    def plain(self, value: Any) -> Any:
        """The checked value as JSON, so that 1 and 1.0 make the same key."""
        return TypeAdapter(self.annotation).dump_python(self.parse(value), mode="json")


def options_of(cls: type) -> dict[str, Option]:
    return {name: x for name, x in _keywords(cls).items() if torch.dtype not in x.types}


def dtype_keywords(cls: type) -> list[str]:
    """A keyword typed as a `torch.dtype` is no option: the Builder fills it."""
    return [name for name, x in _keywords(cls).items() if torch.dtype in x.types]


def _spelled_out(hint: Any) -> Any:
    """Without the aliases of `type` statements, which would hide a slot or a role."""
    if isinstance(hint, TypeAliasType):
        return _spelled_out(hint.__value__)
    origin: Any = get_origin(hint)
    return origin[*map(_spelled_out, get_args(hint))] if origin in (Annotated, Union) else hint


def _keywords(cls: type) -> dict[str, Option]:
    constructor = inspect.getattr_static(cls, "__init__")
    hints = get_type_hints(constructor, include_extras=True)
    return {
        name: Option(_spelled_out(hints.get(name, Any)), parameter.default)
        for name, parameter in list(inspect.signature(constructor).parameters.items())[1:]
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }


def resolve(kinds: Sequence[str], node: Any, where: str, folder: Path, default: Any = None) -> Spec:
    """`where` is the node's key, for errors; file names are tried relative to `folder` first."""
    given = _as_mapping(node, where)
    with about(where):
        path = checkpoint.locate(given.pop("weights"), folder) if given.get("weights") else None
        given.pop("weights", None)
        record = checkpoint.read(path) if path else None
        if "type" not in given:
            inherited = {"type": record.component.type} if record else _as_mapping(default, where)
            given = inherited | given
        if not isinstance(name := given.pop("type", None), str):
            raise UserError("Give the component's name as its type.")
        component = registry.find(kinds, name)
        cls, name = imported(component, kinds, folder), component.name

    known = options_of(cls)
    for key in given.keys() - known.keys():
        valid = [*known, "type", *(["weights"] if issubclass(cls, interfaces.Trainable) else [])]
        raise UserError(f"{where}.{key} is not an option of {name}. {suggest(key, valid)}")
    if record and record.component.type != name:
        raise UserError(f"{where}: {path} holds {record.component.type}, not {name}.")
    recorded = record.component.config(path) if record and path else {}
    defaults = {key: option.default for key, option in known.items() if not option.kinds}
    defaults |= {
        slot: registry.unambiguous(component, part) if isinstance(part, str) else part
        for slot, part in component.slots.items()
    }
    for key, presets in component.presets.items():
        defaults |= presets.get(str((defaults | recorded | given)[key]), {})
    options: dict[str, Any] = {}
    parts: dict[str, Spec | None] = {}
    for key, option in known.items():
        if not option.kinds:
            value = option.anchored((defaults | recorded | given)[key], folder)
            options[key] = _checked(option, value, f"{where}.{key}")
        elif record and option.role == Role.TRAINING and key not in given:
            parts[key] = None
        else:
            usual = recorded.get(key, defaults.get(key))
            part = given.get(key, usual)
            if isinstance(usual, dict) and part == usual.get("type") and record:
                part = usual
            parts[key] = _slot(option, part, f"{where}.{key}", folder, usual)

    with about(where):
        for weights in cls.requires(options | parts):
            if not weights.repository and (beside := folder / weights.file).is_file():
                options = {k: str(beside) if v == weights.file else v for k, v in options.items()}
        spec = Spec(
            kind=next(kind for kind in kinds if issubclass(cls, INTERFACES[kind])),
            name=name,
            target=component.target,
            folder=folder,
            options=options,
            parts=parts,
            roles={key: option.role for key, option in known.items()},
            given=sorted(given),
            traits=[t for t in dir(cls) if t.startswith(("gives_", "takes_")) and getattr(cls, t)],
            needs=cls.requires(options | parts),
            code={file: file_digest(file) for file in _code(cls)},
            token=token_of(cls),
            task=getattr(cls, "task", None),
            trainable=issubclass(cls, interfaces.Trainable),
            shipped=Path(component.shipped) if component.shipped else None,
            checkpoint=path,
        )
    return spec


def _code(cls: type) -> list[Path]:
    modules = [base.__module__ for base in cls.__mro__ if issubclass(base, interfaces.Part)]
    return [file for m in modules if not m.startswith("sys_core.") for file in files_behind(m)]


def _as_mapping(node: Any, where: str) -> dict[str, Any]:
    if node is None or isinstance(node, Mapping):
        return dict(node or {})
    if not isinstance(node, str):
        raise UserError(f"{where} must be a component's name, or a mapping with a type.")
    return {"type": node}


def imported(component: registry.Component, kinds: Sequence[str], folder: Path) -> Any:
    try:
        cls = load_class(component.target, folder)
    except (Exception, SystemExit) as error:
        remedy = f" {install_extra(component.extra, component.origin)}" if component.extra else ""
        message = f"{component.name} cannot be imported: {cause_of(error)}.{remedy}"
        raise UserError(message) from error
    wanted = tuple(INTERFACES[kind] for kind in kinds)
    if not (isinstance(cls, type) and issubclass(cls, wanted)):
        names = " or ".join(interface.__name__ for interface in wanted)
        raise UserError(f"{component.target} must be a subclass of {names}.")
    return cls


def _checked(option: Option, value: Any, where: str) -> Any:
    if value is inspect.Parameter.empty:
        raise UserError(f"{where} is required.")
    try:
        return option.plain(value)
    except ValidationError as error:
        raise UserError(f"{where} is {value!r}. {error.errors()[0]['msg']}.") from error


def _slot(option: Option, node: Any, where: str, folder: Path, default: Any) -> Spec | None:
    if node is None:
        if type(None) not in option.types:
            raise UserError(f"{where} cannot be left out. Name a {' or '.join(option.kinds)}.")
        return None
    part = resolve(option.kinds, node, where, folder, default)
    for ability in option.abilities:
        if f"gives_{ability}" not in part.traits:
            raise UserError(
                f"{where} needs a component that gives {ability}; {part.name} does not."
            )
    return part
