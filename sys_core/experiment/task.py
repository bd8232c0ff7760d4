"""One seed of one row, as work that this process, another or a Slurm job can do."""

import json
import logging
import pickle
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sys_core.errors import UserError, cause_of
from sys_core.experiment.augmented import augmented
from sys_core.experiment.exchange import with_outputs
from sys_core.experiment.row import Row
from sys_core.storage import is_full_disk, write_text

if TYPE_CHECKING:
    from sys_core.experiment.worker import Worker

Json = dict[str, Any]
log = logging.getLogger(__name__)


class Failed(Exception):
    """Another process failed, and has logged why."""


def with_pictures(row: Row) -> Row:
    return with_outputs(augmented(row))


def report_failure(row: Row, error: Exception) -> str:
    if is_full_disk(error):  # no other row would fare better, and earlier results must stay
        raise error
    expected = isinstance(error, UserError | FloatingPointError | Failed)
    message = str(error) if expected else cause_of(error)
    log.error("%s: failed: %s", row.name, message, exc_info=not expected)
    return message


@dataclass(frozen=True)
class Task:
    row: Row
    name: str
    """That of the row's files."""
    models: Path | None = None
    """If given, it only trains, and leaves its model there."""

    @property
    def label(self) -> str:
        return f"{self.name}-seed-{self.row.training_seed}" if self.row.repeat else self.name

    def perform(self, worker: Worker) -> Json:
        """Its row must have its pictures."""
        if not self.models:
            return worker.run(self.row)
        worker.export(worker.train(self.row)[0], self.row.model_folder(self.models / self.name))
        return {}

    def __call__(self) -> Json:
        """All of it, in a process of its own: `done`, or `error`."""
        from sys_core.experiment.worker import Worker

        logging.getLogger("sys_core").addHandler(logging.StreamHandler())
        logging.getLogger("sys_core").setLevel(logging.INFO)
        try:
            worker = Worker([self.row])
            return {"done": replace(self, row=with_pictures(self.row)).perform(worker)}
        except Exception as error:
            return {"error": report_failure(self.row, error)}

    def checkpoint(self) -> Any:
        """submitit requeues what this gives. The same task goes on from what it saved."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self)


def serve(answer: str) -> None:
    """The task comes from the parent process, and the answer goes to the file that it names."""
    write_text(Path(answer), json.dumps(pickle.load(sys.stdin.buffer)()))
