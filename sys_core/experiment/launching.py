"""Where an experiment's rows run. It changes none of their figures but their times."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sys_core.errors import UserError
from sys_core.experiment.crews import Crew, Processes, ThisProcess
from sys_core.experiment.task import Task
from sys_core.extras import need_extra
from sys_core.training import team


@dataclass(frozen=True)
class Launch:
    jobs: int = 1
    slurm: bool = False
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if self.jobs < 1:
            raise UserError(f"--jobs is {self.jobs}. It must be 1 or more.")
        if (self.jobs > 1) + self.slurm + (team.size() > 1) > 1:
            raise UserError("Use only one of --jobs, --slurm and `accelerate launch`.")
        for extra in (name for name in ("slurm", "tensorboard") if getattr(self, name)):
            need_extra(extra, f"--{extra}")

    @property
    def folders(self) -> list[str]:
        """Those that it adds to the results."""
        return ["logs"] * (self.jobs > 1 or self.slurm) + ["tensorboard"] * self.tensorboard

    def crew(self, tasks: Sequence[Task], out: Path) -> Crew:
        """Refuses a device or a cluster that is not there, and writes nothing yet."""
        if self.jobs == 1 and not self.slurm:
            return ThisProcess(tasks)
        for task in tasks:
            for spec in (task.row.model, *task.row.metrics.values()):
                for part in (p for p in spec.walk() if p.token or p.target.startswith("__main__:")):
                    raise UserError(f"Other processes cannot import {part.name}. Give it a module.")
        if not self.slurm:
            return Processes(tasks, out.absolute() / "logs", self.jobs)
        from sys_core.experiment.slurm import SlurmJobs

        return SlurmJobs(tasks, out.absolute() / "logs")


HERE = Launch()
