"""DDIM from a picture to noise and back, under the empty prompt."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sys_plugins.networks.diffusion.base import Base
from sys_plugins.networks.diffusion.shortcuts import NO_REUSE, Reuse

Visit = Callable[[int, Tensor], None]
"""Called with a step's number, counted from the least noise, and its time."""


def step_back(scheduler: Any, prediction: Tensor, time: Tensor, latents: Tensor) -> Tensor:
    """The noisier latents that a DDIM step with this prediction would turn into `latents`.

    For predicted noise this is the usual inversion, which for velocity would shrink the picture.
    """
    kept, added = scheduler.step(torch.tensor([0.0, 1]), time, torch.tensor([1.0, 0])).prev_sample
    return (latents - added * prediction) / kept


def _predict(base: Base, latents: Tensor, time: Tensor) -> Tensor:
    time = time.to(latents.device, non_blocking=True)
    return base.unet(latents, time, base.empty.expand(len(latents), -1, -1)).sample.float()


def invert(
    base: Base, latents: Tensor, steps: int, look_ahead: bool, after: Visit, reuse: Reuse = NO_REUSE
) -> Tensor:
    """Each step needs the prediction at its own end, which is not known yet.

    The usual stand-in is that at its start. `look_ahead` first guesses the end with the step
    before's prediction, which costs nothing and is far nearer.
    """
    scheduler, prediction = base.scheduler(steps, "leading"), torch.empty(0)
    for index, time in reuse.steps(scheduler.timesteps.flip(0)):
        guess = step_back(scheduler, prediction, time, latents) if look_ahead and index else latents
        prediction = _predict(base, guess, time)
        latents = step_back(scheduler, prediction, time, latents)
        after(index, time)
    return latents


def resample(
    base: Base, latents: Tensor, steps: int, before: Visit, reuse: Reuse = NO_REUSE
) -> Tensor:
    scheduler = base.scheduler(steps, "leading")
    for done, time in reuse.steps(scheduler.timesteps):
        before(steps - 1 - done, time)
        latents = scheduler.step(_predict(base, latents, time), time, latents).prev_sample
    return latents
