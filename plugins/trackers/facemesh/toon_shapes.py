"""The landmarks of made-up anime faces."""

import numpy as np
import scipy

from sys_core.faces import topology
from sys_core.faces.pose import mean_face, mirror_order
from sys_core.faces.topology import BROWS, CHIN, EYES, IRISES, LASHES, LIP_RINGS, NOSE_TIP, OVAL


def toon_shape(rng: np.random.Generator) -> np.ndarray:
    """The mean face with a short jaw, large eyes and a small mouth, (478, 3)."""
    u, mean = rng.uniform, mean_face().double().numpy()
    eye_line = mean[EYES[0].outline, 1].mean()
    shape = mean.copy()
    below = np.clip((mean[:, 1] - eye_line) / (mean[CHIN, 1] - eye_line), 0, 1)
    shape[:, 1] -= below * (mean[CHIN, 1] - eye_line) * u(0.12, 0.43)
    shape[:, 0] *= 1 - u(0.05, 0.5) * below**2.5
    shape[:, 2] *= u(0.45, 0.8)
    jaw = shape[CHIN, 1] - eye_line

    placed = {point: shape[point, :2] for point in OVAL}
    width, apart = u(0.22, 0.33), u(0.225, 0.28)
    height = width * (u(0.45, 1.15) if rng.random() < 0.93 else u(0.02, 0.2))
    slant, boxy, rise = u(-0.1, 0.25), u(0.25, 0.7), u(0.25, 0.5)
    steps = -np.cos(np.linspace(0, np.pi, 9))
    along = (steps + np.linspace(-1, 1, 9)) / 2
    arch = (1 - along**2) ** boxy
    for ring, margin in ((EYES[0], 0), (LASHES[0], 0.035)):
        for edge, reach in (
            (ring.upper, -rise * height - margin),
            (ring.lower, (1 - rise) * height + margin),
        ):
            x = along * (width / 2 + margin)
            placed |= dict(
                zip(edge, np.c_[x - apart, eye_line + arch * reach + slant * x], strict=True)
            )
    top, stern = eye_line - rise * height - u(0.06, 0.15), u(-0.25, 0.35)
    for point in BROWS[0]:
        x, y = (mean[point] - mean[BROWS[0]].mean(0))[:2]
        placed[point] = np.array([0.85 * x - apart, top + 0.6 * y + stern * x])
    twin = mirror_order().tolist()
    placed |= {twin[point]: place * [-1, 1] for point, place in placed.items()}

    mouth, half = eye_line + jaw * u(0.6, 0.73), u(0.035, 0.125)
    gap, curve = (u(0.02, 0.13) if rng.random() < 0.3 else 0), u(-0.15, 0.35) * half
    along = np.linspace(-1, 1, 11)
    for index, ring in enumerate(LIP_RINGS):
        lip = 0.007 * index
        for edge, reach in ((ring.upper, -0.3 * gap - lip), (ring.lower, 0.7 * gap + lip)):
            y = mouth + reach * np.sqrt(1 - along**2) - curve * (along**2 - 0.5)
            placed |= dict(zip(edge, np.c_[along * (half + lip / 2), y], strict=True))
    nose = eye_line + (mouth - eye_line) * u(0.45, 0.62)
    for point in (NOSE_TIP, *topology.NOSTRILS):
        placed[point] = [0, nose] + 0.45 * (mean[point] - mean[NOSE_TIP])[:2]

    known = list(placed)
    moves = np.array(list(placed.values())) - shape[known, :2]
    shape[:, :2] += scipy.interpolate.RBFInterpolator(shape[known, :2], moves, kernel="linear")(
        shape[:, :2]
    )
    gaze = np.array([rng.normal(0, 0.07) * width, u(-0.05, 0.08) * height])
    radius = width * u(0.22, 0.37)
    for eye, iris in zip(EYES, IRISES, strict=True):
        rim = radius * np.array([[0, 0], [1, 0], [0, -1], [-1, 0], [0, 1]])
        shape[iris, :2] = shape[[eye.upper[4], eye.lower[4]], :2].mean(0) + gaze + rim
    return shape
