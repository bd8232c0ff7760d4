"""Applies the refiner to a picture of any size."""

from torch import Tensor
from torch.nn import functional

from sys_core import FaceTracker
from sys_core.faces import regions
from sys_plugins.generators.warp.briefing import brief, square_around
from sys_plugins.generators.warp.head import smoothstep
from sys_plugins.generators.warp.network import SIZE, Refiner, Repair, shifted

REPAINTED = 0.08
"""Where a colour changes by this much, what was there is gone."""


def _resized(maps: Tensor, size: int) -> Tensor:
    return functional.interpolate(maps, size, mode="bilinear", antialias=size < maps.shape[2])


def _without_stale_detail(small: Tensor, repair: Repair) -> tuple[Tensor, Tensor]:
    """The same repair of `small`. Of a larger picture it also erases what is too fine for `added`
    to cancel, such as the edges of the teeth that it paints over."""
    flow, kept, added = repair
    moved = shifted(small, flow)
    change = ((kept - 1) * moved + added).abs().mean(1, keepdim=True)
    stale = kept * smoothstep(functional.avg_pool2d(change, 3, 1, 1) / REPAINTED - 0.25)
    return kept - stale, added + stale * moved


def mend(
    picture: Tensor, before: Tensor, after: Tensor, refiner: Refiner, tracker: FaceTracker
) -> None:
    """Mends `picture` (3, H, W) in place, where a face went from landmarks `before` to `after`."""
    centre, arrow = square_around(after).tolist()
    side = max(round(2 * arrow.real), 2)
    left, top = (round(x - (side - 1) / 2) for x in (centre.real, centre.imag))
    within = picture[:, max(top, 0) : max(top + side, 0), max(left, 0) : max(left + side, 0)]
    if not within.numel():
        return
    square = regions.square(left + (side - 1) / 2, top + (side - 1) / 2, side)
    told = brief(tracker, before, after, square)
    if told["moves"].abs().max() < 1e-4:
        return
    (height, width), x, y = within.shape[1:], max(-left, 0), max(-top, 0)
    whole = functional.pad(within[None], (x, side - x - width, y, side - y - height), "replicate")
    inputs = (
        (small := _resized(whole, SIZE)),
        *(told[name][None] for name in ("points", "moves", "cues")),
    )
    flow, kept, added = (z.cpu() for z in refiner(*(z.to(refiner.marks.device) for z in inputs)))
    if side > SIZE:
        kept, added = _without_stale_detail(small, Repair(flow, kept, added))
    mended = shifted(whole, flow).mul_(_resized(kept, side)).add_(_resized(added, side))
    within.copy_(mended[0, :, y : y + height, x : x + width].clamp_(0, 1))
