"""Carries hair, neck and backdrop along with the face, on spokes that run out from its outline.

Hair moves rigidly with the skull. Beyond it the motion dies away over just enough distance that
nothing folds, and further out no pixel changes.
"""

import functools
from collections.abc import Sequence

import numpy as np
import scipy
import torch
from torch import Tensor
from torch.nn import functional

from sys_core import Code, Face, FaceTracker
from sys_core.faces import crops, regions
from sys_core.faces.pose import Pose, mean_face
from sys_core.faces.topology import MOUTH
from sys_plugins.generators.warp.raster import rasterize

SPOKES = 48
RINGS = torch.tensor(
    [0, 0.04, 0.09, 0.15, 0.22, 0.3, 0.39, 0.49, 0.6, 0.72, 0.86, 1, 1.15, 1.3, 1.5]
)
"""Distances from the outline, in face widths."""
SKIN = 468
"""The points without the irises."""
EARS = [234, 454]
FIELD_STEPS = 100
"""The motion is drawn at about this many places across the face, and interpolated between."""


def smoothstep(x: Tensor) -> Tensor:
    x = x.clamp(0, 1)
    return x * x * (3 - 2 * x)


@functools.cache
def _triangles() -> tuple[np.ndarray, np.ndarray]:
    """The face's, and those of the spokes, outermost first, down to a fan that fills any crack."""
    flat = mean_face()[:SKIN, :2].numpy().copy()
    # With the mouth open, no triangle joins the two lips other than across the gap.
    line = np.interp(flat[:, 0], *((flat[MOUTH.upper] + flat[MOUTH.lower]) / 2).T)
    flat[:, 1] += (
        0.05 * (flat[:, 1] > line) * np.exp(-((flat[:, 0] / flat[MOUTH.upper[0], 0]) ** 6))
    )
    grid = SKIN + np.arange(len(RINGS) * SPOKES).reshape(-1, SPOKES)
    beside = np.roll(grid, -1, 1)
    quads = [(grid[:-1], grid[1:], beside[1:]), (grid[:-1], beside[1:], beside[:-1])]
    rings = np.stack([np.stack(corners, -1) for corners in quads], 2)[::-1].reshape(-1, 3)
    fan = np.stack([grid[0], beside[0], np.full(SPOKES, 5)], 1)
    return scipy.spatial.Delaunay(flat).simplices, np.concatenate([rings, fan])


def lay_out(image: Tensor, face: Face, others: Sequence[Face], tracker: FaceTracker) -> Code:
    """The spokes of one portrait, which every frame then reuses."""
    landmarks, pose = face.landmarks[:SKIN], face.pose
    points, width = regions.as_complex(landmarks), float(pose.scale)
    centre = points.mean()
    turns = torch.arange(SPOKES) * (2 * torch.pi / SPOKES)
    ways = torch.polar(torch.ones(SPOKES), turns + pose.degrees()[2].deg2rad())

    # Each spoke starts on the convex hull, between two landmarks that it then follows.
    outline = scipy.spatial.ConvexHull(landmarks[:, :2].numpy())
    hull = torch.from_numpy(outline.vertices).long()
    lift = _lift(face.landmarks, torch.from_numpy(outline.equations).float(), width)
    landmarks = landmarks + lift[:SKIN]
    seen = (points[hull] - centre) * ways.conj()[:, None]
    before, after = seen, seen.roll(-1, 1)
    edge = ((before.imag <= 0) & (after.imag > 0)).byte().argmax(1, keepdim=True)
    before, after = before.gather(1, edge).imag, after.gather(1, edge).imag
    share = before / (before - after)
    ends = hull[torch.cat([edge, (edge + 1) % len(hull)], 1)]
    roots = landmarks[ends[:, 0]].lerp(landmarks[ends[:, 1]], share)

    places = regions.as_complex(roots) + width * RINGS[:, None] * ways
    ear_depth = landmarks[EARS, 2].mean()
    depths = roots[:, 2].lerp(ear_depth, smoothstep(RINGS / 0.45)[:, None])
    free = torch.ones(places.shape)
    for other in others:
        middle, arrow = regions.around(other.landmarks)
        free = free * smoothstep(((places - middle).abs() / arrow.abs() - 0.6) / 0.5)
    return {
        "lift": lift,
        "ends": ends,
        "share": share,
        "spokes": torch.stack([places.real, places.imag, depths], -1),
        "hair": _hair(image, face, places, -turns.sin(), tracker),
        "free": free.lerp(torch.ones(()), 1 - smoothstep(RINGS / 0.2)[:, None]),
    }


