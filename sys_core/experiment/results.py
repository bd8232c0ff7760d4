"""What results.json holds."""

import os
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sys_core import checkpoint
from sys_core.experiment.plan import Row
from sys_core.sources import core_digest
from sys_core.spec import Spec

FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    row: Row
    file_name: str
    done: dict[str, Any] | None = None
    error: str | None = None


def results(outcomes: Sequence[Outcome], title: str) -> dict[str, Any]:
    provenance = {
        "experiment": title,
        "versions": {name: version(name) for name in ("sys-run", "torch")},
        "code": core_digest(),
        "python": platform.python_version(),
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }
    return {"format": FORMAT, "provenance": provenance, "rows": list(map(_row, outcomes))}


def pair_lists(outcomes: Sequence[Outcome]) -> dict[str, Any]:
    """What pairs.json holds: the measured pairs, under the digest that results.json gives a row."""
    lists = {
        protocol.digest(): [
            {
                "source": Path(*pair.source.parts[-2:]).as_posix(),
                "reference": Path(*pair.reference.parts[-2:]).as_posix(),
                "domain": pair.domain,
                "picture": f"{pair.id}.png",
            }
            for pair in protocol.pairs
        ]
        for outcome in outcomes
        if (protocol := outcome.row.protocol)
    }
    return {"format": FORMAT, "pairs": lists}


def _row(outcome: Outcome) -> dict[str, Any]:
    row, done = outcome.row, outcome.done
    assert row.protocol
    described = {
        "variant": row.name,
        "status": "ok" if done else "failed",
        "settings": row.settings.model_dump(exclude={"vars"}),
        "discarded_overrides": row.discarded,
        "yields": row.yields,
        "own_judges": _own_judges(row),
        "data": {
            "digest": row.protocol.digest(),
            "sources": len({pair.source for pair in row.protocol.pairs}),
            "pairs": len(row.protocol.pairs),
            "real": {domain: len(paths) for domain, paths in row.protocol.real.domains.items()},
        },
    }
    if not done:
        return described | {"error": outcome.error, "metrics": {}}
    model = Spec(**done["model"])
    return described | {
        "model": checkpoint.Signature.of(model).model_dump(),
        "training": _training(row.model, model),
        **{key: done[key] for key in ("device", "precision", "pictures", "metrics")},
    }


def _own_judges(row: Row) -> list[str]:
    """The metrics that score identity with a network that the model itself is built on."""
    own = [checkpoint.Signature.of(part) for part in row.model.walk()]
    return [
        name
        for name, metric in row.metrics.items()
        for part in metric.walk()
        if part.kind == "identity_encoder" and checkpoint.Signature.of(part) in own
    ]


def _training(planned: Spec, model: Spec) -> dict[str, Any] | None:
    """For how many steps this experiment trained the model, and from what."""
    if not model.checkpoint:
        return None
    start = planned.job.start if planned.job else planned.checkpoint
    origin = "shipped" if start == planned.shipped else start and start.parent.name
    if not planned.job:
        return {"steps": 0, "from": origin, "reused": 1.0}
    stage = checkpoint.read(model.checkpoint).history[-1]
    origin = origin if stage.reused else "scratch"
    return {"steps": stage.schedule.steps, "from": origin, "reused": stage.reused}
