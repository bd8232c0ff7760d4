"""The training loop: Adam, mixed precision and an average of the weights, exactly resumable."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from accelerate.state import AcceleratorState, GradientState, PartialState
from accelerate.utils import gather_object
from torch import Tensor, nn
from tqdm import tqdm

from sys_core.data import FaceSet
from sys_core.device import Runtime
from sys_core.errors import UserError
from sys_core.hashing import seed_for
from sys_core.interfaces import Batch, Trainable
from sys_core.settings import Schedule
from sys_core.training import team
from sys_core.training.state import TrainingState
from sys_core.training.stopping import HeldSignals

SAVE_EVERY_SECONDS = 60
SAVING_SHARE = 0.03
"""A large model is saved less often, so that saving takes no more than this of the time."""


class _Objective(nn.Module):
    """Accelerate wraps `forward` only, so the loss has to be one."""

    def __init__(self, model: Trainable) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        return self.model.loss(batch, step, rng)


def rate_factor(step: int, schedule: Schedule) -> float:
    """Warm-up, then inverse square root decay. It ignores the budget, so a run can be extended."""
    warming = min(1.0, (step + 1) / (schedule.warmup + 1))
    return warming * min(1.0, (schedule.decay_after / (step + 1)) ** 0.5)


@contextmanager
def _accelerator(runtime: Runtime, logs: Path | None) -> Iterator[Accelerator]:
    # Accelerate's state is global. It would refuse a second precision, and may be the caller's.
    states = [AcceleratorState, GradientState, *[PartialState] * (team.size() == 1)]
    before = [(state, dict(state._shared_state)) for state in states]
    for state in states:
        state._shared_state.clear()
    try:
        accelerator = Accelerator(
            cpu=runtime.device == "cpu",
            mixed_precision="no" if runtime.precision == "fp32" else runtime.precision,
            # A stage may leave layers out, such as a critic in the first steps.
            kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)],
            log_with="tensorboard" if logs else None,
            project_dir=logs and logs.parent,
        )
        if (found := accelerator.device.type) != runtime.device:
            raise UserError(
                f"accelerate trains on {found}, not {runtime.device}. Add device={found}."
            )
        yield accelerator
    finally:
        for state, values in before:
            state._shared_state.clear()
            state._shared_state.update(values)


def _seeded(*values: object) -> torch.Generator:
    return torch.Generator().manual_seed(seed_for(*values))


class _Loop:
    def __init__(
        self, model: Trainable, faces: FaceSet, schedule: Schedule, seed: int,
        runtime: Runtime, folder: Path, accelerator: Accelerator, logs: Path | None,
    ) -> None:  # fmt: skip
        self.faces, self.schedule, self.seed, self.runtime = faces, schedule, seed, runtime
        self.accelerator = accelerator
        self.size = schedule.batch or model.batch_size
        if self.size % accelerator.num_processes:
            raise UserError(
                f"A batch of {self.size} cannot be shared by {accelerator.num_processes} "
                "processes. Set train.batch, which counts them all, to a multiple of that."
            )
        self.state = state = TrainingState(model, folder, accelerator.scaler)
        state.resume(schedule.steps)
        if len(set(gather_object([state.step]))) > 1:
            raise UserError(f"Not every process can read {folder}. Share SYS_RUN_MODELS.")
        self.objective, self.optimizer = accelerator.prepare(_Objective(model), state.optimizer)
        if logs:
            # Without this, steps that were lost after the last save would be drawn twice.
            purge = {"tensorboard": {"purge_step": state.step + 1}}
            accelerator.init_trackers(logs.name, init_kwargs=purge)

    def _terms(self) -> dict[str, Tensor]:
        """Every process draws the whole batch, which therefore does not depend on their number."""
        model, step = self.state.model, self.state.step
        index, count = self.accelerator.process_index, self.accelerator.num_processes
        rng = _seeded(self.seed, "step", step)
        # Layers such as dropout take no generator.
        torch.manual_seed(seed_for(self.seed, "layers", step))
        batch = model.batch(self.faces, self.size, rng)
        if count > 1:
            batch, rng = model.share(batch, index, count), _seeded(self.seed, "step", step, index)
            torch.manual_seed(seed_for(self.seed, "layers", step, index))
        there = self.runtime.device  # a copy to the processor must end before it is read
        batch = {name: x.to(there, non_blocking=there == "cuda") for name, x in batch.items()}
        return dict(self.objective(batch, step, rng))

    def step(self, signals: HeldSignals) -> bool:
        """Returns whether any process has been asked to stop."""
        state, accelerator, started = self.state, self.accelerator, time.perf_counter()
        terms = self._terms()
        stacked = torch.stack([term.float() for term in terms.values()])
        accelerator.backward(stacked.sum())
        accelerator.clip_grad_norm_(state.parameters.values(), state.model.gradient_limit)
        rate = self.schedule.learning_rate or state.model.learning_rate
        self.optimizer.param_groups[0]["lr"] = rate = rate * rate_factor(state.step, self.schedule)
        self.optimizer.step()
        self.optimizer.zero_grad()
        # One trip from a GPU, which also lets its work end before the clock is read.
        values = dict(zip(terms, stacked.tolist(), strict=True))
        # All that decides what comes next is averaged, so that the processes decide alike.
        own = [sum(values.values()), time.perf_counter() - started, len(signals.waiting)]
        loss, seconds, stops = accelerator.reduce(stacked.new_tensor(own), "mean").tolist()
        if not math.isfinite(loss):
            raise FloatingPointError(
                f"The loss diverged at step {state.step}. Lower train.learning_rate."
            )
        state.advance(self.schedule.ema, seconds, values)
        named = {f"loss/{name}": value for name, value in values.items()}
        accelerator.log({"loss": loss, "learning_rate": rate, **named}, state.step)
        return bool(stops)

    def save(self, show: Callable[[int], Tensor | None] | None) -> float:
        """Returns the seconds that it took."""
        state, started = self.state, time.perf_counter()
        state.check()
        if self.accelerator.is_main_process:
            state.save()
            with state.averaged():
                grid = show(state.step) if show else None
            if grid is not None:
                for tracker in self.accelerator.trackers:
                    tracker.log_images({"samples": grid.clamp(0, 1)[None].cpu()}, state.step)
        took = torch.tensor(time.perf_counter() - started, device=self.accelerator.device)
        return float(self.accelerator.reduce(took, "sum"))


def fit(
    model: Trainable,
    faces: FaceSet,
    schedule: Schedule,
    *,
    seed: int,
    runtime: Runtime,
    folder: Path,
    title: str = "training",
    on_save: Callable[[int], Tensor | None] | None = None,
    logs: Path | None = None,
) -> int:
    """Trains a prepared model, from the state in `folder` if there is one; returns its steps.

    The model is left with its averaged weights, which `on_save` sees too. What that returns goes
    to TensorBoard's `logs` as a picture.
    """
    with ExitStack() as stack:
        accelerator = stack.enter_context(_accelerator(runtime, logs))
        # Every step has the same shapes, so cuDNN's search for the quickest kernels pays.
        stack.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        torch.backends.cudnn.benchmark = True
        loop = _Loop(model, faces, schedule, seed, runtime, folder, accelerator, logs)
        state, seconds = loop.state, 60 * (schedule.minutes or math.inf)
        due, quiet = state.seconds + SAVE_EVERY_SECONDS, not accelerator.is_main_process
        signals = stack.enter_context(HeldSignals())
        for tracker in accelerator.trackers:
            stack.callback(tracker.finish)
        progress = stack.enter_context(
            tqdm(desc=title, total=schedule.steps, initial=state.step, mininterval=1, disable=quiet)
        )
        while state.step < schedule.steps and state.seconds < seconds:
            stops = loop.step(signals)
            progress.set_postfix(state.losses, refresh=False)
            if schedule.minutes:
                progress.total = min(schedule.steps, round(state.step * seconds / state.seconds))
            progress.update()
            if stops:
                loop.save(None)
                signals.deliver()
            elif state.seconds >= due:
                due = state.seconds + max(SAVE_EVERY_SECONDS, loop.save(on_save) / SAVING_SHARE)
        loop.save(on_save)
    state.finish()
    return state.step
