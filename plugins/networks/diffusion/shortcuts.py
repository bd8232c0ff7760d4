"""Quicker ways through a UNet: attention that keeps its result, and reuse that does not."""

from collections.abc import Iterable
from typing import Any, Literal

import torch
from torch import Tensor, nn

from sys_plugins.networks.attention import attend
from sys_plugins.networks.kernels import packs

Preset = Literal["fast"] | None
LEAST_KEYS = 1024


class _BlockAttention:
    """A diffusers attention processor. Fused attention goes through MKL, which is slow on AMD."""

    def __init__(self, plain: Any) -> None:
        self.plain = plain

    def __call__(
        self, attn: Any, hidden_states: Tensor, encoder_hidden_states: Any = None, **rest: Any
    ) -> Tensor:
        context = hidden_states if encoder_hidden_states is None else encoder_hidden_states
        if context.shape[1] < LEAST_KEYS or not packs(hidden_states, context, *attn.parameters()):
            return self.plain(attn, hidden_states, encoder_hidden_states, **rest)
        if context is hidden_states and len(context) == 2 and torch.equal(*context):
            # Guidance runs a pair, whose halves are the same until they have met their prompts.
            return self(attn, context[:1]).expand(2, -1, -1)
        parts = (
            attn.scale * attn.to_q(hidden_states).float(),
            attn.to_k(context),
            attn.to_v(context),
        )
        return attn.to_out[0](attn.batch_to_head_dim(attend(*map(attn.head_to_batch_dim, parts))))


def attend_in_blocks(network: nn.Module) -> None:
    features = torch.cpu.get_capabilities()
    if features.get("avx512_f") and features["cpu_name"].startswith("AMD"):
        layer: Any
        for name, layer in network.named_modules():
            if name.endswith("attn1"):
                layer.set_processor(_BlockAttention(layer.processor))


def deep_blocks(unet: Any) -> list[nn.Module]:
    """All below the finest level. What they give changes little from one step to the next."""
    return [*unet.down_blocks[1:], unet.mid_block, *unet.up_blocks[:-1]]


class Reuse:
    """Runs blocks at every `period`th step, and repeats their last outputs in between.

    This is DeepCache (Ma, Fang and Wang, 2024).
    """

    def __init__(self, blocks: Iterable[nn.Module], period: int) -> None:
        self.period, self._repeats = period, False
        for block in blocks if period > 1 else ():
            block.forward = self._repeating(block.forward)

    def _repeating(self, forward: Any) -> Any:
        last = None

        def repeating(*args: Any, **kwargs: Any) -> Any:
            nonlocal last
            return (last := last if self._repeats else forward(*args, **kwargs))

        return repeating

    def steps(self, times: Tensor) -> Iterable[tuple[int, Tensor]]:
        """`enumerate`, for the loop whose steps these are."""
        try:
            for index, time in enumerate(times):
                self._repeats = index % self.period > 0
                yield index, time
        finally:
            self._repeats = False


NO_REUSE = Reuse((), 1)
