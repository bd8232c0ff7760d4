"""The frame in which an eye or a mouth is painted, and the brushes.

Arrays are NumPy's, the quicker on patches this small. Points are complex; pictures are (H, W, 3).
"""

import numpy as np
import torch

from sys_core.faces.crops import sample
from sys_core.faces.topology import Opening

STATIONS = np.linspace(-0.03, 1.03, 54)


def ramp(x: np.ndarray | float) -> np.ndarray:
    x = np.minimum(np.maximum(x, 0, dtype=np.float32), 1)
    return x * x * (3 - 2 * x)


def colours_at(picture: np.ndarray, places: np.ndarray) -> np.ndarray:
    points = torch.from_numpy(places.astype(np.complex64).reshape(1, -1))
    colours = sample(torch.from_numpy(picture).permute(2, 0, 1), points)
    return colours[:, 0].T.numpy().reshape(*places.shape, 3)


def mix(under: np.ndarray, over: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return under + alpha[..., None] * (over - under)


class Slit:
    """An opening in its own frame: `u` from 0 to 1 between its corners, `v` down, in pixels."""

    def __init__(self, points: np.ndarray, opening: Opening) -> None:
        self.origin, chord = points[opening.upper[0]], np.diff(points[opening.upper][[0, -1]])[0]
        self.length = max(float(abs(chord)), 1e-3)
        self.way = chord / self.length
        self.outline = points[opening.outline]
        marks = [self.local(points[edge]) for edge in opening]
        self.gap = float(np.max(marks[1][1] - marks[0][1]))
        # Each edge as a table, rounded off between its landmarks.
        nudged = STATIONS + np.array([[-0.03], [0], [0.03]])
        upper, lower = (np.interp(nudged, np.maximum.accumulate(u), v).mean(0) for u, v in marks)
        self._edges = upper + 1j * np.maximum(lower, upper)

    def local(self, places: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        turned = (places - self.origin) * self.way.conjugate()
        return turned.real / self.length, turned.imag

    def place(self, u: np.ndarray, v: np.ndarray) -> np.ndarray:
        return self.origin + self.way * (u * self.length + 1j * v)

    def edges(self, u: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = np.interp(u, STATIONS, self._edges).astype(np.complex64)
        return both.real, both.imag

    def patch(self, canvas: np.ndarray, margin: float) -> tuple[np.ndarray, np.ndarray]:
        """A view of the canvas around the opening, and its pixels' places."""
        rows, columns = (
            np.arange(
                *np.clip([np.floor(x.min() - margin), np.ceil(x.max() + margin)], 0, size),
                dtype=int,
            )
            for x, size in zip((self.outline.imag, self.outline.real), canvas.shape, strict=False)
        )
        if not (len(rows) and len(columns)):
            return canvas[:0, :0], np.zeros((0, 0), np.complex64)
        view = canvas[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
        return view, (columns + 1j * rows[:, None]).astype(np.complex64)
