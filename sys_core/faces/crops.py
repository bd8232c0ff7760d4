"""Cuts regions out of pictures, and puts them back."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from sys_core.faces.regions import (
    STANDARD_POINTS,
    STANDARD_SIZE,
    Points,
    as_complex,
    fitted,
    lattice,
    standard,
)
from sys_core.media import as_float


def resize(images: Tensor, size: int | tuple[int, int]) -> Tensor:
    """Antialiased, since aliasing alone moves FID by several points."""
    shape = (size, size) if isinstance(size, int) else size
    if images.shape[-2:] == shape:
        return images
    return functional.interpolate(images.float(), shape, mode="bicubic", antialias=True)


def sample(
    image: Tensor, points: Tensor, padding: str = "border", mode: str = "bilinear"
) -> Tensor:
    """A float picture (C, H, W) at `points` (h, w), as (C, h, w)."""
    height, width = image.shape[1:]
    grid = (torch.view_as_real(points) + 0.5) * torch.tensor([2 / width, 2 / height]) - 1
    return functional.grid_sample(image[None], grid[None].to(image), mode, padding, False)[0]


def bounds(region: Tensor, height: int, width: int) -> tuple[slice, slice]:
    """The rows and columns of a picture that a region covers; at least one of each."""
    centre, arrow = region.tolist()
    reach = abs(arrow.real) + abs(arrow.imag) + 2

    def span(middle: float, length: int) -> slice:
        start = min(max(math.floor(middle - reach), 0), length - 1)
        return slice(start, min(max(math.ceil(middle + reach), start + 1), length))

    return span(centre.imag, height), span(centre.real, width)


def crop(
    image: Tensor, region: Tensor, size: int, padding: str = "border", mode: str = "bilinear"
) -> Tensor:
    """A region of a picture (C, H, W), float or 8-bit, as floats (C, size, size), antialiased."""
    rows, columns = bounds(region, *image.shape[1:])
    part = image[:, rows, columns]
    centre, arrow = region.tolist()
    points = centre - complex(columns.start, rows.start) + arrow * lattice(size)
    if (step := 2 * abs(arrow) / size) > 1.4:
        shape = [max(1, round(side / step)) for side in part.shape[1:]]
        ratio = torch.tensor([shape[1] / part.shape[2], shape[0] / part.shape[1]])
        points = as_complex((torch.view_as_real(points) + 0.5) * ratio - 0.5)
        part = functional.interpolate(part[None], shape, mode="bilinear", antialias=True)[0]
    return sample(as_float(part), points, padding, mode)


def paste(image: Tensor, patch: Tensor, region: Tensor, weight: Tensor | float = 1.0) -> None:
    """Blends a square (3, S, S) back into a float picture, fading out towards its edges."""
    rows, columns = bounds(region, *image.shape[1:])
    size, (centre, arrow) = patch.shape[2], region.tolist()
    edge = (1 - torch.view_as_real(lattice(size)).abs()).div(0.25).clamp(0, 1).prod(-1)
    layers = torch.cat([patch, (edge * weight).expand(1, -1, -1)])[None]
    if (shown := round(2 * abs(arrow))) < size:
        layers, size = resize(layers, max(shown, 2)), max(shown, 2)
    pixels = (
        torch.arange(columns.start, columns.stop)
        + 1j * torch.arange(rows.start, rows.stop)[:, None]
    )
    places = ((pixels - centre) / arrow + (1 + 1j)) * (size / 2) - (0.5 + 0.5j)
    colours, alpha = sample(layers[0], places, "zeros", "bicubic").split(3)
    image[:, rows, columns].lerp_(colours, alpha.clamp(0, 1))


def standard_crop(image: Tensor, landmarks: Tensor, size: int) -> Tensor:
    """Where it runs off the picture, a blurred reflection fills it, as in face data sets."""
    region, (height, width) = standard(landmarks), image.shape[1:]
    sharp = crop(image, region, size, "reflection", "bicubic")
    places = torch.view_as_real(region[0] + region[1] * lattice(size))
    outside = torch.maximum(-places, places - torch.tensor([width - 1, height - 1])).amax(-1)
    blurred = resize(resize(sharp[None], 12), size)[0]
    return sharp.lerp(blurred, (outside / (0.06 * region[1].abs())).clamp(0, 1)).clamp(0, 1)


def recrop(faces: Tensor, template: Points, size: int) -> Tensor:
    """Standard crops of any resolution to the `size` px crop that has its points at `template`."""
    centre, arrow = fitted(as_complex(torch.tensor(STANDARD_POINTS)), template, size)
    grid = (torch.view_as_real(centre + arrow * lattice(size)) + 0.5) * (2 / STANDARD_SIZE) - 1
    # Resizing first makes the warp one to one, so that it does not alias.
    faces = resize(faces, round(STANDARD_SIZE * size / (2 * float(arrow.abs())))).float()
    grid = grid.to(faces.device, non_blocking=True).expand(len(faces), -1, -1, -1)
    return functional.grid_sample(faces, grid, padding_mode="reflection", align_corners=False)
