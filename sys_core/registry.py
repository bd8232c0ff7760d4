"""The components that installed packages offer through the `sys_run` entry point."""

import functools
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from typing import Any

import pluggy

from sys_core.errors import UserError, suggest

GROUP = "sys_run"
hookimpl = pluggy.HookimplMarker(GROUP)
log = logging.getLogger(__name__)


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


class _Hooks:
    @pluggy.HookspecMarker(GROUP)
    def sys_components(self) -> list[Component]:
        """The components that a package offers."""
        raise NotImplementedError


@functools.cache
def components() -> list[Component]:
    manager = pluggy.PluginManager(GROUP)
    manager.add_hookspecs(_Hooks)
    for entry in entry_points(group=GROUP):
        try:
            manager.register(entry.load(), entry.value)
        except Exception as error:
            log.warning("The plugin %s failed to load: %r", entry.value, error)
    return [component for offer in manager.hook.sys_components() for component in offer]


def find(kinds: Sequence[str], name: str) -> Component:
    """The component of this name in the first of `kinds` that has one."""
    if ":" in name:
        return Component(kinds[0], name, name)
    for kind in kinds:
        found = [c for c in components() if (c.kind, c.name) == (kind, name)]
        if len(found) > 1:
            targets = " and ".join(component.target for component in found)
            raise UserError(f"{targets} are both called {name}. Name one as module:Class.")
        if found:
            return found[0]
    valid = {component.name for component in components() if component.kind in kinds}
    raise UserError(f"There is no {' or '.join(kinds)} called {name}. {suggest(name, valid)}")


def defaults(kinds: Sequence[str], task: str) -> list[str]:
    return [c.name for c in components() if c.kind in kinds and task in c.default_for]
