"""Keeps the backdrop still behind a moving head.

The warp drags it along, so that nothing tears. Wherever it shows both before and after the move,
the portrait's own pixel is put back. Only the strip that the head uncovers stays dragged.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from sys_core import Face, FaceTracker
from sys_core.faces import crops, regions

CELLS = 160
"""Across the mask, which is stretched over the whole picture."""
VIEW, VIEW_SIZE = 1.35, 192  # in standard crops, and in pixels
DOUBT = 0.12
"""Whatever is this likely to be the person counts as such: a hat must not be left behind."""


def _grown(mask: Tensor, reach: int) -> Tensor:
    """Still one wherever it was, and nothing from twice `reach` away."""
    side = 2 * reach + 1
    for window, padding in (((side, 1), (reach, 0)), ((1, side), (0, reach))):
        mask = functional.max_pool2d(mask, window, 1, padding)
        mask = functional.avg_pool2d(mask, window, 1, padding, count_include_pad=False)
    return mask


def person_in(image: Tensor, face: Face, tracker: FaceTracker) -> Tensor:
    """(2, CELLS, CELLS): the person with a narrow margin, and with a wide one."""
    if not tracker.gives_foreground:
        return torch.ones(2, CELLS, CELLS)
    view = regions.widened(regions.standard(face.landmarks), VIEW)
    likely = tracker.foreground(crops.crop(image, view, VIEW_SIZE)[None])[0]
    # The face counts, whatever the segmenter makes of a drawing.
    centre, arrow = regions.nested(regions.around(face.landmarks), regions.inverse(view))
    mask = (likely > DOUBT) | ((regions.lattice(VIEW_SIZE) - centre).abs() < 0.6 * arrow.abs())
    narrow = _grown(mask.float(), 2)
    across, down = ((torch.arange(CELLS) + 0.5) * (n / CELLS) - 0.5 for n in image.shape[:0:-1])
    places = (across + 1j * down[:, None] - view[0]) / view[1]
    cells = (places + (1 + 1j)) * (VIEW_SIZE / 2) - (0.5 + 0.5j)
    return crops.sample(torch.cat([narrow, _grown(narrow, 2)]), cells)


def over_still_backdrop(
    sample: Callable[[Tensor, Tensor], Tensor], person: Tensor, image: Tensor, shifts: Tensor
) -> Tensor:
    """What `sample` makes of `image` (1, 3, H, W) and `shifts` (2, H, W), but for the backdrop."""
    height, width = shifts.shape[1:]
    coarse = functional.interpolate(shifts[None], CELLS, mode="nearest-exact")[0]
    origins = torch.complex(coarse[0] * (2 / width), coarse[1] * (2 / height))
    grid = torch.view_as_real(origins + regions.lattice(CELLS))[None]
    arrived = functional.grid_sample(person[None, :1], grid, "bilinear", "border", False)
    free = functional.interpolate((1 - arrived) * (1 - person[1]), (height, width), mode="bilinear")
    return sample(image, shifts).lerp_(image[0], free[0])
