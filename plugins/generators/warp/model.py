"""The `warp` generator: its options and its codes."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from sys_core import INFERENCE, Animator, Code, Face, FaceTracker, Needs, Weights
from sys_core.codes import stack
from sys_core.faces.finding import face_in_crop
from sys_core.faces.pose import Pose
from sys_core.faces.regions import as_complex
from sys_core.faces.topology import EXPRESSIONS
from sys_plugins.generators.warp import head, motion
from sys_plugins.generators.warp.eyes import paint_drawn_lid, paint_eye
from sys_plugins.generators.warp.mouth import paint_mouth
from sys_plugins.generators.warp.palette import Palette, palette_of
from sys_plugins.generators.warp.presets import PRESETS
from sys_plugins.generators.warp.reshaping import has_drawn_eyes, reshaped
from sys_plugins.generators.warp.turning import turned

JAW = EXPRESSIONS.index("jawOpen")


class Warp(Animator):
    reach = 2.4
    takes_threads, takes_autocast = True, False
    expressions = tuple(PRESETS)

    def __init__(
        self,
        *,
        tracker: Annotated[FaceTracker, Needs("expression")],
        strength: Annotated[float, Field(ge=0, le=2), INFERENCE] = 1.0,
        only: Annotated[Literal["expression", "pose"] | None, INFERENCE] = None,
    ) -> None:
        super().__init__()
        self.tracker, self.strength, self.only = tracker, strength, only

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [Weights(str(motion.SHAPES))]

    def encode_source(self, images: Tensor) -> Code:
        return stack([self.encode_portrait(x, face_in_crop(self.tracker, x)) for x in images])

    def encode_reference(self, images: Tensor) -> Code:
        return stack([self.encode_motion(x, face_in_crop(self.tracker, x)) for x in images])

    def encode_portrait(self, image: Tensor, face: Face, others: Sequence[Face] = ()) -> Code:
        image = image.cpu()
        colours = palette_of(_pixels(image), as_complex(face.landmarks).numpy())
        code: dict[str, Any] = head.lay_out(image, face, others, self.tracker) | {
            **face.pose._asdict(),
            "images": image,
            "landmarks": face.landmarks,
            "shape": face.pose.remove(face.landmarks),
            "expression": face.expression,
            "palette": torch.from_numpy(colours),
        }
        code["effort"] = motion.effort_to_smile(code, face.pose, self.tracker)
        return _batched(code)

    def encode_motion(self, image: Tensor, face: Face, anchor: Face | None = None) -> Code:
        start, now = anchor or face, face.pose
        was = start.pose
        return _batched(
            {
                "shape": now.remove(face.landmarks),
                "expression": face.expression,
                "rotation": now.rotation,
                "anchor": was.remove(start.landmarks),
                "anchor_expression": start.expression,
                "anchor_rotation": was.rotation,
                "shift": (now.centre - was.centre) / was.scale * torch.tensor([1, 1, 0]),
                "zoom": (now.scale / was.scale).log(),
                "absolute": torch.tensor(anchor is None),
            }
        )

    def encode_expression(self, name: str, amount: float) -> Code:
        return _batched({key: amount * x for key, x in PRESETS[name].code().items()})

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        frames = [
            self._draw(
                *({key: x[index] for key, x in code.items()} for code in (source, reference))
            )
            for index in range(len(rngs))
        ]
        return torch.stack(frames) if len(frames) > 1 else frames[0][None]

    def _draw(self, source: Code, driver: Code) -> Tensor:
        before = Pose(*(source[name] for name in Pose._fields))
        is_preset = "lips" in driver
        change = (motion.named if is_preset else motion.driven)(source, driver)
        change = change.times(0 if self.only == "pose" else self.strength)
        still = is_preset or self.only == "expression"
        after = before if still else turned(before, driver, self.strength)
        moved = head.placed(source, reshaped(source["shape"], change), before, after)

        image = source["images"]
        output = _resampled(image, head.displacement(source, moved, before, after))
        points = [as_complex(x).numpy() for x in (source["landmarks"], moved)]
        colours = Palette(*source["palette"].numpy())
        scene = _pixels(output), _pixels(image), *points, colours
        paint_mouth(*scene, float(driver["expression"][JAW]))
        for side in (0, 1):
            if has_drawn_eyes(source["shape"]):
                paint_drawn_lid(scene[0], points[1], colours, side, -float(change.eyes[side]))
            else:
                paint_eye(*scene, side)
        return output.clamp_(0, 1)


def _resampled(image: Tensor, shifts: Tensor) -> Tensor:
    """Bicubic, since bilinear sampling would wipe the grain off whatever moves."""
    height, width = image.shape[1:]
    shifts[0].add_(torch.arange(width) + 0.5).mul_(2 / width)
    shifts[1].add_(torch.arange(height)[:, None] + 0.5).mul_(2 / height)
    # Reflected at the edges here, as grid_sample's own reflection takes as long as its sampling.
    grid = shifts.abs_().sub_(2).abs_().neg_().add_(1).permute(1, 2, 0)
    return functional.grid_sample(image[None], grid[None], "bicubic", "border", False)[0]


def _pixels(image: Tensor) -> Any:
    return image.permute(1, 2, 0).numpy()


def _batched(code: Mapping[str, Any]) -> Code:
    return {name: tensor[None] for name, tensor in code.items()}
