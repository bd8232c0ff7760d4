"""From a command's `--with` and `key=value` words to its model, its tracker and its machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from cachetools import LRUCache

from sys_core import checkpoint, device, matching
from sys_core.building import Builder, as_generator
from sys_core.config import merge
from sys_core.errors import UserError
from sys_core.experiment.plan import check_model, check_tracker
from sys_core.faces.regions import STANDARD_SIZE
from sys_core.interfaces import FaceTracker, Generator, Part
from sys_core.settings import Machine
from sys_core.spec import Spec

Overrides = Sequence[tuple[str, Any]]


LOADED_BYTES, LOADED_COUNT = 8 << 30, 32
"""Limits on the components that stay loaded; the longest unused goes first."""


@cache
def _loaded(device: str) -> LRUCache[str, Part]:
    def size(part: Part) -> int:
        own = sum(parameter.nbytes for parameter in part.parameters())
        return min(max(own, LOADED_BYTES // LOADED_COUNT), LOADED_BYTES)

    return LRUCache(LOADED_BYTES, size)


def forget_models() -> None:
    _loaded.cache_clear()


@dataclass
class Tools:
    machine: Machine
    tracker_spec: Spec

    def __post_init__(self) -> None:
        self.runtime = device.choose(self.machine.device, self.machine.precision)
        self.build = Builder(self.runtime.device, _loaded(self.runtime.device))
        device.reuse_freed_memory()

    @cached_property
    def tracker(self) -> FaceTracker:
        tracker: FaceTracker = self.build(self.tracker_spec)
        return tracker


@dataclass
class Choice:
    spec: Spec
    tools: Tools
    built: Part | None = None
    """The model itself, if the caller has it."""

    @cached_property
    def generator(self) -> Generator:
        model: Any = self.built or self.tools.build(self.spec, self.tools.runtime.precision)
        return as_generator(model)

    @property
    def size(self) -> int:
        """That of the standard crops that the model was made for."""
        path = self.spec.checkpoint
        trained = checkpoint.read(path).history[-1].size if path else STANDARD_SIZE
        return self.generator.size or trained


def choose_tracker(name: str | None, overrides: Overrides) -> Tools:
    """For commands that have no other model."""
    machine, node = split(name, overrides, "tracker")
    return Tools(machine, _tracker(node))


def tracker_apart(overrides: Overrides) -> tuple[Any, Overrides]:
    tracker: Any = None
    own = []
    for key, value in overrides:
        head, dot, rest = key.removeprefix("model.").partition(".")
        if head == "tracker":
            tracker = merge(tracker, {rest: value} if dot else value)
        else:
            own.append((key, value))
    return tracker, own


def choose_model(task: str, model: Any, overrides: Overrides) -> Choice:
    """Options may be given bare, or as `model.option` like an experiment's."""
    tracker, own = tracker_apart(overrides)
    machine, node = split(model, own, "model")
    spec = check_model(node, task, Path.cwd())
    if tracker and "tracker" in spec.parts:
        spec = check_model(merge(node, {"tracker": tracker}), task, Path.cwd())
    return with_tools(ready(spec), machine, tracker)


def with_tools(spec: Spec, machine: Machine, tracker: Any, built: Part | None = None) -> Choice:
    machine = machine.model_copy(update={"precision": spec.precision(machine.precision)})
    return Choice(spec, Tools(machine, spec.parts.get("tracker") or _tracker(tracker)), built)


def split(node: Any, overrides: Overrides, prefix: str) -> tuple[Machine, Any]:
    """`node` may also be the name of a trained model's folder, file or repository."""
    if isinstance(node, str) and (
        Path(node).name != node
        or (Path(node) / checkpoint.MAIN).is_file()
        or node.endswith(".safetensors")
    ):
        node = {"weights": node}
    machine = {}
    for key, value in overrides:
        if key in Machine.model_fields:
            machine[key] = value
        else:
            node = merge(node, value if key == prefix else {key.removeprefix(f"{prefix}."): value})
    return Machine.parse(machine), node


def _tracker(node: Any) -> Spec:
    return ready(check_tracker(node, Path.cwd()))


def ready(spec: Spec) -> Spec:
    """With its weights, all of them on this machine."""
    try:
        spec = matching.with_weights(spec)
    except matching.Untrained as error:
        raise UserError(
            f"{error} Train it with `sys-run train data.root=FOLDER model=NAME "
            "model.OPTION=VALUE`, then give the folder that it prints to --with."
        ) from error
    for part in spec.walk():
        for weights in part.needs:
            weights.path()
    return spec
