"""From a command's `--with` and `key=value` words to its model, its tracker and its machine."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from sys_core import checkpoint, device, matching
from sys_core.building import Builder
from sys_core.config import merge
from sys_core.errors import UserError
from sys_core.experiment.plan import check_model, check_tracker
from sys_core.faces.regions import STANDARD_SIZE
from sys_core.interfaces import FaceTracker
from sys_core.settings import Machine
from sys_core.spec import Spec

Overrides = Sequence[tuple[str, Any]]


@dataclass
class Tools:
    machine: Machine
    tracker_spec: Spec

    def __post_init__(self) -> None:
        self.runtime = device.choose(self.machine.device, self.machine.precision)
        self.build = Builder(self.runtime.device)
        device.reuse_freed_memory()

    @cached_property
    def tracker(self) -> FaceTracker:
        tracker: FaceTracker = self.build(self.tracker_spec)
        return tracker


def choose_tracker(name: str | None, overrides: Overrides) -> Tools:
    """For commands that have no other model."""
    machine, node = _split(name, overrides, "tracker")
    return Tools(machine, _tracker(node))


def choose_model(task: str, model: str | None, overrides: Overrides) -> tuple[Spec, Tools]:
    """Options may be given bare, or as `model.option` like an experiment's."""
    tracker: Any = None
    own = []
    for key, value in overrides:
        head, dot, rest = key.removeprefix("model.").partition(".")
        if head == "tracker":
            tracker = merge(tracker, {rest: value} if dot else value)
        else:
            own.append((key, value))
    machine, node = _split(model, own, "model")
    spec = check_model(node, task, Path.cwd())
    if tracker and "tracker" in spec.parts:
        spec = check_model(merge(node, {"tracker": tracker}), task, Path.cwd())
    try:
        spec = _ready(spec)
    except matching.Untrained as error:
        raise UserError(
            f"{error} Train it with `sys-run train data.root=FOLDER model=NAME "
            "model.OPTION=VALUE`, then give the folder that it prints to --with."
        ) from error
    machine = machine.model_copy(update={"precision": spec.precision(machine.precision)})
    return spec, Tools(machine, spec.parts.get("tracker") or _tracker(tracker))


def crop_size(spec: Spec) -> int:
    """The size of the standard crops that a model was trained on."""
    return checkpoint.read(spec.checkpoint).history[-1].size if spec.checkpoint else STANDARD_SIZE


def _split(name: str | None, overrides: Overrides, prefix: str) -> tuple[Machine, Any]:
    is_path = name and (Path(name).name != name or (Path(name) / checkpoint.MAIN).is_file())
    node: Any = {"weights": name} if is_path or str(name).endswith(".safetensors") else name
    machine = {}
    for key, value in overrides:
        if key in Machine.model_fields:
            machine[key] = value
        else:
            node = merge(node, value if key == prefix else {key.removeprefix(f"{prefix}."): value})
    return Machine.parse(machine), node


def _tracker(node: Any) -> Spec:
    return _ready(check_tracker(node, Path.cwd()))


def _ready(spec: Spec) -> Spec:
    spec = matching.with_weights(spec)
    for part in spec.walk():
        for weights in part.needs:
            weights.path()
    return spec
