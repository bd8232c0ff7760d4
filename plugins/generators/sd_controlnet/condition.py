"""The spatial condition (section 3.4): a drawing of the wanted face, over the blended masks."""

import torch
from PIL import Image, ImageChops, ImageDraw
from torch import Tensor
from torch.nn import functional

from sys_core import Code, FaceTracker
from sys_core.faces import resize
from sys_core.faces.finding import face_in_crop
from sys_core.faces.pose import Pose
from sys_core.faces.topology import BROWS, EYES, IRISES, LIPS, MOUTH, NOSE, NOSTRILS, OVAL
from sys_core.media import as_float, from_pillow
from sys_plugins.networks.shapes import displaced_by, same_person

MASK_SIZE, FINER = 64, 3
SKIN = 64
"""The grey of the face. Every feature is brighter than twice this in some channel."""


def read_faces(tracker: FaceTracker, crops: Tensor) -> Code:
    """Landmarks as shares of the crop's side, coefficients and a small mask, on the processor."""
    with torch.autocast(crops.device.type, enabled=False):
        faces = [face_in_crop(tracker, crop) for crop in crops]
        masks = resize(tracker.foreground(crops.cpu()), MASK_SIZE)
    return {
        "landmarks": (torch.stack([face.landmarks for face in faces]) + 0.5) / crops.shape[2],
        "expression": torch.stack([x for face in faces if (x := face.expression) is not None]),
        "mask": masks > 0.5,
    }


def retargeted(source: Code, driver: Code) -> Tensor:
    """The source's shape, with the driver's expression, pose and place: (B, 478, 3)."""
    with torch.autocast("cpu", enabled=False):
        ours, theirs = (code["landmarks"].cpu() for code in (source, driver))
        shape, pose = Pose.of(ours).remove(ours), Pose.of(theirs)
        shape = shape + displaced_by((driver["expression"] - source["expression"]).cpu())
        # Between two frames of one person, what the coefficients miss is expression too.
        rest = pose.remove(theirs) - shape
        return pose.apply(shape + torch.stack([same_person(x) * x for x in rest]))


def affine_between(first: Tensor, second: Tensor) -> Tensor:
    """The maps (B, 3, 2) that carry one set of landmarks' [x, y, 1] nearest to the other's."""
    with torch.autocast("cpu", enabled=False):
        return torch.linalg.pinv(_homogeneous(first)) @ second[..., :2].cpu()


def _homogeneous(points: Tensor) -> Tensor:
    return functional.pad(points[..., :2].cpu(), (0, 1), value=1)


def laid_over(landmarks: Tensor, others: Tensor) -> Tensor:
    """The same face (B, 478, 2), moved and stretched to lie on another."""
    with torch.autocast("cpu", enabled=False):
        return _homogeneous(landmarks) @ affine_between(landmarks, others)


def picture_laid_over(images: Tensor, landmarks: Tensor, others: Tensor) -> Tensor:
    """The same for the picture that the landmarks are in."""
    back = affine_between(2 * laid_over(landmarks, others) - 1, 2 * landmarks - 1).mT.to(images)
    grid = functional.affine_grid(back, list(images.shape), align_corners=False)
    return functional.grid_sample(images, grid, "bicubic", "reflection", False).clamp(0, 1)


def _drawing(landmarks: Tensor, size: int) -> Tensor:
    side = FINER * size
    points = landmarks[:, :2] * side - 0.5
    picture = Image.new("RGB", (side, side))
    pen = ImageDraw.Draw(picture)

    def along(indices: list[int]) -> list[float]:
        return points[indices].flatten().tolist()

    pen.polygon(along(OVAL), (SKIN,) * 3)
    for line in (NOSE, NOSTRILS):
        pen.line(along(line), "blue", side // 100)
    for brow, eye, iris in zip(BROWS, EYES, IRISES, strict=True):
        pen.polygon(along(brow), "yellow")
        pen.polygon(along(eye.outline), "white")
        # The iris is cut off at the lids, so that a shut eye shows none.
        radius = float((points[iris[1:]] - points[iris[0]]).norm(dim=1).mean())
        opening, disc = Image.new("1", picture.size), Image.new("1", picture.size)
        ImageDraw.Draw(opening).polygon(along(eye.outline), 1)
        ImageDraw.Draw(disc).circle(along(iris[:1]), radius, 1)
        picture.paste("blue", mask=ImageChops.logical_and(opening, disc))
    pen.polygon(along(LIPS.outline), "red")
    pen.polygon(along(MOUTH.outline), "cyan")
    return as_float(from_pillow(picture.reduce(FINER)))


def drawings(landmarks: Tensor, size: int) -> Tensor:
    """Filled features, not dots: they say how far lips and lids part to a fraction of a pixel."""
    return torch.stack([_drawing(points, size) for points in landmarks])


def with_correction(drawn: Tensor, guide_landmarks: Tensor) -> Tensor:
    """Three more channels, grey where the guide's face is right: what it lacks of the drawing."""
    return torch.cat([drawn, (1 + drawn - drawings(guide_landmarks, drawn.shape[2])) / 2], 1)


def _widened(masks: Tensor, cells: int) -> Tensor:
    return functional.max_pool2d(masks.float(), 2 * cells + 1, 1, cells)


def face_area(drawn: Tensor) -> Tensor:
    return functional.adaptive_max_pool2d(drawn.amax(1, keepdim=True), MASK_SIZE) > 0


def feature_area(drawn: Tensor, side: int) -> Tensor:
    """The latent cells on and next to eyes, brows, nose and mouth."""
    features = (drawn.amax(1, keepdim=True) > 2 * SKIN / 255).float()
    return _widened(functional.adaptive_max_pool2d(features, side), 1)


def blended_masks(drawn: Tensor, source: Tensor, driver: Tensor) -> Tensor:
    """Wherever a head is or will be: the dilated union."""
    return _widened(face_area(drawn) | source.cpu() | driver.cpu(), 2)


def composite(drawn: Tensor, area: Tensor, backdrop: Tensor) -> Tensor:
    """The drawing inside the area, and the picture outside."""
    return backdrop.cpu().lerp(drawn, functional.interpolate(area, drawn.shape[2:]))


def feathered(area: Tensor, size: tuple[int, int]) -> Tensor:
    """One within the area, and fading beyond it."""
    soft = functional.avg_pool2d(_widened(area, 2), 5, 1, 2, count_include_pad=False)
    return functional.interpolate(soft, size, mode="bilinear")
