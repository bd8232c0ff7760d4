from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional

from sys_core import IdentityEncoder
from sys_core.faces import ARCFACE_POINTS, recrop


class Example(IdentityEncoder):
    """A grey thumbnail of the face. Put a recogniser in its place."""

    label = "Example"
    caveat = "Example compares thumbnails, and is no face recogniser."
    takes_patches = False

    def __init__(self, *, side: PositiveInt = 16) -> None:
        super().__init__()
        self.side, self.width = side, side * side

    def identity(self, faces: Tensor) -> Tensor:
        """Standard crops (B, 3, H, H) in [0, 1] to unit vectors (B, width)."""
        crops = recrop(faces, ARCFACE_POINTS, 112)  # what most recognisers take
        pixels = functional.adaptive_avg_pool2d(crops.mean(1), self.side).flatten(1).float()
        return functional.normalize(pixels - pixels.mean(1, keepdim=True))
