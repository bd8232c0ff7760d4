"""Measures a row's stored pictures. Metrics always run in full precision."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sys_core.building import Builder
from sys_core.clips import unstyled
from sys_core.experiment.generating import Gallery, batches
from sys_core.experiment.protocol import Pair, Protocol
from sys_core.experiment.statistics import Sample, summarize
from sys_core.experiment.subjects import SELF
from sys_core.hashing import digest, file_digest
from sys_core.interfaces import DistributionMetric, Metric
from sys_core.media import read_batch
from sys_core.spec import Spec
from sys_core.storage import cached_step


def measure_all(
    specs: Mapping[str, Spec], gallery: Gallery, protocol: Protocol, build: Builder, title: str
) -> dict[str, Any]:
    """Self and cross pairs answer different questions, so each gets columns of its own."""
    if not protocol.by_subject:
        return {
            name: measure(spec, gallery, protocol, build, title) for name, spec in specs.items()
        }
    results = {}
    for kind in protocol.real.domains:
        for name, spec in specs.items():
            if kind == SELF or "takes_truth" not in spec.traits:
                result = measure(spec, gallery, protocol.only(kind), build, title)
                results[name if kind == SELF else f"{name}_{kind}"] = result | {"pairs": kind}
    return results


def measure(
    spec: Spec, gallery: Gallery, protocol: Protocol, build: Builder, title: str
) -> dict[str, Any]:
    @torch.no_grad()
    def compute() -> dict[str, Any]:
        metric: Metric = build(spec)
        step, label = gallery.runtime.batch_size, f"{title}: {spec.name}"

        def compared(pair: Pair) -> Path:
            if not (metric.takes_truth and protocol.by_subject):
                return pair.source
            return unstyled(pair.reference) if metric.takes_unstyled else pair.reference

        def load(paths: Sequence[Any]) -> Tensor:
            return read_batch(paths, gallery.size).to(build.device)

        rows = [
            metric.measure(
                load([gallery.path(pair) for pair in batch]),
                load([compared(pair) for pair in batch]),
                load([pair.reference for pair in batch]),
            )
            for batch in batches(protocol.pairs, step, label)
        ]
        real = {}
        if isinstance(metric, DistributionMetric):
            for domain, paths in protocol.real.domains.items():
                features = [metric.features(load(batch)) for batch in batches(paths, step, label)]
                real[domain] = torch.cat(features).cpu().double()
        samples = _by_domain(torch.cat(rows).cpu().double(), protocol, real)
        return summarize(samples, metric.reduce, metric.minimum) | {
            "title": metric.title or spec.name,
            "network": metric.label,
            "lower_is_better": metric.lower_is_better,
            "minimum": metric.minimum,
            "meaning": metric.meaning,
        }

    result: dict[str, Any] = cached_step(
        "metrics", digest(spec.key(), gallery.key, protocol.digest()), compute
    )
    return result


def _by_domain(rows: Tensor, protocol: Protocol, real: Mapping[str, Tensor]) -> dict[str, Sample]:
    places: dict[str, list[int]] = {}
    for index, pair in enumerate(protocol.pairs):
        places.setdefault(pair.domain, []).append(index)
    return {
        domain: Sample(
            rows[indices],
            [protocol.pairs[i].subject or file_digest(protocol.pairs[i].source) for i in indices],
            [file_digest(protocol.pairs[index].reference) for index in indices],
            real.get(domain),
            list(map(file_digest, protocol.real.domains[domain])) if real else (),
        )
        for domain, indices in places.items()
    }


def timing(gallery: Gallery, pairs: Sequence[Pair]) -> dict[str, Any]:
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
