"""Draws faces' meshes and numbers on their picture."""

from collections.abc import Sequence

from PIL import ImageDraw
from torch import Tensor

from sys_core.faces import topology
from sys_core.faces.record import Face
from sys_core.media import from_pillow, to_pillow

CLOSED = [
    *(opening.outline for opening in (*topology.EYES, topology.MOUTH, topology.LIPS)),
    *(iris[1:] for iris in topology.IRISES),
    *topology.BROWS,
    topology.OVAL,
]
LINES = [*(line + line[:1] for line in CLOSED), topology.NOSE, topology.NOSTRILS]
GREEN = (60, 255, 130)


def overlay(image: Tensor, faces: Sequence[Face]) -> Tensor:
    picture = to_pillow(image)
    pen = ImageDraw.Draw(picture, "RGBA")
    for number, face in enumerate(faces, 1):
        left, top, right, _ = face.box
        width, points = max(1, round((right - left) / 160)), face.landmarks[:, :2].round()
        if right - left > 100:
            for point in points.tolist():
                pen.circle(point, width / 2, (*GREEN, 90))
        for line in LINES:
            pen.line(points[line].flatten().tolist(), GREEN, width)
        size = max(12, (right - left) / 7)
        place = max(left, 0), max(top - size, 0)
        pen.text(place, str(number), GREEN, font_size=size, stroke_width=2, stroke_fill="black")
    return from_pillow(picture)
