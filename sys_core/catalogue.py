"""The installed plugins, and whether each is ready. Imports none of them, and no torch."""

import functools
import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sys_core import registry
from sys_core.children import command_for
from sys_core.extras import has_extra, install_extra
from sys_core.hashing import digest, unchanged
from sys_core.registry import Component
from sys_core.storage import cached_step
from sys_core.weights import Weights

Json = dict[str, Any]
READY = "ready"


@dataclass(frozen=True)
class Plugin:
    kind: str
    name: str
    target: str
    origin: str
    """The package that offers it."""
    version: str
    ready: bool
    """Whether its defaults run with nothing more from the user; a download may still be due."""
    status: str
    """`ready`, or what is lacking."""
    summary: str = ""
    weights: str = ""
    terms: str = ""
    task: str | None = None
    options: list[Json] = field(default_factory=list)
    """Each with its `name`, `type`, `role` and, unless it is required, `default`."""
    presets: dict[str, str] = field(default_factory=dict)
    """The status under each `option=value` that brings other defaults."""
    default_for: list[str] = field(default_factory=list)


def plugins() -> list[Plugin]:
    """Every installed plugin, by kind and name. A package that failed to load has kind `broken`."""
    origins = {c.origin for c in registry.components()} | {x.origin for x in registry.broken()}
    versions = {origin: version(origin) for origin in origins}
    inspected, read = functools.cache(_inspected), functools.cache(_read)
    found = []
    for c in sorted(registry.components(), key=lambda c: (c.kind, c.name)):
        key = f"{c.kind}/{c.name}"
        facts = (c.facts and read(c.facts).get(key)) or inspected(c.origin)[key]
        ready, status = _status(c, facts)
        presets = {name: _status(c, own)[1] for name, own in facts.get("presets", {}).items()}
        found.append(
            Plugin(
                c.kind, c.name, c.target, c.origin, versions[c.origin], ready, status,
                c.summary, c.weights, c.terms, facts.get("task"), facts.get("options", []), presets,
                list(c.default_for),
            )
        )  # fmt: skip
    return found + [
        Plugin("broken", name, target, origin, versions[origin], False, f"failed to load: {cause}")
        for name, target, origin, cause in registry.broken()
    ]


def _read(file: str) -> Json:
    return dict(json.loads(Path(file).read_bytes()))


def _status(component: Component, facts: Mapping[str, Any]) -> tuple[bool, str]:
    if failure := facts.get("failure"):
        return False, failure
    if len(namesakes := registry.namesakes(component.kind, component.name)) > 1:
        return False, registry.clash(namesakes)
    if required := facts.get("required"):
        return False, f"needs a value for {', '.join(required)}"
    for extra, origin in facts["extras"]:
        if not has_extra(extra, origin):
            return False, f"needs the {extra} extra. {install_extra(extra, origin)}"
    absent = [weights for need in facts["needs"] if not (weights := Weights(**need)).find()]
    for weights in (weights for weights in absent if not weights.repository):
        return False, f"needs {weights.file}, from {weights.source or 'its publisher'}"
    if facts["untrained"]:
        return False, "needs training, which an experiment or `sys-run train` does"
    downloads = ", ".join(dict.fromkeys(str(weights.repository) for weights in absent))
    return True, f"{READY}, once it has downloaded {downloads}" if absent else READY


def _inspected(origin: str) -> Json:
    """The facts of a package's plugins, found again only when code or packages have changed."""

    def compute() -> Any:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "facts")).touch()
            command = command_for("sys_core.inspecting:report", origin, file)
            child = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
            lines = [json.loads(line) for line in file.read_bytes().splitlines()]
        lost = {"failure": f"importing {origin} ended Python, with status {child.returncode}"}
        own = (f"{c.kind}/{c.name}" for c in registry.components() if c.origin == origin)
        return {key: [lost, {}] for key in own} | {key: rest for key, *rest in lines}

    def fresh(stored: Any) -> bool:
        codes = [code for _, code in stored.values()]
        files = [(Path(file), known) for code in codes for file, known in code.items()]
        return all(codes) and unchanged(files)

    sites = [Path(place) for place in sys.path if place.endswith("-packages")]
    stamps = [[str(site), site.stat().st_mtime_ns] for site in sites if site.is_dir()]
    key = digest(origin, registry.installed_digest(), stamps)
    return {name: facts for name, (facts, _) in cached_step("facts", key, compute, fresh).items()}
