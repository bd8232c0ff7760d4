import torch
from torch import Tensor

from sys_core import FaceTracker
from sys_core.faces import regions
from sys_core.faces.pose import mean_face


class Example(FaceTracker):
    """Takes the middle of each view for an average face. Put a detector and a mesh in its place."""

    view_size, crop_size = 128, 192

    def __init__(self, *, least_contrast: float = 0.05) -> None:
        super().__init__()
        self.least_contrast = least_contrast

    def _chance(self, squares: Tensor) -> Tensor:
        return (40 * (squares.std((1, 2, 3)) - self.least_contrast)).sigmoid()

    def detect(self, views: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each view, regions (N, 2) and scores (N,). A view runs from -1 to 1."""
        return [(regions.square(0, 0, 1)[None], chance[None]) for chance in self._chance(views)]

    def measure(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Landmarks (B, 478, 3) in the crop, from -1 to 1, and the chance of a face (B,)."""
        landmarks = regions.into(mean_face(), regions.around(mean_face()))
        return torch.stack([landmarks] * len(crops)), self._chance(crops)
