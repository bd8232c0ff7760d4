"""Turned squares in a picture: where they lie, and the way in and out of them.

Points are complex numbers, x + iy. A region is two of them, (..., 2): its centre, and the arrow
from there to the middle of its right edge. Its own coordinates run from -1 to 1.
"""

import functools

import torch
from torch import Tensor

from sys_core.faces.topology import EYES, LIPS, NOSE_TIP

Points = tuple[tuple[float, float], ...]

STANDARD_SIZE = 256
STANDARD_POINTS: Points = ((98, 124), (157, 124), (127.5, 162), (99, 184), (156, 184))
"""Eye centres, nose tip and mouth corners; (0, 0) is the centre of the first pixel."""

ARCFACE_POINTS: Points = (
    (38.2946, 51.6963),
    (73.5318, 51.5014),
    (56.0252, 71.7366),
    (41.5493, 92.3655),
    (70.7299, 92.2041),
)
"""The same points in the 112 px crop that most recognisers take."""

MARGIN = 1.5
"""A tracker's crop is this many times as wide as the face."""


def as_complex(points: Tensor) -> Tensor:
    return torch.complex(points[..., 0], points[..., 1])


def square(x: float, y: float, side: float) -> Tensor:
    return torch.tensor([complex(x, y), side / 2])


def whole(height: int, width: int) -> Tensor:
    """The smallest upright square that holds a picture."""
    return square((width - 1) / 2, (height - 1) / 2, max(height, width))


def widened(regions: Tensor, factor: float) -> Tensor:
    return regions * torch.tensor([1, factor])


def around(landmarks: Tensor) -> Tensor:
    """The crop in which a tracker measures a face best: centred, with level eyes."""
    points = as_complex(landmarks)
    level = (points[..., EYES[1].upper[-1]] - points[..., EYES[0].upper[0]]).sgn()
    low, high = torch.view_as_real(points * level.conj()[..., None]).aminmax(dim=-2)
    middle, side = as_complex(low + high) / 2, (high - low).amax(-1)
    return torch.stack([middle * level, MARGIN / 2 * side * level], -1)


def five_points(landmarks: Tensor) -> Tensor:
    points = as_complex(landmarks)
    eyes = [points[..., eye.outline].mean(-1, keepdim=True) for eye in EYES]
    return torch.cat([*eyes, points[..., [NOSE_TIP, LIPS.upper[0], LIPS.upper[-1]]]], -1)


def fitted(points: Tensor, template: Points, size: int) -> Tensor:
    """The `size` px crop in which `points` come nearest to `template`."""
    wanted = as_complex((torch.tensor(template) + 0.5) * (2 / size) - 1)
    centred = points - points.mean(-1, keepdim=True)
    # The least-squares similarity is a fitted line: from face to template, as insightface has it.
    arrow = centred.abs().square().sum(-1) / (centred.conj() * wanted).sum(-1)
    return torch.stack([points.mean(-1) - arrow * wanted.mean(), arrow], -1)


def standard(landmarks: Tensor) -> Tensor:
    return fitted(five_points(landmarks), STANDARD_POINTS, STANDARD_SIZE)


def nested(inner: Tensor, outer: Tensor) -> Tensor:
    """Regions given in `outer`'s coordinates, in the picture's."""
    centre, arrow = outer.unbind(-1)
    return torch.stack([centre + arrow * inner[..., 0], arrow * inner[..., 1]], -1)


def inverse(regions: Tensor) -> Tensor:
    centre, arrow = regions.unbind(-1)
    return torch.stack([-centre / arrow, 1 / arrow], -1)


def out_of(landmarks: Tensor, regions: Tensor) -> Tensor:
    """Landmarks (..., N, 3) from their regions' coordinates to the picture's."""
    centre, arrow = regions[..., None, :].unbind(-1)
    points = centre + arrow * as_complex(landmarks)
    return torch.stack([points.real, points.imag, landmarks[..., 2] * arrow.abs()], -1)


def into(landmarks: Tensor, regions: Tensor) -> Tensor:
    return out_of(landmarks, inverse(regions))


@functools.cache
def lattice(size: int) -> Tensor:
    """The pixel centres (size, size) of a region, in its own coordinates."""
    axis = (torch.arange(size) + 0.5) * (2 / size) - 1
    return axis[None] + 1j * axis[:, None]