def _lift(landmarks: Tensor, sides: Tensor, width: float) -> Tensor:
    """Evens the depth out near the outline, (478, 3).

    The sides of a face are seen edge on. Turned as they are, a pixel or two would be smeared
    across them; flattened, they share the stretch with the cheek and the hair.
    """
    flat, depth = landmarks[:, :2], landmarks[:, 2]
    inward = -(flat @ sides[:, :2].T + sides[:, 2]).amax(1) / width
    near = (-((torch.cdist(flat, flat) / (0.05 * width)) ** 2) - depth / (0.6 * width)).softmax(1)
    return functional.pad(((near @ depth - depth) * smoothstep(1 - inward / 0.1))[:, None], (2, 0))


def placed(code: Code, shape: Tensor, before: Pose, after: Pose) -> Tensor:
    """Where a shape's landmarks come to lie in the picture."""
    lift = code["lift"]
    return after.apply(shape + lift @ before.rotation / before.scale)


def _hair(image: Tensor, face: Face, places: Tensor, up: Tensor, tracker: FaceTracker) -> Tensor:
    """How far the head reaches along each spoke: nowhere under the jaw, and furthest on top."""
    limit = 0.75 * smoothstep((up + 0.65) / 1.3)
    if not tracker.gives_foreground:
        return 0.5 * limit
    view = regions.widened(regions.standard(face.landmarks), 1.25)
    mask = tracker.foreground(crops.crop(image, view, 160)[None])[0]
    inside = crops.sample(mask, ((places - view[0]) / view[1] + (1 + 1j)) * 80 - (0.5 + 0.5j))[0]
    reach = (inside[1:] * RINGS.diff()[:, None]).sum(0) + 0.05
    around = functional.pad(reach.clamp(0.3 * limit, limit)[None], (4, 4), "circular")
    return functional.avg_pool1d(functional.max_pool1d(around, 3, 1), 7, 1)[0].minimum(limit)


def displacement(code: Code, moved: Tensor, before: Pose, after: Pose) -> Tensor:
    """For each pixel, the way back to where its colour comes from: (2, H, W), in pixels."""
    landmarks, spokes, width = code["landmarks"][:SKIN], code["spokes"], float(before.scale)
    rigid = regions.as_complex(
        after.apply(before.remove(spokes.flatten(0, 1))) - spokes.flatten(0, 1)
    ).view(spokes.shape[:2])
    moves = regions.as_complex(moved[:SKIN] - landmarks)
    share = code["share"][:, 0]
    own = moves[code["ends"][:, 0]] * (1 - share) + moves[code["ends"][:, 1]] * share - rigid[0]

    beyond = RINGS[:, None] - code["hair"]
    largest = max(float(rigid[beyond <= 0].abs().max()), float(own.abs().max())) / width
    fade = min(0.22 + 2.8 * largest, 0.75)
    carried = (
        rigid * smoothstep(1 - beyond / fade) + own * smoothstep(1 - RINGS / (0.6 * fade))[:, None]
    )
    shifts = torch.cat([moves, (carried * code["free"]).flatten()]).numpy()
    targets = (
        torch.cat([regions.as_complex(x).flatten() for x in (landmarks, spokes)]).numpy() + shifts
    )

    face, around = _triangles()
    far_first = face[np.argsort(-moved[:, 2].numpy()[face].sum(1))]
    triangles = np.concatenate([around[shifts[around].any(1)], far_first])
    height, across = code["images"].shape[1:]
    step = max(1, round(width / FIELD_STEPS))
    corners = (targets[triangles] + (0.5 + 0.5j)) / step - (0.5 + 0.5j)
    field = rasterize(corners, -shifts[triangles], -(-height // step), -(-across // step))
    planes = torch.view_as_real(torch.from_numpy(field)).permute(2, 0, 1).contiguous()
    return functional.interpolate(planes[None], scale_factor=step, mode="bilinear")[
        0, :, :height, :across
    ]
