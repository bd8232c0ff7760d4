"""Applies the refiner to a picture of any size."""

import torch
from torch import Tensor
from torch.nn import functional

from sys_core import FaceTracker
from sys_core.faces import regions
from sys_core.faces.topology import MOUTH
from sys_plugins.generators.warp.briefing import brief, square_around
from sys_plugins.generators.warp.head import smoothstep
from sys_plugins.generators.warp.network import SIZE, Refiner, Repair, enlarged, shifted, splatted
from sys_plugins.generators.warp.reshaping import width_of

REPAINTED = 0.08
"""Where a colour changes by this much, what was there is gone."""
WIDE_OPEN = (0.16, 0.28)
"""A mouth's gap over its width, between which its painted inside takes over from the refiner's."""


def _resized(maps: Tensor, size: int) -> Tensor:
    return functional.interpolate(maps, size, mode="bilinear", antialias=size < maps.shape[2])


def _sparing_a_wide_mouth(repair: Repair, points: Tensor) -> Repair:
    """Few lessons show one, and the refiner would fill it with a blur of teeth."""
    upper, lower = points[MOUTH.upper], points[MOUTH.lower]
    gap = (lower - upper).norm(dim=1).max() / width_of(points, MOUTH)
    if not (wide := smoothstep((gap - WIDE_OPEN[0]) / (WIDE_OPEN[1] - WIDE_OPEN[0]))):
        return repair
    inside = upper.lerp(lower, torch.linspace(0, 1, 7)[:, None, None]).flatten(0, 1)[None]
    mouth = splatted(inside, torch.ones(1, inside.shape[1], 1), SIZE // 4, 0.05).clamp_max(1)
    share = 1 - wide * enlarged(mouth, SIZE)
    return repair._replace(kept=1 - share * (1 - repair.kept), added=share * repair.added)


def _without_stale_detail(repair: Repair, small: Tensor) -> Repair:
    """The same repair of `small`, which also erases a larger picture's detail where it repaints.

    That detail, such as the edges of painted teeth, is too fine for `added` to cancel.
    """
    flow, kept, added = repair
    moved = shifted(small, flow)
    change = ((kept - 1) * moved + added).abs().mean(1, keepdim=True)
    stale = kept * smoothstep(functional.avg_pool2d(change, 3, 1, 1) / REPAINTED - 0.25)
    return Repair(flow, kept - stale, added + stale * moved)


def mend(
    picture: Tensor, before: Tensor, after: Tensor, refiner: Refiner, tracker: FaceTracker
) -> None:
    """Mends `picture` (3, H, W) in place, where a face went from landmarks `before` to `after`."""
    centre, arrow = square_around(after).tolist()
    side = max(round(2 * arrow.real), 2)
    left, top = (round(x - (side - 1) / 2) for x in (centre.real, centre.imag))
    within = picture[:, max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    square = regions.square(left + (side - 1) / 2, top + (side - 1) / 2, side)
    told = brief(tracker, before, after, square)
    if not within.numel() or told["moves"].abs().max() < 1e-4:
        return
    (height, width), x, y = within.shape[1:], max(-left, 0), max(-top, 0)
    whole = functional.pad(within[None], (x, side - x - width, y, side - y - height), "replicate")
    small = _resized(whole, SIZE)
    inputs = small, *(told[name][None] for name in ("points", "moves", "cues"))
    repair = Repair(*(z.cpu() for z in refiner(*(z.to(refiner.marks.device) for z in inputs))))
    repair = _sparing_a_wide_mouth(repair, told["points"])
    flow, kept, added = _without_stale_detail(repair, small) if side > SIZE else repair
    mended = shifted(whole, flow).mul_(_resized(kept, side)).add_(_resized(added, side))
    within.copy_(mended[0, :, y : y + height, x : x + width].clamp_(0, 1))
