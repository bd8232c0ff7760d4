"""Decides, for each trainable part of a Spec, which weights it has or how it will train."""

from collections.abc import Collection
from pathlib import Path

from sys_core import checkpoint
from sys_core.data import NO_FACES
from sys_core.errors import UserError, suggest
from sys_core.options import Role
from sys_core.registry import components
from sys_core.settings import Schedule, Train
from sys_core.spec import Job, Spec


class Untrained(UserError):
    """No weights match a component's options."""


def with_weights(spec: Spec) -> Spec:
    """For inference: each trainable part gets the weights it names, or else its shipped ones."""
    parts = {
        slot: with_weights(part)
        if part and (spec.roles[slot] != Role.TRAINING or slot in spec.given)
        else None
        for slot, part in spec.parts.items()
    }
    spec = spec.but(parts=parts)
    if spec.checkpoint:
        if difference := checkpoint.read(spec.checkpoint).component.difference(spec):
            raise UserError(f"{spec.checkpoint} was trained with other components: {difference}.")
    elif spec.trainable:
        if not spec.shipped or checkpoint.read(spec.shipped).component.type != spec.name:
            raise Untrained(f"{spec.name} has no shipped weights.")
        if difference := checkpoint.read(spec.shipped).component.difference(spec):
            raise Untrained(f"The shipped weights of {spec.name} do not match: {difference}.")
        spec = spec.but(checkpoint=spec.shipped)
    return spec.for_inference()


def trains(spec: Spec, train: Train | None) -> bool:
    """A `train` section trains whatever can learn; without one, only what lacks weights trains."""
    if train and spec.trainable and not spec.checkpoint:
        return True
    try:
        with_weights(spec)
    except Untrained:
        return True
    return False


def with_jobs(spec: Spec, train: Train, domains: Collection[str]) -> Spec:
    """Gives the model a job, and each of its parts that has no fitting weights."""
    start = None
    if train.init not in ("shipped", "scratch"):
        start = checkpoint.locate(train.init, Path.cwd())
        if (held := checkpoint.read(start).component.type) != spec.name:
            raise UserError(f"train.init holds {held}, which cannot start {spec.name}.")
    # A part may be named here though only other rows use it, so any plugin's name will do.
    names = {part.name for part in spec.walk()} | {component.name for component in components()}
    for name in train.parts.keys() - names:
        raise UserError(f"train.parts.{name} is unknown. {suggest(name, names)}")

    def starting_point(part: Spec) -> Path | None:
        if start and part is spec:
            return start
        for path in sorted(start.parent.glob("*.safetensors")) if start else ():
            if checkpoint.read(path).component.type == part.name:
                return path
        return None if train.init == "scratch" else part.shipped

    def plan(part: Spec) -> Spec:
        # Only encoders learn the data's domains; a teacher or an augmenter is used as it is.
        if part.checkpoint or (part is not spec and not part.kind.endswith("_encoder")):
            return with_weights(part)
        origin = starting_point(part)
        if origin and not checkpoint.read(origin).component.builds_on_the_files_of(part):
            origin = None  # what it learnt on another backbone would only mislead
        planned = part.but(parts={slot: p and plan(p) for slot, p in part.parts.items()})
        if not part.trainable:
            return planned
        if part is spec:
            schedule = Schedule(**{key: getattr(train, key) for key in Schedule.model_fields})
            return planned.but(job=Job(schedule=schedule, start=origin))
        if origin and part.name not in train.parts:
            record = checkpoint.read(origin)
            if record.domains >= set(domains) - {NO_FACES} and not record.component.difference(
                planned
            ):
                return planned.but(checkpoint=origin).for_inference()
        same_budget = Schedule(steps=train.steps, minutes=train.minutes)
        return planned.but(job=Job(schedule=train.parts.get(part.name, same_budget), start=origin))

    return plan(spec)
