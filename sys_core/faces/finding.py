"""Finds the faces of a picture with any tracker: views at several scales, then measuring."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from sys_core.faces import regions
from sys_core.faces.crops import crop
from sys_core.faces.record import Face
from sys_core.faces.topology import POINTS
from sys_core.interfaces import FaceTracker

PRESENT = 0.5
SMALLEST_FACE = 12  # pixels
ZOOMS = (2.5, 6.25)
VIEW_BATCH = 16
STANDARD_BOX = (0.2, 0.29, 0.8, 0.9)


def views(image: Tensor, size: int, thorough: bool) -> Tensor:
    """The picture from afar, for a face that fills it; whole; and in overlapping tiles."""
    height, width = image.shape[1:]
    whole = regions.whole(height, width)
    found = [regions.widened(whole, 2), whole]
    for zoom in ZOOMS if thorough else ():
        if (side := max(height, width) / zoom) < 0.75 * size:
            break
        xs, ys = (
            torch.linspace(side / 2, length - side / 2, math.ceil((length / side - 1) / 0.75) + 1)
            if length > side
            else torch.tensor([length / 2])
            for length in (width, height)
        )
        found += [regions.square(x, y, side) for x, y in itertools.product(xs, ys)]
    return torch.stack(found)


def candidates(tracker: FaceTracker, image: Tensor, thorough: bool = True) -> tuple[Tensor, Tensor]:
    """The detector's regions in the picture, each once, and their scores."""
    places, scores = [], []
    for batch in views(image, tracker.view_size, thorough).split(VIEW_BATCH):
        squares = torch.stack([crop(image, v, tracker.view_size, "zeros") for v in batch])
        for view, (found, score) in zip(batch, tracker.detect(squares), strict=True):
            places.append(regions.nested(found, view))
            scores.append(score)
    all_places, all_scores = torch.cat(places), torch.cat(scores)
    # A face lights up many anchors: the best of each cluster stands for it.
    order, kept = all_scores.argsort(descending=True, stable=True), []
    while len(order):
        kept.append(int(order[0]))
        order = order[apart(all_places[order], all_places[order[0]]) > 0.5]
    return all_places[kept], all_scores[kept]


def apart(first: Tensor, second: Tensor) -> Tensor:
    """How far regions differ in place, size and angle together, in units of their half side."""
    gap = (first - second).abs().sum(-1)
    return gap / torch.maximum(first[..., 1].abs(), second[..., 1].abs())


def measure(
    tracker: FaceTracker, images: Sequence[Tensor], places: Tensor, tolerance: float = 0.03
) -> tuple[Tensor, Tensor]:
    """Landmarks and presence for a region of each picture.

    A face that lies further than `tolerance` from its crop's middle is cropped and measured again.
    """
    places, waiting = places.clone(), torch.arange(len(places))
    landmarks, presence = torch.zeros(len(places), POINTS, 3), torch.zeros(len(places))
    for _ in range(3):
        crops = [crop(images[i], places[i], tracker.crop_size) for i in waiting.tolist()]
        local, presence[waiting] = tracker.measure(torch.stack(crops))
        landmarks[waiting] = regions.out_of(local, places[waiting])
        better = regions.around(landmarks[waiting])
        moved = (apart(better, places[waiting]) > tolerance) & (presence[waiting] > 0.1)
        places[waiting[moved]] = better[moved]
        if not len(waiting := waiting[moved]):
            break
    return landmarks, presence


def with_expressions(tracker: FaceTracker, faces: list[Face]) -> list[Face]:
    if not (faces and tracker.gives_expression):
        return faces
    expressions = tracker.expression(torch.stack([face.landmarks for face in faces]))
    return [replace(face, expression=x) for face, x in zip(faces, expressions, strict=True)]


@torch.no_grad()
def find_faces(tracker: FaceTracker, image: Tensor, thorough: bool = True) -> list[Face]:
    """The faces of a picture (3, H, W), largest first. `thorough` looks for small ones too."""
    image = image.cpu()
    places, scores = candidates(tracker, image, thorough)
    if not len(places):
        return []
    measured = [measure(tracker, [image] * len(part), part) for part in places.split(VIEW_BATCH)]
    landmarks, presence = map(torch.cat, zip(*measured, strict=True))
    places = regions.around(landmarks)
    widths = places[:, 1].abs() * (2 / regions.MARGIN)
    evidence = scores.logit(1e-6) + presence.logit(1e-6)
    real = (evidence > tracker.least_evidence) & (presence > PRESENT) & (widths > SMALLEST_FACE)
    scores = scores * presence
    kept: list[int] = []
    # Of two faces in one place, or of a face and a part of it, the surer and larger one stays.
    for index in (evidence + 3 * widths.log()).argsort(descending=True, stable=True).tolist():
        gaps = (places[kept, 0] - places[index, 0]).abs() / widths[kept].maximum(widths[index])
        if real[index] and (gaps > 0.42).all():
            kept.append(index)
    kept.sort(key=lambda index: -float(widths[index]))
    return with_expressions(tracker, [Face(landmarks[i], float(scores[i])) for i in kept])


def largest_face(tracker: FaceTracker, image: Tensor) -> Face | None:
    """The slow search for small faces runs only if there is no large one."""
    return next(iter(find_faces(tracker, image, False) or find_faces(tracker, image)), None)


@torch.no_grad()
def face_in(tracker: FaceTracker, image: Tensor, box: Sequence[float]) -> Face:
    """The best fit of a face to a box (left, top, right, bottom), however unlikely it looks."""
    left, top, right, bottom = box
    side = regions.MARGIN * max(right - left, bottom - top)
    place = regions.square((left + right) / 2, (top + bottom) / 2, side)
    landmarks, presence = measure(tracker, [image.cpu()], place[None])
    return with_expressions(tracker, [Face(landmarks[0], float(presence))])[0]


def face_in_crop(tracker: FaceTracker, crop: Tensor) -> Face:
    """The face of a standard crop, measured where it should be; its score says if it is there."""
    return face_in(tracker, crop, [crop.shape[2] * share for share in STANDARD_BOX])
