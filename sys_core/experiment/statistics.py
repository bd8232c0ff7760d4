"""A metric's value and its jackknife replicates, from its rows.

Pairs are not independent: they share sources, references and real sets. So the jackknife is
grouped: it leaves out sources (in all domains at once) and then each domain's own pictures. A
bootstrap would not do, as repeated rows bias KID and FID.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

import torch
from torch import Tensor

from sys_core.experiment.intervals import Estimate, Result, figures

GROUPS = SPLITS = 10
Reduce = Callable[[Tensor, Tensor | None], float]


@dataclass(frozen=True)
class Sample:
    """One domain's rows, and the picture behind each; a reference may be None."""

    rows: Tensor
    sources: Sequence[Hashable]
    references: Sequence[Hashable]
    real: Tensor | None = None
    real_names: Sequence[Hashable] = ()

    @property
    def measured(self) -> Tensor:
        return self.rows.reshape(len(self.rows), -1).isfinite().all(1)

    @property
    def size(self) -> int:
        """That of its smaller side."""
        count = int(self.measured.sum())
        return count if self.real is None else min(count, len(self.real))


def summarize(samples: Mapping[str, Sample], reduce: Reduce, minimum: int = 1) -> Result:
    """Each domain's value and 95% interval, and the mean over those that are large enough."""
    sources = _groups([source for sample in samples.values() for source in sample.sources])
    estimates = {
        name: _estimate(x, reduce, sources) for name, x in samples.items() if x.size >= minimum
    }
    runs = [{name: x for name, x in estimates.items() if math.isfinite(x["value"])}]
    result = figures(runs, samples)
    for name, sample in samples.items():
        count = int(sample.measured.sum())
        result["domains"][name] |= {"measured": count, "unmeasured": len(sample.rows) - count}
    for key in ("measured", "unmeasured"):
        result[key] = sum(own[key] for own in result["domains"].values())
    return result | {"runs": runs}


def _estimate(sample: Sample, reduce: Reduce, sources: Mapping[Hashable, int]) -> Estimate:
    measured = sample.measured
    value = reduce(sample.rows[measured], sample.real)
    targets = _groups([x for x in (*sample.references, *sample.real_names) if x is not None])

    def kept(names: Sequence[Hashable], groups: Mapping[Hashable, int], out: int) -> Tensor:
        return torch.tensor([groups.get(name) != out for name in names], dtype=torch.bool)

    def again(keep: Tensor, real: Tensor | None) -> float:
        rows = sample.rows[measured & keep]
        result = reduce(rows, real) if len(rows) else math.nan
        return result if math.isfinite(result) else value

    used = {sources[name] for name, ok in zip(sample.sources, measured, strict=True) if ok}
    return {
        "value": value,
        "without_sources": [
            again(kept(sample.sources, sources, out), sample.real)
            for out in range(min(GROUPS, len(sources)))
        ],
        "without_targets": [
            again(
                kept(sample.references, targets, out),
                None if sample.real is None else sample.real[kept(sample.real_names, targets, out)],
            )
            for out in range(min(GROUPS, len(targets)))
        ],
        "source_groups": len(used),
    }


def _groups(names: Sequence[Hashable]) -> dict[Hashable, int]:
    return {name: index % GROUPS for index, name in enumerate(dict.fromkeys(names))}


def real_floor(
    samples: Sequence[Sample], reduce: Reduce, as_rows: Callable[[Tensor], Tensor]
) -> Result | None:
    """What real pictures score against other real ones, and the outputs at the very same sizes.

    A real set cannot be compared with itself, so up to half of it stands in for the outputs.
    """
    real, outputs, sizes = [], [], []
    for sample in samples:
        assert sample.real is not None
        rows = sample.rows[sample.measured]
        if (count := min(len(rows), len(sample.real) // 2)) < 2:
            continue
        sizes.append((count, len(sample.real) - count))
        for seed in range(SPLITS):
            rng = torch.Generator().manual_seed(seed)
            order = torch.randperm(len(sample.real), generator=rng)
            rest = sample.real[order[count:]]
            real.append(reduce(as_rows(sample.real[order[:count]]), rest))
            outputs.append(reduce(rows[torch.randperm(len(rows), generator=rng)[:count]], rest))
    if not sizes or not math.isfinite(fmean(real + outputs)):
        return None
    return {"real": fmean(real), "outputs": fmean(outputs), "sizes": sorted(set(sizes))}
