"""The contract of `Trainable`."""

import functools
import math

import torch
from torch import Tensor

from sys_core.data import FaceSet
from sys_core.interfaces import Batch, Trainable
from sys_core.testing.clauses import Clauses, is_close, require, require_shape, require_within
from sys_core.training.state import trainable_parameters

STEP = 10**6  # past any first stage


def clauses(model: Trainable, faces: FaceSet) -> Clauses:
    def seeded() -> torch.Generator:
        torch.manual_seed(0)
        return torch.Generator().manual_seed(0)

    @functools.cache
    def parameters() -> list[Tensor]:
        model.prepare(faces, seeded())
        return list(trainable_parameters(model).values())

    def batch() -> Batch:
        parameters()
        return model.batch(faces, 2, seeded())

    def total(batch: Batch) -> Tensor:
        require(terms := model.loss(batch, STEP, seeded()), "`loss` gave no terms")
        for term in terms.values():
            require_shape(term)
            require_within(term, -math.inf, math.inf)
        return torch.stack([term.float() for term in terms.values()]).sum()

    @torch.enable_grad()
    def learns() -> None:
        require(parameters() and (loss := total(batch())).requires_grad, "nothing can learn")
        slopes = [
            x for x in torch.autograd.grad(loss, parameters(), allow_unused=True) if x is not None
        ]
        require(any(x.any() for x in slopes), "no gradient reaches its parameters")
        require(all(x.isfinite().all() for x in slopes), "a gradient is not finite")

    def can_resume() -> None:
        first, second = batch(), batch()
        same = first.keys() == second.keys() and all(x.equal(second[k]) for k, x in first.items())
        require(same, "`batch` draws on chance that is not `rng`'s")
        require(is_close(total(first), total(second), 1e-3), "`loss` draws on unseeded chance")

    def can_be_shared() -> None:
        whole = batch()
        for index in range(2):
            total(model.share(whole, index, 2))

    return {"loss": learns, "seeded training": can_resume, "share": can_be_shared}
