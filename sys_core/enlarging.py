"""Brings a restyled picture to its source's size, with the detail that the network never saw."""

import torch
from torch import Tensor
from torch.nn import functional

from sys_core.faces import resize
from sys_core.media import as_float

WINDOW, GRAIN, MOST_GAIN = 5, 0.01, 2.5
"""The side over which edges are compared, the size of an edge that is none, and a limit."""


def resized(image: Tensor, height: int, width: int) -> Tensor:
    """Floats of its own. A channel at a time, which keeps a large picture's memory down."""
    result = torch.empty(height, width, 3).permute(2, 0, 1)
    for channel, values in zip(result, image, strict=True):
        channel.copy_(_plane(as_float(values), height, width))
    return result


def enlarged(output: Tensor, seen: Tensor, source: Tensor) -> Tensor:
    """`output` was made from `seen`, which is `source` at another size. All are (3, H, W).

    Where the output's finest edges follow those it was shown, the source's still finer ones are
    added in the same proportion, as in a guided filter (He, Sun and Tang, 2010). So lashes and hair
    are sharp, and pores that a style smoothed away stay away.
    """
    height, width = source.shape[1:]
    result = resized(output, height, width)
    if seen.shape[1] >= height:
        return result
    # Green stands for luma, which spares converting a large picture.
    shown, made = (x - _mean(x, 3) for x in (seen[1:2], output.float()))
    gains = _mean(made * shown, WINDOW) / (_mean(shown.square(), WINDOW) + GRAIN**2)
    unseen = as_float(source[1]) - _plane(seen[1], height, width)
    for channel, gain in zip(result, _mean(gains.clamp(-MOST_GAIN, MOST_GAIN), 3), strict=True):
        spread = functional.interpolate(gain[None, None], (height, width), mode="bilinear")
        channel.addcmul_(spread[0, 0], unseen)
    return result


def _plane(values: Tensor, height: int, width: int) -> Tensor:
    return resize(values[None, None], (height, width))[0, 0]


def _mean(planes: Tensor, side: int) -> Tensor:
    """Over a sliding square; as a convolution, which is several times as fast as pooling."""
    box = planes.new_full((len(planes), 1, side, side), 1 / side**2)
    padded = functional.pad(planes, [side // 2] * 4, "replicate")
    return functional.conv2d(padded, box, groups=len(planes))
