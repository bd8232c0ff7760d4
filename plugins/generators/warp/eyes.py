"""Paints eyeballs and shut lids over a warped face."""

import numpy as np
import scipy

from sys_core.faces.topology import EYES, IRISES
from sys_plugins.generators.warp.palette import Palette
from sys_plugins.generators.warp.slits import Slit, colours_at, mix, ramp


def paint_drawn_lid(
    canvas: np.ndarray, points: np.ndarray, colours: Palette, side: int, shut: float
) -> None:
    """Shuts a cartoon's eye as its artist would: flat skin, and a new stroke for the lashes."""
    if shut < 0.2:
        return
    eye = Slit(points, EYES[side])
    view, places = eye.patch(canvas, 0.4 * eye.length)
    u, v = eye.local(places)
    upper, lower = eye.edges((u - 0.5) / 1.3 + 0.5)
    soft, margin = max(1.0, 0.03 * eye.length), 0.2 * eye.length
    arch = np.sqrt(np.clip(4 * u * (1 - u) + 0.3, 0, 1))
    top, bottom = eye.edges(np.array(0.5))
    closing = ramp((shut - 0.2) / 0.7)
    lid = upper + closing * (
        0.25 * top + 0.75 * bottom - 0.12 * eye.length * (2 * u - 1) ** 2 - upper
    )
    within = ramp(np.minimum(v - upper + margin, lower + margin - v) / (3 * soft)) * ramp(
        (0.72 - np.abs(u - 0.5)) / 0.08
    )
    sides = scipy.spatial.ConvexHull(np.c_[points.real, points.imag]).equations
    inward = -(np.stack([places.real, places.imag], -1) @ sides[:, :2].T + sides[:, 2]).max(-1)
    within = within * ramp(inward / (2 * soft) - 1)
    skin = np.maximum(ramp((lid - v) / soft + 0.5), ramp((shut - 0.75) / 0.15))
    view[...] = mix(view, colours.skin, within * skin * ramp(8 * closing))
    stroke = (
        ramp((0.05 * eye.length * arch - np.abs(v - lid)) / soft + 0.5)
        * ramp(4 * arch)
        * (inward > 0)
    )
    view[...] = mix(view, colours.lash, stroke * ramp(8 * closing))


def paint_eye(
    canvas: np.ndarray,
    picture: np.ndarray,
    before: np.ndarray,
    after: np.ndarray,
    colours: Palette,
    side: int,
) -> None:
    old, new = Slit(before, EYES[side]), Slit(after, EYES[side])
    if old.gap < 0.1 * old.length:
        return
    zoom, soft = new.length / old.length, max(1.0, 0.05 * new.length)
    looks = [
        np.array(slit.local(points[IRISES[side][0]]))
        for slit, points in ((old, before), (new, after))
    ]
    sideways, down = (
        np.clip(looks[1][0] - looks[0][0], -0.25, 0.25),
        looks[1][1] / zoom - looks[0][1],
    )
    shut = float(np.clip(1 - new.gap / (zoom * old.gap), 0, 1))
    if (
        presence := float(ramp((shut + 4 * abs(sideways) + 2 * abs(down) / old.length) / 0.08))
    ) == 0:
        return
    closing = float(ramp((shut - 0.3) / 0.55))
    view, places = new.patch(canvas, old.gap * zoom + 0.2 * new.length if closing else 2)
    u, v = new.local(places)
    upper, lower = new.edges(u)
    gap, arch = lower - upper, np.sqrt(np.clip(4 * u * (1 - u), 0, 1))

    if closing:
        # Stretched over the eye, lashes and crease would be streaks; the lid is smooth skin.
        line = np.clip(0.16 * old.gap * zoom, 0.05 * new.length, 0.075 * new.length)
        height = upper - np.minimum(old.edges(u)[0] * zoom, upper) + 0.08 * new.length
        rise = (upper - line - v) / height
        cover = (
            ramp(rise * height / soft + 0.5) * ramp((1.15 - rise) / 0.5) * ramp(2.5 * arch - 0.3)
        )
        cheek = colours_at(picture, old.place(u, old.edges(u)[1] + (0.3 + 0.2 * rise) * old.length))
        skin = 0.5 * (cheek + colours.skin) * (0.72 + 0.2 * arch * ramp(2.5 * rise))[..., None]
        view[...] = mix(view, skin, 0.7 * closing * cover)
        stroke = ramp((0.6 * line * arch - np.abs(v - upper + 0.3 * line)) / soft + 0.5) * ramp(
            4 * arch
        )
        view[...] = mix(view, colours.lash, 0.8 * closing * stroke)

    # The eyeball stays round behind its lids, and slides as the gaze does.
    back = np.clip(u - sideways * ramp(3.2 * np.minimum(u, 1 - u)), 0, 1)
    top, bottom = old.edges(back)
    stretch = np.maximum(1, gap / (zoom * (bottom - top) + 1e-3))
    depth = bottom - (np.maximum(bottom * zoom, lower) - v) / (zoom * stretch)
    depth = depth - np.clip(down, -0.15 * old.gap, 0.15 * old.gap) * arch
    ball = colours_at(picture, old.place(back, np.clip(depth, top, bottom)))
    ball *= (1 - 0.55 * min(1, 2 * shut) * ramp(1 - (v - upper) / (0.13 * new.length)))[..., None]
    alpha = ramp(np.minimum(v - upper, lower - v) / soft + 0.5) * ramp(gap / soft) * presence
    view[...] = mix(view, ball, alpha)
