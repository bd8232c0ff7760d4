"""Head pose, as the similarity that carries the mean face onto a face's landmarks.

Landmarks are (..., 478, 3): x to the right, y down and z away from the camera, all in one unit.
"""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from sys_core.faces.topology import SKULL


@functools.cache
def mean_face() -> Tensor:
    """Symmetric, facing the camera, one unit wide, and centred on its SKULL points."""
    return torch.from_numpy(np.loadtxt(Path(__file__).with_name("mean_face.txt"), np.float32))


@functools.cache
def mirror_order() -> Tensor:
    """Each point's twin on the other side of the face."""
    twins = mean_face().double() * torch.tensor([-1, 1, 1])
    return torch.cdist(twins, mean_face().double()).argmin(1)


class Pose(NamedTuple):
    rotation: Tensor  # (..., 3, 3)
    scale: Tensor  # (..., 1, 1), about the face's width
    centre: Tensor  # (..., 1, 3)

    @classmethod
    def of(cls, landmarks: Tensor, template: Tensor | None = None) -> Pose:
        """The least-squares fit on the skull (Umeyama, 1991), from `template` or the mean face."""
        model = (mean_face() if template is None else template).to(landmarks)[..., SKULL, :]
        centre = landmarks[..., SKULL, :].mean(-2, keepdim=True)
        u, spread, v = torch.linalg.svd((landmarks[..., SKULL, :] - centre).mT @ model)
        signs = torch.ones_like(spread)
        signs[..., 2] = torch.linalg.det(u @ v).sign()
        scale = (spread * signs).sum(-1) / model.square().sum((-1, -2))
        return cls(u * signs[..., None, :] @ v, scale[..., None, None], centre)

    def apply(self, shape: Tensor) -> Tensor:
        return self.scale * shape @ self.rotation.mT + self.centre

    def remove(self, landmarks: Tensor) -> Tensor:
        return (landmarks - self.centre) @ self.rotation / self.scale

    def degrees(self) -> Tensor:
        """Yaw, pitch and roll (..., 3): positive to the picture's right, down, and clockwise."""
        r = self.rotation
        yaw = r[..., 2, 0].clamp(-1, 1).asin()
        pitch, roll = r[..., 2, 1].atan2(r[..., 2, 2]), r[..., 1, 0].atan2(r[..., 0, 0])
        return torch.stack([yaw, pitch, roll], -1).rad2deg()
