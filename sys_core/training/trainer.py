"""The training loop: Adam, mixed precision and an average of the weights, exactly resumable."""

import time
from collections.abc import Callable
from pathlib import Path

import torch
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from torch import Tensor, nn
from tqdm import tqdm

from sys_core.data import FaceSet
from sys_core.device import Runtime
from sys_core.hashing import seed_for
from sys_core.interfaces import Batch, Trainable
from sys_core.settings import Schedule
from sys_core.training.state import TrainingState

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


def fit(
    model: Trainable,
    faces: FaceSet,
    schedule: Schedule,
    *,
    seed: int,
    runtime: Runtime,
    folder: Path,
    title: str = "training",
    on_save: Callable[[int], None] = lambda step: None,
) -> int:
    """Trains a prepared model, from the state in `folder` if there is one; returns its steps.

    The model is left with its averaged weights, which `on_save` sees too.
    """
    # Accelerate's state is global, and would refuse a second precision in one process.
    AcceleratorState._reset_state(reset_partial_state=True)
    accelerator = Accelerator(
        cpu=runtime.device == "cpu",
        mixed_precision="no" if runtime.precision == "fp32" else runtime.precision,
    )
    state = TrainingState(model, folder, accelerator.scaler)
    state.resume(schedule.steps)
    objective, optimizer = accelerator.prepare(_Objective(model), state.optimizer)
    rate = schedule.learning_rate or model.learning_rate
    seconds = 60 * (schedule.minutes or float("inf"))

    def save() -> None:
        state.save()
        with state.averaged():
            on_save(state.step)

    due = state.seconds + SAVE_EVERY_SECONDS
    with tqdm(desc=title, total=schedule.steps, initial=state.step, mininterval=1) as progress:
        while state.step < schedule.steps and state.seconds < seconds:
            started = time.perf_counter()
            rng = torch.Generator().manual_seed(seed_for(seed, "step", state.step))
            # Layers such as dropout take no generator.
            torch.manual_seed(seed_for(seed, "layers", state.step))
            batch = model.batch(faces, schedule.batch or model.batch_size, rng)
            terms = objective({k: v.to(runtime.device) for k, v in batch.items()}, state.step, rng)
            total = torch.stack([term.float() for term in terms.values()]).sum()
            if not total.isfinite():
                raise FloatingPointError(
                    f"The loss diverged at step {state.step}. Lower train.learning_rate."
                )
            accelerator.backward(total)
            accelerator.clip_grad_norm_(state.parameters.values(), model.gradient_limit)
            optimizer.param_groups[0]["lr"] = rate * rate_factor(state.step, schedule)
            optimizer.step()
            optimizer.zero_grad()
            state.advance(schedule.ema, time.perf_counter() - started, terms)
            progress.set_postfix(state.losses, refresh=False)
            if schedule.minutes:
                progress.total = min(schedule.steps, round(state.step * seconds / state.seconds))
            progress.update()
            if state.seconds >= due:
                started = time.perf_counter()
                save()
                took = time.perf_counter() - started
                due = state.seconds + max(SAVE_EVERY_SECONDS, took / SAVING_SHARE)
    save()
    state.finish()
    return state.step
