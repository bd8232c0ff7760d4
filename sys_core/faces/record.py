"""What is known of one face in a picture."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from sys_core.faces.pose import Pose


@dataclass(frozen=True)
class Face:
    landmarks: Tensor
    """(478, 3) in the picture's pixels, with (0, 0) at the centre of the first."""

    score: float = 1.0

    expression: Tensor | None = None
    """MediaPipe's 52 coefficients, if the tracker gives them."""

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, right and bottom."""
        (left, top), (right, bottom) = (x.tolist() for x in self.landmarks[:, :2].aminmax(dim=0))
        return left, top, right, bottom

    @cached_property
    def pose(self) -> Pose:
        return Pose.of(self.landmarks)
