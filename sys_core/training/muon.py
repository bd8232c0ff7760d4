"""Muon (Jordan et al., 2024), for a `Trainable.optimizer`: orthogonalised momentum for matrices.

torch's own refuses kernels, and always computes in bf16, which many processors only emulate.
"""

from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.95
SMALLEST_SIDE = 24
"""Thinner matrices, such as a network's first and last, are left to Adam."""


def orthogonalised(matrix: Tensor) -> Tensor:
    """The same singular vectors, with singular values near 1, by Newton-Schulz iteration."""
    tall = matrix.shape[0] > matrix.shape[1]
    x = (matrix.T if tall else matrix) / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if tall else x


class Muon(torch.optim.Adam):
    """Its steps are sized like Adam's, so that one learning rate serves both."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Adam's own expects a step count in every state, and accelerate calls it on resuming.
        torch.optim.Optimizer.__setstate__(self, state)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is None or weight.ndim < 2:
                    continue
                if min(shape := (len(weight), weight[0].numel())) < SMALLEST_SIDE:
                    continue
                if "momentum" not in (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                ahead = weight.grad.lerp(
                    state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM
                )
                update = orthogonalised(ahead.reshape(shape)).reshape(weight.shape)
                weight.add_(update, alpha=-0.2 * group["lr"] * max(shape) ** 0.5)
                weight.grad = None  # so that Adam passes over it
        return super().step(closure)
