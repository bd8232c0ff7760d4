"""Steadies a face's landmarks from frame to frame, without lagging behind real motion.

The least changes are ignored, those of the tracker's noise averaged, and larger ones followed.
The head, each eye and the mouth decide apart, so a blink passes while the head stands still.
"""

import functools
import math

import torch
from torch import Tensor

from sys_core.faces.pose import Pose, mean_face
from sys_core.faces.record import Face
from sys_core.faces.topology import BROWS, EYES, IRISES, LIPS, MOUTH, SKULL

MEMORY_SECONDS = 0.4
HEAD_NOISE, PART_NOISE = 0.006, 0.004  # in face widths
PARTS = (
    *([*eye.outline, *iris] for eye, iris in zip(EYES, IRISES, strict=True)),
    [*MOUTH.outline, *LIPS.outline],
    [*BROWS[0], *BROWS[1]],
)


@functools.cache
def _shares() -> Tensor:
    """How far each point goes along with each part, (478, parts)."""
    near = [torch.cdist(mean_face(), mean_face()[part]).amin(1) for part in PARTS]
    return (-torch.stack(near, 1) / 0.02).softmax(1)


class Smoother:
    def __init__(self) -> None:
        self._head: Tensor | None = None
        self._shape = mean_face()

    def __call__(self, face: Face, seconds: float) -> Tensor:
        """The steadied landmarks; `seconds` have passed since the last call."""
        pose = face.pose
        head, shape = pose.apply(mean_face()), pose.remove(face.landmarks)
        if self._head is not None:
            least = 1 - math.exp(-seconds / MEMORY_SECONDS)

            def pace(change: Tensor, noise: float) -> Tensor:
                creep, leap = (1 - 1 / (1 + (change / x) ** 4) for x in (0.35 * noise, noise))
                return torch.maximum(least * creep, leap)

            moved = (head - self._head)[SKULL, :2].norm(dim=1).mean() / pose.scale
            head = self._head.lerp(head, pace(moved, HEAD_NOISE))
            squares = (shape - self._shape)[:, :2].square().sum(1)
            changes = torch.stack([squares[part].mean() for part in PARTS]).sqrt()
            shape = self._shape.lerp(shape, _shares() @ pace(changes, PART_NOISE)[:, None])
        self._head, self._shape = head, shape
        return Pose.of(head).apply(shape)
