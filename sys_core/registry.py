"""The components that installed packages offer through the `sys_run` entry point."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from importlib.metadata import EntryPoint, entry_points
from typing import Any, NamedTuple

import pluggy

from sys_core.errors import UserError, cause_of, suggest
from sys_core.hashing import digest

GROUP, DISTRIBUTION = "sys_run", "sys-run"
KINDS = (
    "generator", "style_transfer", "style_encoder", "identity_encoder", "tracker", "metric", "base",
)  # fmt: skip
hookimpl = pluggy.HookimplMarker(GROUP)


@dataclass(frozen=True)
class Component:
    """A plugin as it can be known without importing it."""

    kind: str
    name: str
    target: str
    """`module:Class`."""
    summary: str = ""
    weights: str = ""
    terms: str = ""
    shipped: str | None = None
    """A checkpoint that comes with the plugin. If it is another plugin's, training starts there."""
    slots: Mapping[str, Any] = field(default_factory=dict)
    """The component in each slot, unless a config names another."""
    presets: Mapping[str, Mapping[str, Mapping[str, Any]]] = field(default_factory=dict)
    """Other defaults for options and slots, which hold while an option has a certain value."""
    default_for: Sequence[str] = ()
    """The tasks that use it when a config names no model, or no metrics.

    `faces` marks the usual tracker, `augment` the usual augmenter, `score` that command's metrics,
    and `TASK floor` a row that every table of that task gets.
    """
    extra: str | None = None
    """The optional dependencies that it needs."""
    facts: str | None = None
    """A file that `sys_core.inspecting.facts_file` made, which spares `list` the import."""
    origin: str = ""
    """The package that offers it. The core fills this in."""


class _Hooks:
    @pluggy.HookspecMarker(GROUP)
    def sys_components(self) -> list[Component]:
        """The components that a package offers."""
        raise NotImplementedError


class Broken(NamedTuple):
    """An entry point that could not say what it offers."""

    name: str
    target: str
    origin: str
    cause: str


def _offer(entry: EntryPoint) -> list[Component]:
    # A manager each, since pluggy stops at the first hook that raises.
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(_Hooks)
    manager.register(entry.load())
    offered = [component for offer in manager.hook.sys_components() for component in offer]
    if not (offered and all(isinstance(component, Component) for component in offered)):
        raise TypeError("it needs a sys_components, marked @hookimpl, that returns Components")
    for component in (c for c in offered if c.kind not in KINDS):
        raise ValueError(f"{component.kind} is no kind. {suggest(component.kind, KINDS)}")
    return offered


@functools.cache
def _installed() -> tuple[list[Component], list[Broken]]:
    found, failed = list[Component](), list[Broken]()
    for entry in entry_points(group=GROUP):
        origin = entry.dist.name if entry.dist else entry.module
        try:
            found += [replace(component, origin=origin) for component in _offer(entry)]
        except (Exception, SystemExit) as error:
            failed.append(Broken(entry.name, entry.value, origin, cause_of(error)))
    # Our own come first, so that installing a package changes no default model.
    return sorted(found, key=lambda c: (c.origin != DISTRIBUTION, c.origin)), failed


def components() -> list[Component]:
    return _installed()[0]


def broken() -> list[Broken]:
    return _installed()[1]


@functools.cache
def installed_digest() -> str:
    return digest(list(map(asdict, components())))


def namesakes(kind: str, name: str) -> list[Component]:
    return [c for c in components() if (c.kind, c.name) == (kind, name)]


def find(kinds: Sequence[str], name: str) -> Component:
    """The component of this name in the first of `kinds` that has one; or NAME@PACKAGE's."""
    if ":" in name:
        return Component(kinds[0], name, name)
    bare, _, origin = name.partition("@")
    for kind in kinds:
        found = [c for c in namesakes(kind, bare) if origin in ("", c.origin)]
        if len(found) > 1:
            raise UserError(clash(found))
        if found:
            return found[0]
    valid = {f"{c.name}@{c.origin}" if origin else c.name for c in components() if c.kind in kinds}
    failures = "".join(f" {x.origin} failed to load: {x.cause}." for x in broken())
    what = "plugin" if len(kinds) == len(KINDS) else " or ".join(kinds)
    raise UserError(f"There is no {what} called {name}. {suggest(name, valid)}{failures}")


def clash(found: Sequence[Component]) -> str:
    return (
        f"{' and '.join(c.origin for c in found)} both have a {found[0].kind} called "
        f"{found[0].name}. Choose {' or '.join(f'{c.name}@{c.origin}' for c in found)}."
    )


def unambiguous(component: Component, name: str) -> str:
    """A `name` that a component's registration gives: that of its own package, in a clash."""
    own = [c for c in components() if (c.name, c.origin) == (name, component.origin)]
    clashes = any(len(namesakes(c.kind, name)) > 1 for c in own)
    return f"{name}@{component.origin}" if clashes else name


def defaults(kinds: Sequence[str], task: str) -> list[str]:
    chosen = (c for c in components() if c.kind in kinds and task in c.default_for)
    return [unambiguous(c, c.name) for c in chosen]
