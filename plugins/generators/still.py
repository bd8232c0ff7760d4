"""The floor of every retargeting table: a model that does nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor

from sys_core import Code, Generator


class Still(Generator):
    task = "retarget"

    def __init__(self) -> None:
        super().__init__()

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        return source["images"]
