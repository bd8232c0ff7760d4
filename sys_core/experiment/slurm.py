"""An experiment's tasks as Slurm jobs, through submitit."""

import logging
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import submitit
from submitit.core.utils import FailedJobError, UncompletedJobError

from sys_core.errors import UserError, suggest
from sys_core.experiment.crews import Elsewhere
from sys_core.experiment.task import Json, Task

DEFAULTS = {"time": 60, "stderr_to_stdout": True}
MOST_REQUEUES = 1000
"""After a time limit; a pre-empted job is always requeued."""
LONGEST_PAUSE = 30
log = logging.getLogger(__name__)


class SlurmJobs(Elsewhere):
    def __init__(self, tasks: Sequence[Task], logs: Path) -> None:
        super().__init__(tasks, logs)
        self._jobs: dict[str, submitit.Job[Json]] = {}
        self._answers: dict[str, Json] = {}
        if not shutil.which("sbatch"):
            raise UserError("--slurm needs Slurm's sbatch, which is not on this machine's PATH.")
        valid = submitit.SlurmExecutor._valid_parameters()
        for settings in (task.row.settings.slurm for task in tasks):
            for key in settings.keys() - valid:
                raise UserError(f"slurm.{key} is unknown. {suggest(key, valid)}")
            if type(settings.get("time", 1)) is not int:
                raise UserError(f"slurm.time is {settings['time']!r}. Give whole minutes.")
            if any(settings.get(key, 1) != 1 for key in ("nodes", "ntasks_per_node")):
                raise UserError("A row's job is one process. For more, use `accelerate launch`.")

    def __enter__(self) -> Self:
        try:
            for task in self.tasks:
                executor = submitit.SlurmExecutor(self.logs / task.label, MOST_REQUEUES)
                settings = DEFAULTS | {"job_name": task.label} | task.row.settings.slurm
                executor.update_parameters(**settings)
                self._jobs[task.label] = job = executor.submit(task)
                log.info("%s: job %s; its log is %s", task.row.name, job.job_id, job.paths.stdout)
        except FailedJobError as error:
            self.__exit__()
            raise UserError(f"Slurm refused the job of {task.row.name}: {error}") from error
        return self

    def __exit__(self, *_: object) -> None:
        for label, job in self._jobs.items():
            if label not in self._answers and not job.paths.result_pickle.exists():
                job.cancel(check=False)

    def answer(self, task: Task) -> Json:
        if task.label not in self._answers:
            self._answers[task.label] = _awaited(self._jobs[task.label])
        return self._answers[task.label]


def _awaited(job: submitit.Job[Json]) -> Json:
    # submitit asks sacct, and would wait for ever for a killed job where there is no accounting.
    pause = 1.0
    while not job.paths.result_pickle.exists() and _is_queued(job.job_id):
        time.sleep(pause := min(1.05 * pause, LONGEST_PAUSE))
    try:
        outcome, value = job._get_outcome_and_result()  # it allows for a slow file system
    except UncompletedJobError:
        outcome = "error"
    if outcome == "success":
        return dict(value)
    return {"error": f"Job {job.job_id} ended without a result. See {job.paths.stdout}."}


def _is_queued(job: str) -> bool:
    asked = subprocess.run(
        ["squeue", "--me", "--all", "--noheader", "--format=%i"], capture_output=True
    )
    # A controller that does not answer is no news.
    return bool(asked.returncode) or job in asked.stdout.decode().split()
