"""Attention from one picture's places to another's, as SANet and AdaAttN use it."""

import torch
from torch import Tensor, nn

from sys_plugins.networks.kernels import as_rows, packs, product, working_type

MOST_WEIGHTS, CACHED_WEIGHTS = 1 << 24, 1 << 20
"""How many attention weights exist at once for each picture; and to stay in a processor's cache."""

SHARPNESS = 10.0
"""At the start of training, a logit is about this times the cosine of two places' features."""


def places(features: Tensor) -> Tensor:
    """(B, C, H, W) to (B, H * W, C)."""
    return features.flatten(2).mT


def as_map(points: Tensor, like: Tensor) -> Tensor:
    return points.mT.unflatten(2, like.shape[2:])


def attend(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """softmax(Q Kᵀ) V, a few queries at a time: at 2048 px all weights would take 17 GB.

    Logits are always in fp32, since bf16 would move a large one's weight by a tenth.
    """
    is_packed, kind = packs(values, queries, keys), working_type(values)
    with torch.autocast(queries.device.type, enabled=False):
        if is_packed:
            return _attend_packed(queries.float(), keys.float(), values.to(kind))
        keys, values = keys.float().mT, values.float()
        blocks = queries.split(max(1, MOST_WEIGHTS // keys.shape[2]), 1)
        return torch.cat([(block.float() @ keys).softmax(2) @ values for block in blocks], 1)


def _attend_packed(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    count = min(max(64, CACHED_WEIGHTS // keys.shape[1]), queries.shape[1])
    mixed = values.new_empty(*queries.shape[:2], values.shape[2])
    for index, own in enumerate(queries):
        rows, columns = as_rows(keys[index], count), as_rows(values[index].T, count)
        for block, out in zip(own.split(count), mixed[index].split(count), strict=True):
            out.copy_(product(product(block, rows).softmax(1).to(values.dtype), columns))
    return mixed


class Projections(nn.Module):
    """The papers' 1 by 1 convolutions f, g and h, on places.

    They start as plain similarity and a copy, so that a brief training has something to refine.
    """

    def __init__(self, key_inputs: int, key_width: int, value_width: int) -> None:
        super().__init__()
        self.f, self.g = nn.Linear(key_inputs, key_width), nn.Linear(key_inputs, key_width)
        self.h, self.scale = nn.Linear(value_width, value_width), SHARPNESS / key_width
        with torch.no_grad():
            self.g.weight.copy_(nn.init.kaiming_normal_(self.f.weight, nonlinearity="linear"))
            nn.init.eye_(self.h.weight)

    def queries(self, points: Tensor) -> Tensor:
        return self.scale * self.f(points)
