"""The portrait's head pose, from the driver's."""

from collections.abc import Sequence

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from sys_core import Code
from sys_core.faces.pose import Pose

TURN_LIMITS = torch.tensor([25.0, 35.0, 35.0]).deg2rad()  # pitch, yaw, roll
SHIFT_LIMIT, ZOOM_LIMIT = 0.25, 0.1


def _limited(x: Tensor, limit: Tensor | float) -> Tensor:
    """Unchanged up to 60% of the limit, and never beyond it."""
    knee = 0.6 * limit
    return x.sign() * (
        x.abs().clamp_max(knee)
        + (limit - knee) * ((x.abs() - knee).clamp_min(0) / (limit - knee)).tanh()
    )


def turned(pose: Pose, driver: Code, strength: float, gains: Sequence[float]) -> Pose:
    """The portrait's pose after the driver's motion: R = R_d R_anchor^T R_source."""
    start = pose.rotation if driver["absolute"] else driver["anchor_rotation"]
    turn = torch.from_numpy(
        Rotation.from_matrix((driver["rotation"] @ start.T).numpy()).as_rotvec()
    )
    # The nearer a portrait is to a profile, the less of its face there is to turn into view.
    room = ((65 - pose.degrees()[0].abs()) / 42).clamp(0.15, 1)
    limits = TURN_LIMITS * torch.stack([room.sqrt(), room, torch.ones(())])
    turn = _limited(strength * torch.tensor(gains) * turn.float(), limits)
    rotation = torch.from_numpy(Rotation.from_rotvec(turn.numpy()).as_matrix()).float()
    return Pose(
        rotation @ pose.rotation,
        pose.scale * _limited(strength * driver["zoom"], ZOOM_LIMIT).exp(),
        pose.centre + pose.scale * _limited(strength * driver["shift"], SHIFT_LIMIT),
    )
