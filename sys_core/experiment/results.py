"""What results.json holds."""

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sys_core import checkpoint
from sys_core.experiment import intervals
from sys_core.experiment.row import NO_MODEL, Row
from sys_core.sources import core_digest
from sys_core.spec import Spec

FORMAT = 1


@dataclass(frozen=True)
class Outcome:
    row: Row
    file_name: str
    done: dict[str, Any] | None = None
    error: str | None = None

    @classmethod
    def of(cls, row: Row, file_name: str, runs: Sequence[dict[str, Any]]) -> Outcome:
        """The first seed's model and pictures, with the figures of all seeds."""
        metrics = {
            name: intervals.over_seeds([run["metrics"][name] for run in runs])
            for name in runs[0]["metrics"]
        }
        return cls(row, file_name, runs[0] | {"metrics": metrics})


def results(outcomes: Sequence[Outcome], title: str, skipped: Mapping[str, str]) -> dict[str, Any]:
    provenance = {
        "experiment": title,
        "versions": {name: version(name) for name in ("sys-run", "torch")},
        "code": core_digest(),
        "python": platform.python_version(),
        "machine": f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores",
    }
    rows = list(map(_row, outcomes))
    _compare(rows)
    return {"format": FORMAT, "provenance": provenance, "rows": _tidy(rows), "skipped": skipped}


def _compare(rows: Sequence[dict[str, Any]]) -> None:
    """Gives each figure its `difference` from the first row's, and says which is clearly `best`.

    Times get neither: their intervals know nothing of what else the machine was doing.
    """
    for name in {name for row in rows for name in row["metrics"]} - {"seconds"}:
        measured = [row for row in rows if name in row["metrics"]]
        # The likeliest winner first, so that any other row is ruled out by one comparison.
        rivals = sorted(
            (row for row in measured if not row["is_floor"]),
            key=lambda row: intervals.badness(row["metrics"][name]),
        )
        for row in measured:
            ours, others = row["metrics"][name], [x for x in rivals if x is not row]
            ours["difference"] = _difference(row, rows[0], name)
            ours["best"] = bool(others and not row["is_floor"]) and all(
                x and intervals.is_real(x) and (x["value"] < 0) == ours["lower_is_better"]
                for x in (_difference(row, other, name) for other in others)
            )


def _difference(row: dict[str, Any], other: dict[str, Any], name: str) -> intervals.Result | None:
    """None unless `other` is another row, measured on the same pairs by the same network."""
    ours, theirs = row["metrics"][name], other["metrics"].get(name)
    if other is row or not theirs or other["data"]["digest"] != row["data"]["digest"]:
        return None
    return intervals.difference(ours, theirs) if theirs["network"] == ours["network"] else None


def _tidy(rows: Sequence[dict[str, Any]]) -> Sequence[dict[str, Any]]:
    """Without the replicates."""
    for result in (result for row in rows for result in row["metrics"].values()):
        for own in (result, *result.get("by_source", {}).values()):
            del own["runs"]
    return rows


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
        "sweep": row.point,
        "is_floor": row.is_floor,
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
        "model": None if model == NO_MODEL else checkpoint.Signature.of(model).model_dump(),
        "training": _training(row, model, done["checks"]),
        **{key: done[key] for key in ("device", "precision", "pictures", "metrics")},
    }


def _own_judges(row: Row) -> list[str]:
    """The metrics that score identity with a network that the model itself is built on."""
    own = [checkpoint.Signature.of(part) for part in row.model.walk()]

    def is_own(judge: checkpoint.Signature) -> bool:
        # A copy that was tuned for another purpose still starts from the judge's weights.
        return judge in own or any(judge.files and judge.files == part.files for part in own)

    return [
        name
        for name, metric in row.metrics.items()
        for part in metric.walk()
        if part.kind == "identity_encoder" and is_own(checkpoint.Signature.of(part))
    ]


def _training(row: Row, model: Spec, checks: Sequence[dict[str, Any]]) -> dict[str, Any] | None:
    """For how many steps this experiment trained the model, and from what."""
    if not model.checkpoint:
        return None
    planned = row.model
    start = planned.job.start if planned.job else planned.checkpoint
    origin = "shipped" if start == planned.shipped else start and start.parent.name
    if not planned.job:
        return {"steps": 0, "from": origin, "reused": 1.0}
    stage = checkpoint.read(model.checkpoint).history[-1]
    origin = origin if stage.reused else "scratch"
    return {
        "steps": stage.schedule.steps,
        "from": origin,
        "reused": stage.reused,
        "seeds": row.settings.training_seeds,
        "checks": [
            {
                "steps": check["steps"],
                "metrics": {
                    name: {key: result[key] for key in intervals.NOTHING}
                    for name, result in check["metrics"].items()
                },
            }
            for check in checks
        ],
    }
