"""95% intervals from jackknife replicates: of a figure, of a mean over seeds, and of a difference.

Rows on the same pairs leave out the same groups, so their replicates can be subtracted one by one,
and what the pictures do to both rows cancels. Nothing here needs torch.
"""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean, variance
from typing import Any, TypedDict

from scipy.special import stdtrit

Result = dict[str, Any]
"""A metric of one row. Its `runs` hold each domain's Estimate, once for each training seed."""

NOTHING = dict.fromkeys(("value", "low", "high"))


class Estimate(TypedDict):
    value: float
    without_sources: list[float]
    without_targets: list[float]
    source_groups: int


Run = Mapping[str, Estimate]


def figures(runs: Sequence[Run], domains: Collection[str]) -> Result:
    """The mean over the domains that every run could measure, and each domain's own figure."""
    return _interval([runs], domains) | {
        "domains": {name: _interval([runs], [name]) for name in domains}
    }


def over_seeds(results: Sequence[Result]) -> Result:
    first, runs = results[0], [run for result in results for run in result["runs"]]
    if len(results) == 1:
        return first
    merged: Result = first | figures(runs, first["runs"][0]) | {"runs": runs}
    merged["seeds"] = [result["value"] for result in results]
    counts = ("measured", "unmeasured")
    merged |= {key: sum(result[key] for result in results) for key in counts}
    merged["domains"] = {
        name: merged["domains"].get(name, NOTHING)
        | {key: sum(result["domains"][name][key] for result in results) for key in counts}
        for name in first["domains"]
    }
    if "by_source" in first:
        merged["by_source"] = {
            name: over_seeds([result["by_source"][name] for result in results])
            for name in first["by_source"]
        }
    if floors := [result["floor"] for result in results if result.get("floor")]:
        merged["floor"] = floors[0] | {"outputs": fmean(floor["outputs"] for floor in floors)}
    return merged


def difference(ours: Result, theirs: Result) -> Result:
    """Ours less theirs. Both must have been measured on the same pairs."""
    return _interval([ours["runs"], theirs["runs"]], ours["runs"][0])


def is_real(change: Result | None) -> bool:
    return bool(change and change["low"] is not None and change["low"] * change["high"] > 0)


def badness(result: Result | None) -> float:
    if not result or result["value"] is None:
        return math.inf
    return float(result["value"] if result["lower_is_better"] else -result["value"])


def _combined(estimates: Sequence[Estimate], join: Callable[[Sequence[float]], float]) -> Estimate:
    def joined(lists: Sequence[list[float]]) -> list[float]:
        return [join(values) for values in zip(*lists, strict=True)]

    return {
        "value": join([x["value"] for x in estimates]),
        "without_sources": joined([x["without_sources"] for x in estimates]),
        "without_targets": joined([x["without_targets"] for x in estimates]),
        "source_groups": min(x["source_groups"] for x in estimates),
    }


def _jackknife_variance(replicates: Sequence[float]) -> float:
    mean = fmean(replicates or [0])
    return (len(replicates) - 1) * fmean([(x - mean) ** 2 for x in replicates] or [0])


def _interval(sides: Sequence[Sequence[Run]], domains: Collection[str]) -> Result:
    """The first side, less the second if there is one."""
    names = [name for name in domains if all(name in run for runs in sides for run in runs)]
    estimates = [
        _combined(
            [_combined([run[name] for run in runs], fmean) for runs in sides],
            lambda values: values[0] - sum(values[1:]),
        )
        for name in names
    ]
    if not estimates:
        return dict(NOTHING)
    value = fmean(x["value"] for x in estimates)
    if (freedom := max(x["source_groups"] for x in estimates) - 1) < 1:
        return NOTHING | {"value": value}
    replicates = zip(*(x["without_sources"] for x in estimates), strict=True)
    pictures = _jackknife_variance([fmean(values) for values in replicates])
    pictures += sum(_jackknife_variance(x["without_targets"]) for x in estimates) / len(names) ** 2
    parts = [(pictures, freedom)]
    for runs in (runs for runs in sides if len(runs) > 1):
        means = [fmean(run[name]["value"] for name in names) for run in runs]
        parts.append((variance(means) / len(runs), len(runs) - 1))
    margin = total = sum(part for part, _ in parts)
    if total:
        # Welch and Satterthwaite's degrees of freedom for a sum of variances.
        effective = 1 / sum((part / total) ** 2 / own for part, own in parts)
        margin = float(stdtrit(effective, 0.975)) * math.sqrt(total)
    return {"value": value, "low": value - margin, "high": value + margin}
