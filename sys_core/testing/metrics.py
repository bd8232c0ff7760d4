"""The contract of `Metric` and `DistributionMetric`."""

import functools
import math

import torch
from torch import Tensor

from sys_core.interfaces import DistributionMetric, Metric
from sys_core.testing import clauses as common
from sys_core.testing.clauses import ODD, Clauses, is_close, require, require_shape


def _triple(size: int | tuple[int, int]) -> list[Tensor]:
    sources, references = common.sources(size), common.references(size)
    return [sources.lerp(references, 0.2), sources, references]


def clauses(metric: Metric) -> Clauses:
    @torch.no_grad()
    def gives_rows(size: int | tuple[int, int]) -> None:
        rows = metric.measure(*_triple(size))
        require_shape(rows, 2, *[None] * (getattr(rows, "ndim", 1) > 1))
        require(rows.is_floating_point(), f"it gave {rows.dtype}, not floats")
        require(not rows.isinf().any(), "it gave an infinite value; give NaN or a limit")

    @torch.no_grad()
    def reduces() -> None:
        rows, real = metric.measure(*_triple(256)).double(), None
        require(not rows.isnan().any(), "it could not measure two plain portraits")
        if isinstance(metric, DistributionMetric):
            real = metric.features(common.references()).double()
        copies = max(1, math.ceil(metric.minimum / 2))
        many = [x if x is None else torch.cat([x] * copies) for x in (rows, real)]
        value = metric.reduce(*many)  # type: ignore[arg-type]
        require(isinstance(value, float) and math.isfinite(value), f"`reduce` gave {value!r}")

    @torch.no_grad()
    def reads_only_what_it_takes() -> None:
        output, source, reference = triple = _triple(256)
        other = metric.measure(
            output,
            source if metric.takes_source else 1 - source,
            reference if metric.takes_reference else 1 - reference,
        )
        require(is_close(other, metric.measure(*triple), 0), "it reads one that it does not take")

    return {
        "shape and range": functools.partial(gives_rows, 256),
        **common.of_function(metric.measure, _triple(256)),
        "odd sizes": functools.partial(gives_rows, ODD),
        "reduce": reduces,
        "takes_source and takes_reference": reads_only_what_it_takes,
    }
