"""Measures a row's stored pictures. Metrics always run in full precision."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sys_core.building import Builder
from sys_core.clips import unstyled
from sys_core.experiment.generating import Gallery, Outputs, batches
from sys_core.experiment.intervals import Result
from sys_core.experiment.protocol import Pair, Protocol
from sys_core.experiment.statistics import Sample, real_floor, summarize
from sys_core.experiment.subjects import SELF
from sys_core.hashing import digest, file_digest
from sys_core.interfaces import DistributionMetric, Metric
from sys_core.media import read_batch
from sys_core.spec import Spec
from sys_core.storage import cached_step

WORST = 3


def measure_all(
    specs: Mapping[str, Spec], outputs: Outputs, protocol: Protocol, build: Builder, title: str
) -> dict[str, Result]:
    """Self and cross pairs answer different questions, so each gets columns of its own."""
    if not protocol.by_subject:
        return {
            name: measure(spec, outputs, protocol, build, title) for name, spec in specs.items()
        }
    results = {}
    for kind in protocol.real.domains:
        for name, spec in specs.items():
            if kind == SELF or "takes_truth" not in spec.traits:
                result = measure(spec, outputs, protocol.only(kind), build, title)
                results[name if kind == SELF else f"{name}_{kind}"] = result | {"pairs": kind}
    return results


def measure(spec: Spec, outputs: Outputs, protocol: Protocol, build: Builder, title: str) -> Result:
    def compute() -> Result:
        metric: Metric = build(spec)
        rows, real = _read(metric, outputs, protocol, f"{title}: {spec.name}")
        return _summary(metric, rows, real, protocol) | {
            "title": metric.title or spec.name,
            "network": metric.label,
            "lower_is_better": metric.lower_is_better,
            "minimum": metric.minimum,
            "meaning": metric.meaning,
            "worst": _worst(metric, rows, outputs, protocol.pairs),
        }

    result: Result = cached_step(
        "metrics", digest(spec.key(), outputs.key, protocol.digest()), compute
    )
    return result


@torch.no_grad()
def _read(
    metric: Metric, outputs: Outputs, protocol: Protocol, title: str
) -> tuple[Tensor, dict[str, Tensor]]:
    """A row a pair, NaN where there is no output; and the features of each real set."""
    step = outputs.runtime.batch_size(outputs.size) if outputs.size else 1

    def compared(pair: Pair) -> Path:
        if not (metric.takes_truth and protocol.by_subject):
            return pair.source
        return unstyled(pair.reference) if metric.takes_unstyled else pair.reference

    def load(paths: Iterable[Any]) -> Tensor:
        return read_batch(paths, outputs.size).to(outputs.runtime.device)

    places = [index for index, pair in enumerate(protocol.pairs) if outputs.find(pair)]
    found = torch.cat(
        [
            metric.measure(
                load(map(outputs.find, batch)),
                load(map(compared, batch)),
                load(pair.reference for pair in batch),
            )
            for batch in batches([protocol.pairs[index] for index in places], step, title)
        ]
    )
    rows = torch.full((len(protocol.pairs), *found.shape[1:]), torch.nan, dtype=torch.float64)
    rows[places] = found.cpu().double()
    real = {}
    if isinstance(metric, DistributionMetric):
        for domain, paths in protocol.real.domains.items():
            features = [metric.features(load(batch)) for batch in batches(paths, step, title)]
            real[domain] = torch.cat(features).cpu().double()
    return rows, real


def _summary(
    metric: Metric, rows: Tensor, real: Mapping[str, Tensor], protocol: Protocol
) -> Result:
    def samples(source: str | None = None) -> dict[str, Sample]:
        places: dict[str, list[int]] = {}
        for index, pair in enumerate(protocol.pairs):
            if source in (None, pair.source_domain):
                places.setdefault(pair.domain, []).append(index)
        return {
            domain: _sample(rows[own], [protocol.pairs[i] for i in own], protocol, real.get(domain))
            for domain, own in places.items()
        }

    result = summarize(everything := samples(), metric.reduce, metric.minimum)
    if isinstance(metric, DistributionMetric):
        counted = [everything[name] for name in result["runs"][0]]
        result["floor"] = real_floor(counted, metric.reduce, metric.as_rows)
    if names := dict.fromkeys(pair.source_domain for pair in protocol.pairs if pair.source_domain):
        result["by_source"] = {
            name: summarize(samples(name), metric.reduce, metric.minimum) for name in names
        }
    return result


def _sample(rows: Tensor, pairs: Sequence[Pair], protocol: Protocol, real: Tensor | None) -> Sample:
    return Sample(
        rows,
        [pair.subject or file_digest(pair.source) for pair in pairs],
        [None if x.reference == x.source else file_digest(x.reference) for x in pairs],
        real,
        () if real is None else list(map(file_digest, protocol.real.domains[pairs[0].domain])),
    )


def _worst(metric: Metric, rows: Tensor, outputs: Outputs, pairs: Sequence[Pair]) -> list[Result]:
    """Each from another source. An output that could not be measured counts as the worst."""
    if rows.ndim > 1:
        return []
    badness = (rows if metric.lower_is_better else -rows).nan_to_num(torch.inf)
    worst: dict[Path, Result] = {}
    for index in badness.argsort(descending=True, stable=True).tolist():
        if len(worst) < WORST and outputs.find(pair := pairs[index]):
            value = float(rows[index]) if rows[index].isfinite() else None
            worst.setdefault(pair.source, {"pair": pair.id, "value": value})
    return list(worst.values())


def timing(gallery: Gallery, pairs: Sequence[Pair]) -> Result:
    """One sample for all domains, since a source's encoding serves every one of them."""
    seconds = torch.tensor([gallery.seconds(pair) for pair in pairs], dtype=torch.float64)
    sample = Sample(seconds, [pair.source for pair in pairs], [None] * len(pairs))
    return summarize({"all": sample}, lambda rows, _: float(rows.mean())) | {
        "domains": {},
        "title": "Seconds",
        "network": gallery.runtime.device,
        "lower_is_better": True,
        "minimum": 1,
        "meaning": "Time for a picture, with each source and reference encoded once for all pairs.",
    }
