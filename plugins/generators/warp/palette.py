"""The colours of what a portrait does not show, taken from what it does."""

from dataclasses import dataclass

import numpy as np

from sys_core.faces.topology import EYES, LASHES, LIP_RINGS, MOUTH
from sys_plugins.generators.warp.slits import colours_at, ramp

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
CHEEKS = [50, 101, 118, 119, 100, 36, 205, 280, 330, 347, 348, 329, 266, 425, 6, 197, 195]


@dataclass(frozen=True)
class Palette:
    teeth: np.ndarray
    cavity: np.ndarray
    tongue: np.ndarray
    lash: np.ndarray
    skin: np.ndarray


def palette_of(picture: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The rows of a Palette. A grey or sepia picture gives grey or sepia teeth."""

    def ranked(places: np.ndarray, share: float) -> np.ndarray:
        found = colours_at(picture, places.ravel())
        order = np.argsort(found @ LUMA)
        middle = round(share * (len(order) - 1))
        return found[order[max(0, middle - 2) : middle + 3]].mean(0)

    def across(first: list[int], second: list[int]) -> np.ndarray:
        return np.linspace(points[first], points[second], 9)

    eyes = np.concatenate([across(*eye) for eye in EYES])
    lids = np.concatenate(
        [across(eye.upper, lash.upper) for eye, lash in zip(EYES, LASHES, strict=True)]
    )
    skin = ranked(across(CHEEKS[:-1], CHEEKS[1:]), 0.7)
    lip = ranked(across(LIP_RINGS[1].lower[2:-2], LIP_RINGS[3].lower[2:-2]), 0.4)
    darkest = ranked(np.concatenate([eyes.ravel(), across(*MOUTH).ravel()]), 0.02)
    white = ranked(eyes, 0.95)
    # What lips and skin have in common is the picture's cast; what sets them apart is flesh.
    hues = (
        np.stack([skin, lip, white])
        / np.maximum(np.stack([skin, lip, white]) @ LUMA, 0.02)[:, None]
    )
    flesh = ramp(np.abs(hues[0] - hues[1]).max() / 0.14)
    cast = hues[0] + 0.7 * flesh * (np.array([1.03, 1, 0.92]) - hues[0])
    # Under old varnish or a coloured lamp, the whites of the eyes are no whiter than the skin.
    cast += ramp(np.abs(hues[2] - 1).max() / 0.45 - 0.5) * 0.65 * (hues[0] - cast)
    light = max(0.98 * skin @ LUMA, 0.95 * white @ LUMA, min(1.7 * skin @ LUMA, 0.6))
    cavity = 0.65 * np.minimum(darkest, 0.6 * lip) + 0.13 * lip
    lash = np.minimum(ranked(lids, 0.05), 0.5 * (darkest + 0.6 * skin))
    return np.stack(
        [
            (light * cast).clip(0, 1),
            cavity,
            0.75 * lip * hues[1].clip(0.7, 1.2) ** flesh,
            lash,
            skin,
        ]
    ).astype(np.float32)
