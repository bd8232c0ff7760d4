"""The contracts of `StyleEncoder` and `IdentityEncoder`."""

import functools
import math
from collections.abc import Callable

import torch
from torch import Tensor

from sys_core.interfaces import Encoder, IdentityEncoder, StyleEncoder
from sys_core.testing import clauses as common
from sys_core.testing.clauses import ODD, Clauses, require, require_shape, require_within


def _clauses(encoder: Encoder, vectors_of: Callable[[Tensor], Tensor]) -> Clauses:
    @torch.no_grad()
    def gives_vectors(size: int | tuple[int, int]) -> None:
        require_shape(vectors := vectors_of(common.sources(size)), 2, encoder.width)
        require_within(vectors, -math.inf, math.inf)
        require(not vectors[0].equal(vectors[1]), "two different pictures have the same vector")

    @torch.enable_grad()
    def passes_gradients() -> None:
        vectors = vectors_of(images := common.sources()[:1].requires_grad_())
        complaint = "no gradient reaches the picture. If none can, set gives_gradients = False"
        require(vectors.requires_grad, complaint)
        (slopes,) = torch.autograd.grad(vectors, images, torch.rand_like(vectors))
        require(slopes.any() and slopes.isfinite().all(), complaint)

    found: Clauses = {"shape and range": functools.partial(gives_vectors, 256)}
    found |= common.of_function(vectors_of, [common.sources()])
    found["odd sizes"] = functools.partial(gives_vectors, ODD if encoder.takes_patches else ODD[0])
    if encoder.takes_autocast:
        found["bf16"] = common.in_half_precision(functools.partial(gives_vectors, 256))
    return found | ({"gradients": passes_gradients} if encoder.gives_gradients else {})


def style_clauses(encoder: StyleEncoder) -> Clauses:
    @torch.no_grad()
    def gives_tokens() -> None:
        require_shape(encoder.style(common.sources()).tokens, 2, None, None)

    @torch.no_grad()
    def gives_text() -> None:
        require_shape(encoder.text(["a sketch", "a photo", "anime"]), 3, encoder.width)

    found = _clauses(encoder, lambda images: encoder.style(images).vector)
    found |= {"tokens": gives_tokens} if encoder.gives_tokens else {}
    return found | ({"text": gives_text} if encoder.gives_text else {})


def identity_clauses(encoder: IdentityEncoder) -> Clauses:
    @torch.no_grad()
    def gives_unit_vectors() -> None:
        lengths = encoder.identity(common.sources()).norm(dim=-1)
        require((lengths - 1).abs().max() < 1e-3, f"the vectors' lengths are {lengths.tolist()}")

    return _clauses(encoder, encoder.identity) | {"unit length": gives_unit_vectors}
