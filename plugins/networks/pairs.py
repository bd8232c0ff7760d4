"""Training pairs for models that take a source and a style reference.

`draw_pairs` only draws bytes and chance. `developed` does the work, on the training device.
"""

from typing import Annotated, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor
from torch.nn import functional

from sys_core import TRAINING, Batch, FaceSet
from sys_core.data import NO_FACES
from sys_core.training.sampling import draw_by_domain, kept_bytes
from sys_plugins.networks.pixels import grey

LossWeight = Annotated[NonNegativeFloat, TRAINING]
SelfPairs = Annotated[float, Field(ge=0, le=1), TRAINING]
Crop = Annotated[Annotated[int, Field(ge=32, multiple_of=16)] | None, TRAINING]
INDICES = ("source", "reference", "copied")
OF_PICTURES = ("bytes", "grading", "framing", "domain", "has_face")
UNSCALED, REFERENCE_GRADING = 0.4, 0.4
"""The share of pictures that are never resampled; how far a reference's colours vary."""


def draw_pairs(
    faces: FaceSet,
    size: int,
    rng: torch.Generator,
    *,
    crop: int | None,
    self_pairs: float,
    into: str | None = None,
) -> Batch:
    """`size` pairs among about as many pictures, so that VGG runs once a pair and not twice.

    Sources follow the data, where photos abound; references come from every domain alike.
    With `into`, all references and no sources are of that domain.

    - `bytes`, `grading`, `framing`, `domain`, `has_face` (N, ...): sources, then references.
    - `source`, `reference` (size,): each pair's indices into those, equal in a self pair.
    - `copied` (size,): a picture for each pair, all different, for steps that only reconstruct.
    """
    count = (size + 1) // 2
    sizes = torch.tensor([len(paths) for paths in faces.domains.values()])
    wanted = torch.tensor([into in (None, name) for name in faces.domains])
    sources, kinds = draw_by_domain(faces, sizes * ~wanted if into else sizes, count, rng)
    references, looks = draw_by_domain(faces, wanted, max(count, min(size, 2)), rng)
    domain = torch.cat([kinds, looks])
    grading = torch.rand(len(domain), 5, generator=rng) * 2 - 1
    # A tint would turn a grey domain into a coloured one.
    grading[count:] *= REFERENCE_GRADING * torch.tensor([1, 1, 0, 0, 0])
    pair = torch.arange(size)
    style = (pair % count + pair // count) % len(references)
    is_self = torch.rand(size, generator=rng) < self_pairs
    return {
        "bytes": torch.stack([kept_bytes(path, faces.size) for path in (*sources, *references)]),
        "grading": grading,
        "framing": _framings(len(domain), faces.size, min(crop or faces.size, faces.size), rng),
        "domain": domain,
        "has_face": torch.tensor([name != NO_FACES for name in faces.domains])[domain],
        "source": torch.where(is_self, count + style, pair % count),
        "reference": count + style,
        "copied": torch.where(pair < count, pair, count + style[pair - count]),
    }


def _framings(count: int, side: int, crop: int, rng: torch.Generator) -> Tensor:
    """Maps (N, 2, 3) from a training picture's places to its original's, both from -1 to 1.

    They span the sizes and tilts that `stylize` counts as aligned.
    """
    chance, zoom, mirror = torch.rand(3, count, generator=rng)
    varied = chance > UNSCALED
    scale = (varied * (0.2 - 0.45 * zoom)).exp()
    angle = varied * 0.14 * torch.randn(count, generator=rng)
    cosine, sine, flip = scale * angle.cos(), scale * angle.sin(), 1 - 2 * (mirror < 0.5)
    linear = torch.stack([flip * cosine, -sine, flip * sine, cosine], 1).view(-1, 2, 2)
    # All are cut near one place, so that they show the same parts. Clamping a wider draw visits
    # the corners as well as the middle.
    place = (torch.rand(2, generator=rng) * 1.2 - 0.1).clamp(0, 1)
    jitter = 0.06 * side * (2 * torch.rand(count, 2, generator=rng) - 1)
    corner = (place * (side - crop) + jitter).round()
    return torch.cat([linear * crop / side, ((2 * corner + crop) / side - 1)[..., None]], 2)


def share_pairs(batch: Batch, index: int, count: int) -> Batch:
    """Some of the pairs, with only the pictures that they use. Neighbours share pictures."""
    pairs = batch["source"].argsort(stable=True).tensor_split(count)[index]
    own = {name: x[pairs] if x.ndim else x for name, x in batch.items() if name not in OF_PICTURES}
    used, places = torch.stack([own[name] for name in INDICES]).unique(return_inverse=True)
    pictures = {name: batch[name][used] for name in OF_PICTURES}
    return own | dict(zip(INDICES, places, strict=True)) | pictures


class Developed(NamedTuple):
    originals: Tensor  # (N, 3, S, S), graded but not framed
    pictures: Tensor  # (N, 3, h, w)
    places: Tensor  # (N, h, w, 2): where each pixel lies in its original


def developed(batch: Batch, crop: int | None) -> Developed:
    with torch.autocast(batch["bytes"].device.type, enabled=False):
        originals = _graded(batch["bytes"].permute(0, 3, 1, 2) / 255, batch["grading"])
        side = originals.shape[2]
        pictures, places = framed(originals, batch["framing"], min(crop or side, side))
    return Developed(originals, pictures.clamp(0, 1), places)


def lattice(side: int, device: torch.device) -> Tensor:
    """The places (side, side, 2) of a square picture's pixels."""
    centres = (torch.arange(side, device=device) + 0.5) * (2 / side) - 1
    return torch.stack(torch.meshgrid(centres, centres, indexing="xy"), 2)


def framed(images: Tensor, framing: Tensor, side: int) -> tuple[Tensor, Tensor]:
    """The pictures that `framing` shows, and their pixels' places."""
    # Not as a matrix product, which autocast would round to whole pixels.
    across, down, shift = framing[:, None, None].unbind(4)
    x, y = lattice(side, images.device).split(1, 2)
    places = across * x + down * y + shift
    pictures = functional.grid_sample(images, places, "bicubic", "reflection", False)
    return pictures.contiguous(memory_format=torch.channels_last), places


def unframed(pictures: Tensor, framing: Tensor) -> Tensor:
    """Whole pictures, aligned again. A similarity's inverse is its transpose, but for the scale."""
    linear, shift = framing.split(2, 2)
    back = linear.mT / linear[:, :1].square().sum(2, keepdim=True)
    inverse = torch.cat([back, -(back * shift.mT).sum(2, keepdim=True)], 2)
    return framed(pictures, inverse, pictures.shape[2])[0]


def _graded(images: Tensor, grading: Tensor) -> Tensor:
    """Exposure, saturation and white balance."""
    gamma, saturation, gains = grading[..., None, None].split([1, 1, 3], 1)
    images = torch.lerp(grey(images), images, 1 + 0.3 * saturation).clamp(0, 1)
    return (images ** (0.3 * gamma).exp() * (1 + 0.06 * gains)).clamp(0, 1)


def reconstruction_loss(outputs: Tensor, sources: Tensor, is_self: Tensor) -> Tensor:
    """Styleverse, Eq. 4, as a mean over pixels and pairs; other pairs count as zero."""
    return (0.5 * (outputs.float() - sources).square().mean((1, 2, 3)) * is_self).mean()
