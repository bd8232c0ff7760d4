"""Fills triangles with values that vary linearly between their corners, a scanline at a time."""

import numpy as np


def _runs(counts: np.ndarray) -> np.ndarray:
    """0, 1, ... within each run: [2, 3] gives [0, 1, 0, 1, 2]."""
    ends = counts.cumsum()
    return np.arange(ends[-1] if len(ends) else 0) - (ends - counts).repeat(counts)


def rasterize(corners: np.ndarray, values: np.ndarray, height: int, width: int) -> np.ndarray:
    """Complex `corners` and `values` (T, 3) to a complex field that is zero outside them.

    Later triangles cover earlier ones.
    """
    order = corners.imag.argsort(1)
    points: np.ndarray = np.take_along_axis(corners, order, 1)
    top, middle, bottom = points.T
    at_top, at_middle, at_bottom = np.take_along_axis(values, order, 1).T
    short, long = middle - top, bottom - top
    area = short.real * long.imag - short.imag * long.real
    solid = np.abs(area) > 1e-4
    area = np.where(solid, area, 1)
    across = ((at_middle - at_top) * long.imag - (at_bottom - at_top) * short.imag) / area
    down = ((at_bottom - at_top) * short.real - (at_middle - at_top) * long.real) / area

    first, last = (np.ceil(end.imag).clip(0, height).astype(int) for end in (top, bottom))
    rows = (last - first) * solid
    which = np.arange(len(corners)).repeat(rows)
    y = first[which] + _runs(rows)
    top, middle, bottom = top[which], middle[which], bottom[which]

    def crossing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        return start.real + (y - start.imag) * (end - start).real / (end - start).imag

    above = y < middle.imag
    side = np.where(above, [top, middle], [middle, bottom])
    edges = crossing(top, bottom), crossing(*side)
    left, right = (np.ceil(x).clip(0, width).astype(int) for x in np.sort(edges, 0))
    start = at_top[which] + across[which] * (left - top.real) + down[which] * (y - top.imag)

    lengths = right - left
    steps = _runs(lengths)
    field = np.zeros(height * width, np.complex64)
    field[(y * width + left).repeat(lengths) + steps] = (
        start.repeat(lengths) + across[which].repeat(lengths) * steps
    )
    return field.reshape(height, width)
