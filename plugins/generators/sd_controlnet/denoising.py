"""One evaluation of Eq. 6's network, and sampling with it.

The stock ControlNet pipeline gives the UNet and the ControlNet one context; here each has its own.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from sys_plugins.networks.diffusion.base import Base


class Controls(NamedTuple):
    condition: Tensor  # (B, 3, H, W) in [-1, 1]; six channels with a guide
    unet_tokens: Tensor
    controlnet_tokens: Tensor
    guide: Tensor | None = None  # latents

    def with_empty_twins(self, empty: Tensor) -> Controls:
        """A batch twice as large, whose first half has the empty prompt for all tokens."""

        def tokens(x: Tensor) -> Tensor:
            return torch.cat([empty.repeat(len(x), x.shape[1] // empty.shape[1], 1), x])

        return Controls(
            self.condition.repeat(2, 1, 1, 1),
            tokens(self.unet_tokens),
            tokens(self.controlnet_tokens),
            None if self.guide is None else self.guide.repeat(2, 1, 1, 1),
        )


def predict(
    base: Base, controlnet: Any, noisy: Tensor, times: Tensor, controls: Controls
) -> Tensor:
    seen = noisy if controls.guide is None else torch.cat([noisy, controls.guide], 1)
    down, middle = controlnet(
        seen, times, controls.controlnet_tokens, controls.condition, return_dict=False
    )
    return base.unet(
        noisy,
        times,
        controls.unet_tokens,
        down_block_additional_residuals=down,
        mid_block_additional_residual=middle,
    ).sample.float()


def sample(
    base: Base,
    controlnet: Any,
    noise: Tensor,
    controls: Controls,
    steps: int,
    guidance: float,
    start: float = 1.0,
) -> Tensor:
    """DDIM from noise; or from the guide, under the noise of the `start` share of the schedule."""
    # The scheduler's own times are whole fractions of the schedule, which `start` need not be, and
    # for some counts end at -1. With one step it gives the picture that a prediction implies.
    scheduler, span = base.scheduler(1, "trailing"), _first_time(base, start) + 1
    count = min(steps, span)
    times, latents = (torch.arange(count, 0, -1) * span / count).round().long() - 1, noise
    # As numbers, since the scheduler's `add_noise` would move its table to a GPU and read it back.
    kept = scheduler.alphas_cumprod[times].tolist()

    def noisy(clean: Tensor, noise: Tensor, index: int) -> Tensor:
        return kept[index] ** 0.5 * clean + (1 - kept[index]) ** 0.5 * noise

    if controls.guide is not None:
        latents = noisy(controls.guide, noise, 0)
    if guidance != 1:
        controls = controls.with_empty_twins(base.empty)
    for index, time in enumerate(times):
        both = latents.repeat(1 + (guidance != 1), 1, 1, 1)
        made = predict(base, controlnet, both, time.to(both.device, non_blocking=True), controls)
        if guidance != 1:
            unguided, guided = made.chunk(2)
            made = unguided.lerp(guided, guidance)
        step = scheduler.step(made, time, latents)
        if index + 1 < count:
            clean = step.pred_original_sample
            left = (latents - kept[index] ** 0.5 * clean) / (1 - kept[index]) ** 0.5
            latents = noisy(clean, left, index + 1)
    return step.prev_sample


def noise_towards(base: Base, noise: Tensor, target: Tensor, guide: Tensor, start: float) -> Tensor:
    """Noise under which the target, at `start`, is exactly the guide under `noise`.

    Trained on this, the network meets what sampling will show it, and takes the guide's faults
    for noise to remove. Trained on plain noise, it would take them for the truth.
    """
    kept = float(base.noise.alphas_cumprod[_first_time(base, start)])
    return noise + (guide - target) * (kept / (1 - kept)) ** 0.5


def crowded_below(base: Base, times: Tensor, start: float, power: float) -> Tensor:
    """Even times, moved towards `start`: under less noise, the input gives the answer away."""
    last = len(base.noise) - 1
    return (_first_time(base, start) * (1 - (1 - times / last) ** power)).round().long()


def _first_time(base: Base, start: float) -> int:
    return max(round(start * len(base.noise)) - 1, 0)
