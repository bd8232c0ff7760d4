"""Lays a mesh over a portrait, and draws the portrait with that mesh moved."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from sys_core import Code, Face, FaceTracker
from sys_core.faces import regions
from sys_core.faces.pose import Pose
from sys_core.faces.topology import EXPRESSIONS
from sys_plugins.generators.warp import head
from sys_plugins.generators.warp.eyes import paint_drawn_lid, paint_eye
from sys_plugins.generators.warp.mouth import paint_mouth
from sys_plugins.generators.warp.palette import Palette, palette_of
from sys_plugins.generators.warp.reshaping import Change, has_drawn_eyes, reshaped
from sys_plugins.generators.warp.sampling import resampled

JAW = EXPRESSIONS.index("jawOpen")


class Aim(NamedTuple):
    """What a face is to become."""

    shape: Tensor  # (478, 3), without its pose
    pose: Pose
    expression: Tensor  # (52,)
    eyes: Tensor
    """What share of its height each eye gains. Only a cartoon's, which the mesh leaves, need it."""

    @classmethod
    def after(cls, change: Change, source: Code, pose: Pose, expression: Tensor) -> Aim:
        return cls(reshaped(source["shape"], change), pose, expression, change.eyes)


def laid_out(image: Tensor, face: Face, others: Sequence[Face], tracker: FaceTracker) -> Code:
    colours = palette_of(_pixels(image), regions.as_complex(face.landmarks).numpy())
    code: dict[str, Any] = head.lay_out(image, face, others, tracker) | {
        **face.pose._asdict(),
        "images": image,
        "landmarks": face.landmarks,
        "shape": face.pose.remove(face.landmarks),
        "expression": face.expression,
        "palette": torch.from_numpy(colours),
    }
    return code


def pose_of(source: Code) -> Pose:
    return Pose(*(source[name] for name in Pose._fields))


def drawn(
    image: Tensor, source: Code, aim: Aim, sample: Callable[[Tensor, Tensor], Tensor] = resampled
) -> Tensor:
    """`image` (1, 3, H, W), which `source` was laid out on, as `aim` has it: (3, H, W)."""
    before = pose_of(source)
    moved = head.placed(source, aim.shape, before, aim.pose)
    output = sample(image, head.displacement(source, moved, before, aim.pose))
    old, new = (regions.as_complex(x).numpy() for x in (source["landmarks"], moved))
    colours = Palette(*source["palette"].numpy())
    scene = _pixels(output), _pixels(image[0]), old, new, colours
    paint_mouth(*scene, float(aim.expression[JAW]))
    for side in (0, 1):
        if has_drawn_eyes(source["shape"]):
            paint_drawn_lid(scene[0], new, colours, side, -float(aim.eyes[side]))
        else:
            paint_eye(*scene, side)
    return output.clamp_(0, 1)


def _pixels(image: Tensor) -> Any:
    return image.permute(1, 2, 0).numpy()
