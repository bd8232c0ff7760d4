"""The part of a run that needs torch: one row, from training to figures."""

from pathlib import Path
from typing import Any

from sys_core import checkpoint, device
from sys_core.building import Builder
from sys_core.experiment.generating import Gallery
from sys_core.experiment.measuring import measure_all, timing
from sys_core.experiment.plan import Row
from sys_core.interfaces import DiffusionBase
from sys_core.spec import Spec


class Worker:
    def __init__(self, rows: list[Row]) -> None:
        device.reuse_freed_memory()
        self.runtimes = {
            row.name: device.choose(
                row.settings.device, row.model.precision(row.settings.precision)
            )
            for row in rows
        }
        # Metrics' networks, and what they made of sources and real sets, serve every row.
        self.judges = {
            runtime.device: Builder(runtime.device) for runtime in self.runtimes.values()
        }

    def train(self, row: Row) -> Spec:
        if not row.training:
            return row.model
        from sys_core.training.jobs import train  # accelerate takes seconds to import

        runtime = self.runtimes[row.name]
        return train(row.model, row.training, row.settings.seed, runtime, row.name).for_inference()

    def export(self, model: Spec, folder: Path) -> None:
        checkpoint.export(model, folder / checkpoint.MAIN)
        if model.kind == DiffusionBase.kind:
            Builder()(model).publish(folder)

    def run(self, row: Row) -> dict[str, Any]:
        assert row.protocol
        runtime, protocol = self.runtimes[row.name], row.protocol
        model = self.train(row)
        gallery = Gallery(model, row.settings.data.size, row.settings.seed, runtime)
        gallery.make([*protocol.pairs, *(p for line in protocol.matrix for p in line)], row.name)
        metrics = measure_all(row.metrics, gallery, protocol, self.judges[runtime.device], row.name)
        return {
            "model": model.model_dump(mode="json"),
            "model_key": model.key(),
            "metrics": metrics | {"seconds": timing(gallery, protocol.pairs)},
            "matrix": [[str(gallery.path(pair)) for pair in line] for line in protocol.matrix],
            "pictures": str(gallery.path(protocol.pairs[0]).parent),
            "device": runtime.device,
            "precision": runtime.precision,
        }
