"""What the refiner is told of a face's motion, and the square of the picture that it is shown."""

import torch
from torch import Tensor

from sys_core import Code, FaceTracker
from sys_core.faces import regions
from sys_core.faces.pose import Pose

MARGIN = 1.3
"""The square is this many times as wide as the face is tall."""


def square_around(landmarks: Tensor) -> Tensor:
    """Upright, so that a repair reaches the picture by resizing alone."""
    centre, arrow = regions.around(landmarks)
    return torch.stack([centre, (arrow.abs() * (MARGIN / regions.MARGIN)).to(centre)])


def brief(tracker: FaceTracker, before: Tensor, after: Tensor, square: Tensor) -> Code:
    """From the landmarks (478, 3) that a face had, and is to have, in a picture's pixels.

    `points` (478, 2) are the new ones in the square. `moves` (478, 5) are in face widths: the
    change of shape, and what a turn adds in the picture. `cues` are coefficients, yaw and pitch.
    """
    both = regions.into(torch.stack([before, after]), square)
    poses = Pose.of(both)
    shapes = poses.remove(both)
    old, new = (regions.as_complex(shapes[0] @ rotation.T) for rotation in poses.rotation)
    # A roll only turns the picture, which needs no mending.
    turn = torch.view_as_real(new - old * (new * old.conj()).sum().sgn())
    cues = torch.cat([2 * tracker.expression(both), poses.degrees()[:, :2] / 15], 1)
    return {
        "points": both[1, :, :2],
        "moves": torch.cat([shapes[1] - shapes[0], turn], 1),
        "cues": torch.cat([cues[1], cues[1] - cues[0]]),
    }
