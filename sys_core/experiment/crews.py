"""What does an experiment's tasks: this process, or several on this machine."""

import json
import logging
import os
import pickle
import queue
import subprocess
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from sys_core.children import command_for
from sys_core.experiment.task import Failed, Json, Task

if TYPE_CHECKING:
    from sys_core.experiment.worker import Worker

log = logging.getLogger(__name__)


class Crew(ABC):
    """Entering starts the tasks, and leaving stops those that still run."""

    def __init__(self, tasks: Sequence[Task]) -> None:
        self.tasks = tasks

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:  # noqa: B027
        pass

    def wait(self, name: str) -> None:  # noqa: B027
        """Until others have finished that row, so that its pictures are not made here as well."""

    @abstractmethod
    def result(self, task: Task) -> Json: ...


class ThisProcess(Crew):
    def __init__(self, tasks: Sequence[Task]) -> None:
        super().__init__(tasks)
        if any(task.models or not task.row.awaits_pictures for task in tasks):
            _ = self.worker  # it refuses a device that is not there

    @cached_property
    def worker(self) -> Worker:
        from sys_core.experiment.worker import Worker

        return Worker([task.row for task in self.tasks])

    def result(self, task: Task) -> Json:
        return task.perform(self.worker)


class Elsewhere(Crew):
    def __init__(self, tasks: Sequence[Task], logs: Path) -> None:
        super().__init__(tasks)
        self.logs = logs

    @abstractmethod
    def answer(self, task: Task) -> Json:
        """Waits for what calling the task gave."""

    def wait(self, name: str) -> None:
        for task in (task for task in self.tasks if task.name == name):
            self.result(task)

    def result(self, task: Task) -> Json:
        if "error" in (answer := self.answer(task)):
            raise Failed(answer["error"])
        return dict(answer["done"])


class Processes(Elsewhere):
    """One for each task, so that a row that runs out of memory takes no other with it."""

    def __init__(self, tasks: Sequence[Task], logs: Path, count: int) -> None:
        super().__init__(tasks, logs)
        self._pool, self._running = ThreadPoolExecutor(count), list[subprocess.Popen[bytes]]()
        self._answers: dict[str, Future[Json]] = {}
        self._seats: queue.SimpleQueue[dict[str, str]] = queue.SimpleQueue()
        for seat in seats(min(count, len(tasks))) if tasks else ():
            self._seats.put(seat)

    def __enter__(self) -> Self:
        self.logs.mkdir(exist_ok=True)
        self._answers = {task.label: self._pool.submit(self._run, task) for task in self.tasks}
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        for process in self._running:
            process.terminate()
        self._pool.shutdown()

    def answer(self, task: Task) -> Json:
        return self._answers[task.label].result()

    def _run(self, task: Task) -> Json:
        seat, path = self._seats.get(), self.logs / f"{task.label}.log"
        log.info("%s: started; its log is %s", task.row.name, path)
        try:
            with tempfile.TemporaryDirectory() as scratch, path.open("wb") as file:
                answer = Path(scratch, "answer")
                process = subprocess.Popen(
                    command_for("sys_core.experiment.task:serve", answer),
                    stdin=subprocess.PIPE, stdout=file, stderr=file, env=os.environ | seat,
                )  # fmt: skip
                self._running.append(process)
                process.communicate(pickle.dumps(task))
                if answer.exists():
                    return dict(json.loads(answer.read_bytes()))
            return {"error": f"Its process ended with status {process.returncode}. See {path}."}
        finally:
            self._seats.put(seat)


def seats(count: int) -> list[dict[str, str]]:
    """The environments of `count` processes: an equal share of the cores, and the GPUs in turn."""
    import torch

    cores = {"OMP_NUM_THREADS": str(max(1, torch.get_num_threads() // count))}
    if not (found := torch.cuda.device_count()):
        return [cores] * count
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = visible.split(",") if visible else list(map(str, range(found)))
    return [cores | {"CUDA_VISIBLE_DEVICES": names[index % found]} for index in range(count)]
