"""The contract of each interface, as checks that any test runner can call."""

import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from sys_core import matching
from sys_core.api.models import Named, kinds_for
from sys_core.api.values import as_config
from sys_core.building import Builder
from sys_core.commands.choosing import split
from sys_core.data import FaceSet
from sys_core.errors import cause_of
from sys_core.interfaces import Trainable
from sys_core.project import SAMPLES
from sys_core.resolve import resolve
from sys_core.spec import Spec
from sys_core.testing import encoders, generators, metrics, trackers, trainables
from sys_core.testing.clauses import SMALL, Clauses

__all__ = ["check"]

CONTRACTS: dict[str, Callable[..., Clauses]] = {
    "generator": generators.clauses,
    "style_transfer": generators.clauses,
    "style_encoder": encoders.style_clauses,
    "identity_encoder": encoders.identity_clauses,
    "tracker": trackers.clauses,
    "metric": metrics.clauses,
}


def check(
    component: Named, *, kind: str | None = None, faces: FaceSet | None = None, trains: bool = True
) -> list[str]:
    """Gives the clauses that were kept, or raises an AssertionError that names each broken one.

    `component` is a name, a class, or a mapping with a `type` and options. One that can be trained
    is tried on `faces`, by default the samples, unless `trains` is off; it needs no weights.
    """
    __tracebackhide__ = True
    node = split(as_config(component), (), "model")[1]
    spec = resolve(kinds_for(node, kind), node, "component", Path.cwd())
    faces = faces or FaceSet.scan(SAMPLES / "train", SMALL if spec.task == "stylize" else 256)
    kept, broken = [], []
    with torch.random.fork_rng(devices=[]):
        for name, clause in _clauses(spec, faces, trains):
            try:
                clause()
                kept.append(name)
            except AssertionError as error:
                broken.append(f"{name}: {error}")
            except Exception as error:
                last = traceback.extract_tb(error.__traceback__)[-1]
                broken.append(f"{name}: {cause_of(error)} ({last.filename}, line {last.lineno})")
    if broken:
        raise AssertionError("\n- ".join([f"{spec.name} breaks its contract.", *broken]))
    return kept


def _clauses(spec: Spec, faces: FaceSet, trains: bool) -> Iterator[tuple[str, Callable[[], None]]]:
    build = Builder()
    if spec.kind in CONTRACTS:
        part = build(loaded := _with_any_weights(spec))
        if isinstance(part, Trainable) and not loaded.checkpoint:
            part.prepare(faces, torch.Generator().manual_seed(0))
            part.eval().requires_grad_(False)
        yield from CONTRACTS[spec.kind](part).items()
    if spec.trainable and trains:
        yield from trainables.clauses(build.fresh(_around_weights(spec)), faces).items()


def _with_any_weights(spec: Spec) -> Spec:
    """Its own if it has them, and otherwise those that its constructor gives it."""
    try:
        return matching.with_weights(spec)
    except matching.Untrained:
        return _around_weights(spec).for_inference()


def _around_weights(spec: Spec) -> Spec:
    return spec.but(parts={slot: p and _with_any_weights(p) for slot, p in spec.parts.items()})
