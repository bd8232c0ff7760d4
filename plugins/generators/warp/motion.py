"""What a driver, or a named expression, does to a face.

Everything is measured from the driver's `rest`: the driver's own face, wearing the portrait's
expression. What the driver does from there, the portrait does too, at its own size.
"""

import functools
from typing import NamedTuple

import torch
from torch import Tensor

from sys_core import Code
from sys_core.faces.pose import mean_face
from sys_core.faces.topology import EXPRESSIONS, EYES, IRISES, MOUTH
from sys_plugins.generators.warp.reshaping import Change, gaps, near_brows, width_of
from sys_plugins.networks.shapes import displaced_by, same_person

OWN_LOOK = 0.15
"""Coefficients differ by about this much between people whose faces are at rest."""
SHUT_EYE, LEAST_OPEN_EYE, SHUT_MOUTH = 0.07, 0.16, 0.012  # gaps that trackers give, over the width
SMILES = [EXPRESSIONS.index(f"mouthSmile{side}") for side in ("Left", "Right")]


class Gains(NamedTuple):
    """Trackers report less motion than there is, and a warp shows less than it is given."""

    skin: float = 1.1
    brows: float = 1.4
    gaze: float = 1.4
    lids: float = 1.12
    turn: tuple[float, float, float] = (1.1, 1.2, 1.0)
    """Pitch, yaw and roll. No side of a head comes into view, so a turn reads as a smaller one."""
    ajar: float = 0
    """As in `Change`. It takes the refiner to draw an eyeball that the portrait does not show."""


@functools.cache
def _by_point(gains: Gains) -> Tensor:
    each = gains.skin + (gains.brows - gains.skin) * near_brows()
    each[IRISES[0] + IRISES[1]] = gains.gaze
    return each


def rest_for(source: Code, driver: Code, gains: Gains) -> Tensor:
    ours, start, now = source["expression"], driver["anchor_expression"], driver["expression"]
    if driver["absolute"]:
        ahead = displaced_by(start - ours)
        # If the driver is the portrait's own sitter, all that differs is expression.
        unexplained = driver["anchor"] - source["shape"] - ahead
        same = same_person(unexplained)
        return driver["anchor"] - (ahead / _by_point(gains)).lerp(ahead + unexplained, same)
    # A portrait keeps its own smile under a straight-faced driver, but does not smile twice.
    rise = ((now - start) / (1.05 - start)).clamp_min(0)
    lacks, keeps = (start - ours - OWN_LOOK).clamp_min(0), (ours - start).clamp_min(0)
    return driver["anchor"] - displaced_by(lacks * (1 + 2 * OWN_LOOK) - keeps * rise)


def driven(source: Code, driver: Code, gains: Gains) -> Change:
    shape, now, rest = source["shape"], driver["shape"], rest_for(source, driver, gains)
    # Shut is shut for everyone, so the lips part as far as the driver's do.
    width = width_of(rest, MOUTH)
    start = gaps(shape, MOUTH) * (width / width_of(shape, MOUTH))
    if not driver["absolute"]:
        start = start.minimum(gaps(driver["anchor"], MOUTH))
    parted, was = ((gap - SHUT_MOUTH * width).clamp_min(0) for gap in (gaps(now, MOUTH), start))
    heights = torch.stack(
        [torch.stack([gaps(x, eye)[4] / width_of(rest, eye) for eye in EYES]) for x in (now, rest)]
    )
    eyes = (heights[0] - heights[1]) / (heights[1].clamp_min(LEAST_OPEN_EYE) - SHUT_EYE)
    return Change(
        rest, _by_point(gains) * (now - rest), parted - was, gains.lids * eyes, gains.ajar
    )


def named(source: Code, preset: Code) -> Change:
    """A named expression, less what the portrait shows of it already."""
    shape, mean, own = source["shape"], mean_face(), source["expression"]
    wanted, rise = preset["expression"].clone(), preset["corners"] * (1 - own[SMILES].mean())
    wanted[SMILES] += (source["effort"] - 1) * wanted[SMILES].clamp_max(1)
    moves = displaced_by(wanted * (1 - 0.8 * own) - preset["undone"] * own)
    corners = mean[[MOUTH.upper[0], MOUTH.upper[-1]], :2]
    near = (-((torch.cdist(mean[:, :2], corners) / 0.11) ** 2)).exp()
    moves[:, 1] -= near @ torch.where(rise > 0, source["effort"] * rise, rise)
    arch = (1 - torch.linspace(-1, 1, len(MOUTH.upper)) ** 2) ** 0.75
    shown = gaps(shape, MOUTH).clamp_min(0) * (width_of(mean, MOUTH) / width_of(shape, MOUTH))
    lips = preset["lips"] * width_of(mean, MOUTH) * arch - preset["amount"] * shown
    return Change(
        mean, moves, lips if preset["undone"].any() else lips.clamp_min(0), preset["eyes"]
    )
