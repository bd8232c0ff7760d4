"""Reads the outputs of a BlazeFace detector (Bazarevsky et al., 2019)."""

import torch
from torch import Tensor

from sys_core.faces.regions import MARGIN, as_complex


def likely_faces(
    logits: Tensor, offsets: Tensor, anchors: Tensor, size: int, threshold: float
) -> tuple[Tensor, Tensor]:
    """One view's logits (N,) and offsets (N, 16) at complex `anchors`, as regions and scores.

    Offsets are in pixels: the box's centre and size, then the eyes and four other points.
    """
    kept = logits.sigmoid() > threshold
    centre, extent, left, right = (offsets[kept, :8] * (2 / size)).split(2, 1)
    arrow = MARGIN / 2 * extent.abs().amax(1) * as_complex(right - left).sgn()
    return torch.stack([anchors[kept] + as_complex(centre), arrow], 1), logits[kept].sigmoid()
