"""Gives a portrait's landmarks a change that was made on another face."""

import functools
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sys_core.faces.pose import mean_face
from sys_core.faces.topology import BROWS, EYES, IRISES, LASHES, MOUTH, Opening

TALLEST_REAL_EYE, LOWEST_BROW = 0.11, 0.052  # in face widths


def gaps(shape: Tensor, opening: Opening) -> Tensor:
    return shape[opening.lower, 1] - shape[opening.upper, 1]


def width_of(shape: Tensor, opening: Opening) -> Tensor:
    return (shape[opening.upper[-1], :2] - shape[opening.upper[0], :2]).norm()


class Pull(NamedTuple):
    """How the points around an opening go along with it."""

    near: Tensor  # (478, 1)
    upper: Tensor  # (478, points of an edge)
    lower: Tensor


@functools.cache
def _pulls() -> list[Pull]:
    mean, pulls = mean_face()[:, :2], []
    for index, opening in enumerate((*EYES, MOUTH)):
        line = (mean[opening.upper] + mean[opening.lower]) / 2
        weights = np.stack([np.interp(mean[:, 0], line[:, 0], row) for row in np.eye(len(line))], 1)
        columns = torch.from_numpy(weights).float()
        below = mean[:, 1] > columns @ line[:, 1]
        is_eye = opening is not MOUTH
        # Lashes and lips keep their thickness; the skin beyond them gives way.
        firm = LASHES[index].outline if is_eye else []
        away = torch.cdist(mean, mean[opening.outline + firm]).amin(1)
        reach = (0.035, 0.04) if is_eye else (0.12, 0.35)
        sides = [
            (-((away / r) ** 2)).exp() * side
            for r, side in zip(reach, (~below, below), strict=True)
        ]
        upper, lower = (columns * side[:, None] for side in sides)
        for matrix, edge, other in ((upper, *opening), (lower, *opening[::-1])):
            matrix[other], matrix[edge] = 0, torch.eye(len(edge))
        near = (-((away / (0.06 if is_eye else 0.25)) ** 2)).exp()
        pulls.append(Pull(near[:, None], upper, lower))
    return pulls


class Change(NamedTuple):
    """What happened to the face `rest`."""

    rest: Tensor
    moves: Tensor  # (478, 3)
    lips: Tensor
    """How much further they part, at each of their points."""
    eyes: Tensor
    """What share of its own height each eye gains: -1 shuts it, however large it is."""
    ajar: float = 0
    """Up to this height over its width, an eye opens as far as `moves` say: a shut one can."""

    def times(self, strength: float) -> Change:
        moves, lips, eyes = (strength * x for x in (self.moves, self.lips, self.eyes))
        return self._replace(moves=moves, lips=lips, eyes=eyes)


@functools.cache
def near_brows() -> Tensor:
    """(478, 1): one on the brows, falling to nothing around them."""
    away = torch.cdist(mean_face(), mean_face()[BROWS[0] + BROWS[1]]).amin(1, keepdim=True)
    return (-((away / 0.07) ** 2)).exp()


def has_drawn_eyes(shape: Tensor) -> bool:
    return bool(max(gaps(shape, eye).max() for eye in EYES) > TALLEST_REAL_EYE)


def reshaped(shape: Tensor, made: Change) -> Tensor:
    """`shape` after the same change, at the size of its own eyes and mouth."""
    rest, change, lips, eyes, ajar = made
    # A lid that travelled the height of a cartoon's eye would drag brow and hair down with it.
    eyes = 1 + (eyes.clamp(-0.2, 0.15) if has_drawn_eyes(shape) else eyes)
    openings, pulls = (*EYES, MOUTH), _pulls()
    sizes = [(width_of(shape, part) / width_of(rest, part)).clamp(0.3, 1.6) for part in openings]
    gain = 1 + sum(pull.near * (size - 1) for pull, size in zip(pulls, sizes, strict=True))
    target = shape + gain * change
    # A brow that sits low already must not be pushed over its eye.
    brows, lids = BROWS[0] + BROWS[1], [eye.upper[4] for eye in EYES]
    room = (shape[lids, 1].mean() - shape[brows, 1].mean() - LOWEST_BROW).clamp_min(0.012)
    target[:, 1] -= near_brows()[:, 0] * ((target - shape)[brows, 1].mean() - room).clamp_min(0)
    for index, (opening, pull) in enumerate(zip(openings, pulls, strict=True)):
        gap = gaps(shape, opening)
        if opening is MOUTH:
            wanted, upper_share = gap + sizes[index] * lips, 0.3
        else:
            wanted, upper_share = gap * eyes[index].clamp(0, 1.4), 0.9
            if ajar and eyes[index] > 1:
                arch = 1 - torch.linspace(-1, 1, len(gap)) ** 2
                opened = gap + sizes[index] * gaps(change, opening)
                wanted = wanted.maximum(opened.minimum(ajar * width_of(shape, opening) * arch))
        excess = gaps(target, opening) - wanted.clamp_min(gap.clamp_max(0))
        target[:, 1] += (upper_share * pull.upper - (1 - upper_share) * pull.lower) @ excess
    for eye, iris, size in zip(EYES, IRISES, sizes, strict=False):
        corners = [eye.upper[0], eye.upper[-1]]
        look = change[iris[0]] - change[corners].mean(0)
        target[iris] = shape[iris] + (target - shape)[corners].mean(0) + size * look
    return target
