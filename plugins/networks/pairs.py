"""Training pairs for models that take a source and a style reference."""

from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor

from sys_core import TRAINING, Batch, FaceSet
from sys_core.training.sampling import draw, draw_balanced
from sys_plugins.networks.pixels import grey

LossWeight = Annotated[NonNegativeFloat, TRAINING]
SelfPairs = Annotated[float, Field(ge=0, le=1), TRAINING]
Crop = Annotated[Annotated[int, Field(ge=32, multiple_of=16)] | None, TRAINING]
INDICES = ("source", "reference", "copied")


def draw_pairs(
    faces: FaceSet, size: int, rng: torch.Generator, *, crop: int | None, self_pairs: float
) -> Batch:
    """`size` pairs among about as many pictures, so that VGG runs once a pair and not twice.

    Sources follow the data, where photos abound; references come from every domain alike.

    - `pictures` (N, 3, h, w): the sources, then the references. All are cut at one place, so
      that aligned faces show the same parts.
    - `source`, `reference` (size,): each pair's indices into `pictures`, equal in a self pair.
    - `copied` (size,): a picture for each pair, all different, for steps that only reconstruct.
    - `whole`, `domain` (size, ...): each pair's uncut reference, and its domain's index.
    """
    count = (size + 1) // 2
    sources = _vary_colours(draw(faces, count, rng), rng)
    references, domains = draw_balanced(faces, max(count, min(size, 2)), rng)
    pictures = torch.cat([sources, references])
    if torch.rand((), generator=rng) < 0.5:
        pictures = pictures.flip(3)
    if crop and crop < faces.size:
        # Clamping a wider draw visits the corners as well as the middle.
        slack = faces.size - crop
        place = (torch.rand(2, generator=rng) * 1.2 - 0.1).clamp(0, 1)
        top, left = (place * slack).round().int().tolist()
        pictures = pictures[..., top : top + crop, left : left + crop]
    pair = torch.arange(size)
    style = (pair % count + pair // count) % len(references)
    is_self = torch.rand(size, generator=rng) < self_pairs
    return {
        "pictures": pictures.contiguous(memory_format=torch.channels_last),
        "source": torch.where(is_self, count + style, pair % count),
        "reference": count + style,
        "copied": torch.where(pair < count, pair, count + style[pair - count]),
        "whole": references[style],
        "domain": domains[style],
    }


def share_pairs(batch: Batch, index: int, count: int) -> Batch:
    """Some of the pairs, with only the pictures that they use. Neighbours share pictures."""
    pairs = batch["source"].argsort(stable=True).tensor_split(count)[index]
    own = {name: x[pairs] if x.ndim else x for name, x in batch.items() if name != "pictures"}
    used, places = torch.stack([own[name] for name in INDICES]).unique(return_inverse=True)
    return own | dict(zip(INDICES, places, strict=True)) | {"pictures": batch["pictures"][used]}


def _vary_colours(images: Tensor, rng: torch.Generator) -> Tensor:
    """Exposure, white balance and saturation: a source's own should not reach the result."""
    gamma, saturation, *gains = torch.rand(5, len(images), 1, 1, 1, generator=rng) * 2 - 1
    images = torch.lerp(grey(images), images, 1 + 0.3 * saturation).clamp(0, 1)
    return (images ** (0.3 * gamma).exp() * (1 + 0.06 * torch.cat(gains, 1))).clamp(0, 1)


def reconstruction_loss(outputs: Tensor, sources: Tensor, is_self: Tensor) -> Tensor:
    """Styleverse, Eq. 4, as a mean over pixels and pairs; other pairs count as zero."""
    return (0.5 * (outputs.float() - sources).square().mean((1, 2, 3)) * is_self).mean()
