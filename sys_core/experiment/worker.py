"""The part of a run that needs torch: one row, from training to figures."""

import math
from pathlib import Path
from typing import Any

from sys_core import checkpoint, device
from sys_core.building import Builder
from sys_core.errors import UserError
from sys_core.experiment.generating import Gallery, Given, Outputs
from sys_core.experiment.intervals import badness
from sys_core.experiment.measuring import measure_all, timing
from sys_core.experiment.protocol import Protocol
from sys_core.experiment.row import Row
from sys_core.interfaces import DiffusionBase
from sys_core.spec import Spec

Json = dict[str, Any]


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

    def train(self, row: Row) -> tuple[Spec, list[Json]]:
        """The model, and what `train.best` measured on the way."""
        best, job = row.settings.train and row.settings.train.best, row.model.job
        if not (row.validation and best and job):
            return self._trained(row, row.model), []
        models, checks = list[Spec](), list[Json]()
        for steps in [*range(best.every, job.schedule.steps, best.every), job.schedule.steps]:
            schedule = job.schedule.model_copy(update={"steps": steps})
            shorter = row.model.but(job=job.model_copy(update={"schedule": schedule}))
            models.append(model := self._trained(row, shorter))
            assert model.checkpoint
            done = checkpoint.read(model.checkpoint).history[-1].schedule.steps
            checks.append(self._measured(row, model, row.validation) | {"steps": done})
            if done < steps:  # its minutes are up
                break
        scores = [badness(check["metrics"].get(best.by)) for check in checks]
        if min(scores) == math.inf:
            raise UserError(
                f"{best.by} has no value on the validation pictures. Raise train.best.holdout, "
                "or choose another train.best.by."
            )
        return models[scores.index(min(scores))], checks

    def _trained(self, row: Row, model: Spec) -> Spec:
        if not row.training:
            return model
        from sys_core.training.jobs import train  # accelerate takes seconds to import

        runtime = self.runtimes[row.name]
        logs = row.logs and row.model_folder(row.logs)
        return train(
            model, row.training, row.training_seed, runtime, row.name, logs
        ).for_inference()

    def export(self, model: Spec, folder: Path) -> None:
        checkpoint.export(model, folder / checkpoint.MAIN)
        if model.kind == DiffusionBase.kind:
            Builder()(model).publish(folder)

    def run(self, row: Row) -> Json:
        assert row.protocol
        model, checks = self.train(row)
        runtime = self.runtimes[row.name]
        return self._measured(row, model, row.protocol) | {
            "model": model.model_dump(mode="json"),
            "model_key": model.key(),
            "checks": checks,
            "device": runtime.device,
            "precision": runtime.precision,
        }

    def _measured(self, row: Row, model: Spec, protocol: Protocol) -> Json:
        runtime, timed = self.runtimes[row.name], {}
        outputs: Outputs
        if row.outputs:
            outputs = Given(row.outputs, protocol.faces.size if row.cropped else None, runtime)
        else:
            outputs = Gallery(model, row.settings.data.size, row.settings.seed, runtime)
            outputs.make(protocol.everything, row.name)
            timed["seconds"] = timing(outputs, protocol.pairs)
        metrics = measure_all(row.metrics, outputs, protocol, self.judges[runtime.device], row.name)
        shown = {case["pair"] for result in metrics.values() for case in result["worst"]}
        shown |= {pair.id for line in protocol.matrix for pair in line}
        found = {pair.id: path for pair in protocol.everything if (path := outputs.find(pair))}
        return {
            "metrics": metrics | timed,
            "shown": {name: str(path) for name, path in found.items() if name in shown},
            "pictures": str(next(iter(found.values())).parent),
        }
