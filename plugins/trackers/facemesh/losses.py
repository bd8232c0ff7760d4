"""The terms that facemesh minimises."""

import functools

import torch
from torch import Tensor
from torch.nn import functional

from sys_core.faces import topology
from sys_core.faces.regions import MARGIN, lattice
from sys_plugins.trackers.facemesh.detector import STRIDE

OPENINGS = (*topology.EYES, topology.MOUTH)
UPPER, LOWER = ([p for opening in OPENINGS for p in opening[edge][1:-1]] for edge in (0, 1))


@functools.cache
def _point_weights() -> Tensor:
    weights = torch.ones(topology.POINTS, 1)
    for part in (*(o.outline for o in (*OPENINGS, topology.LIPS)), *topology.IRISES):
        weights[part] = 4
    weights[topology.OVAL + topology.BROWS[0] + topology.BROWS[1]] = 2
    return weights / weights.mean() * torch.tensor([1, 1, 0.5])


def landmark_loss(made: Tensor, wanted: Tensor, exact: Tensor) -> Tensor:
    error = functional.smooth_l1_loss(
        made, wanted[:, : made.shape[1]], reduction="none", beta=0.005
    )
    return ((error * _point_weights()[: made.shape[1]].to(made)).mean((1, 2)) * exact).mean()


def gap_loss(made: Tensor, wanted: Tensor, exact: Tensor) -> Tensor:
    """How far lids and lips are apart: a pixel there is the difference between open and shut."""
    error = (made - wanted)[..., :2]
    return ((error[:, UPPER] - error[:, LOWER]).abs().mean((1, 2)) * exact).mean()


def presence_loss(logits: Tensor, faces: int) -> Tensor:
    """The first `faces` crops hold one. The two kinds weigh the same, however few the others."""
    return functional.softplus(-logits[:faces]).mean() + functional.softplus(logits[faces:]).mean()


def detection_losses(
    logits: Tensor, offsets: Tensor, places: Tensor, size: int
) -> tuple[Tensor, Tensor]:
    """Scores and boxes of square scenes, for the faces' regions `places` (B, K, 2)."""
    centre, arrow = places[:, None].unbind(-1)  # (B, 1, K)
    away = centre - lattice(size // STRIDE).flatten()[:, None].to(places.device)
    reach = (0.13 * arrow.abs()).clamp_min(1.6 * STRIDE / size)
    distance, nearest = torch.where(arrow != 0, away.abs() / reach, torch.inf).min(-1, keepdim=True)
    positive, negative = distance[..., 0] < 1, distance[..., 0] > 2.5
    # A scene's worst mistakes count, since a single one is a false face.
    false = functional.softplus(logits).masked_fill(~negative, 0).topk(8, 1).values.mean()
    if not positive.any():
        return false, 0 * offsets.sum()
    away, arrow = (x.expand_as(away).gather(-1, nearest)[..., 0][positive] for x in (away, arrow))
    side = 2 / MARGIN * arrow.abs()
    points = [away, side * (1 + 1j), away + arrow * (-0.26 - 0.25j), away + arrow * (0.26 - 0.25j)]
    wanted = torch.view_as_real(torch.stack(points, 1)).flatten(1)
    # Each face counts alike, however many anchors it covers.
    weights = 1 / (0.13 * arrow.abs()).clamp_min(1.6 * STRIDE / size).square()
    weights = weights / weights.sum()
    error = (offsets[positive][:, :8] * (2 / size) - wanted).abs().mean(1) / side
    return false + weights @ functional.softplus(-logits[positive]), weights @ error
