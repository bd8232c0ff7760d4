"""Paints the inside of a mouth, which no warp can stretch into being."""

import numpy as np
import scipy

from sys_core.faces.topology import MOUTH
from sys_plugins.generators.warp.palette import Palette
from sys_plugins.generators.warp.slits import Slit, colours_at, mix, ramp

TOOTH_EDGES = np.array([0, 0.155, 0.275, 0.375, 0.455, 0.52, 0.58])
"""From the middle of the upper row outwards, in mouth widths at rest."""


def paint_mouth(
    canvas: np.ndarray,
    picture: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    colours: Palette,
    jaw: float,
) -> None:
    old, new = Slit(before, MOUTH), Slit(after, MOUTH)
    size = (old.length + new.length) / 2
    had = max(old.gap, 0)
    if (presence := float(ramp(abs(new.gap - had) / (0.025 * size)))) == 0 or new.gap <= 0:
        return
    view, places = new.patch(canvas, 2)
    u, v = new.local(places)
    upper, lower = new.edges(u)
    soft = max(1.0, 0.018 * size)
    under, over, gap = v - upper, lower - v, lower - upper
    alpha = ramp(np.minimum(under, over) / soft + 0.5) * ramp(gap / (1.5 * soft)) * presence

    # Teeth stand on an arch, so they narrow and darken towards the corners.
    x = (u - 0.5) * new.length / size
    middle = np.array(new.edges(np.array(0.5)))
    # What the lips bare is teeth, but for the gap that the jaw opens between them.
    bared = max(new.gap - size * (0.01 + 0.5 * jaw), 0.4 * new.gap)
    drop = min(0.78 * bared, 0.18 * size)
    bite = middle[0] + drop + 0.55 * (upper - middle[0]).clip(None, 0) - 0.1 * size * x**2
    along = np.interp(np.abs(x), TOOTH_EDGES, np.arange(len(TOOTH_EDGES)))
    seam = np.exp(-(((along - along.round()) / 0.13) ** 2))
    shade = 1 - 0.85 * ramp((np.abs(2 * u - 1) - 0.3) / 0.7)
    floor = ramp((v - middle[0] - 0.45 * new.gap) / (0.4 * new.gap + soft)) * shade
    inside = mix(colours.cavity, colours.tongue, floor * ramp(new.gap / (0.35 * size)) * 0.85)
    low_edge = middle[1] - min(bared - drop, 0.13 * size) + 0.25 * (lower - middle[1])
    low = ramp((v - low_edge) / (1.5 * soft) + 0.3) * shade**2 * 0.7
    inside = mix(inside, colours.teeth, low * ramp(new.gap / (0.12 * size) - 0.5))
    enamel = ramp((bite - 0.012 * size * seam - v) / (1.2 * soft) + 0.5)
    lit = shade * (1 - 0.2 * seam) * (0.62 + 0.38 * ramp(under / (0.06 * size)))
    inside = mix(
        inside, mix(colours.cavity, colours.teeth, lit * ramp(new.gap / (0.09 * size))), enamel
    )

    # The picture's own grain, lifted from the chin.
    chin = colours_at(picture, places - new.origin + old.origin + 0.4j * old.way * old.length)
    grain = chin - scipy.ndimage.uniform_filter(chin, (3, 3, 1))
    inside = inside + 0.7 * grain.clip(-0.08, 0.08)

    if (own := float(ramp(had / (0.06 * size) - 0.7))) > 0:
        # Teeth that the portrait shows stay its own: the upper ones hang from the upper lip.
        top, bottom = old.edges(u)
        shown = bottom - top
        hangs = ramp((0.75 * shown - under) / soft + 0.5)
        stands = ramp((0.25 * shown - over) / soft + 0.5)
        inside = mix(inside, colours_at(picture, old.place(u, bottom - over)), own * stands)
        inside = mix(inside, colours_at(picture, old.place(u, top + under)), own * hangs)
    view[...] = mix(view, inside, alpha)
