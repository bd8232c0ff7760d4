"""The `warp` generator: its options and its codes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from sys_core import INFERENCE, Animator, Code, Face, FaceTracker, Needs, Weights
from sys_core.codes import stack
from sys_core.faces import regions
from sys_core.faces.crops import crop
from sys_core.faces.finding import face_in_crop
from sys_core.faces.pose import Pose
from sys_core.faces.topology import EXPRESSIONS
from sys_plugins.generators.warp import head, motion
from sys_plugins.generators.warp.eyes import paint_drawn_lid, paint_eye
from sys_plugins.generators.warp.mouth import paint_mouth
from sys_plugins.generators.warp.palette import Palette, palette_of
from sys_plugins.generators.warp.presets import PRESETS
from sys_plugins.generators.warp.reshaping import has_drawn_eyes, reshaped
from sys_plugins.generators.warp.sampling import looked_up, resampled
from sys_plugins.generators.warp.turning import turned
from sys_plugins.networks.shapes import SHAPES

JAW = EXPRESSIONS.index("jawOpen")
EFFORTS, CLEAR_SMILE = torch.linspace(0.85, 2.05, 7), 0.7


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
        return [Weights(str(SHAPES))]

    def encode_source(self, images: Tensor) -> Code:
        return stack([self.encode_portrait(x, face_in_crop(self.tracker, x)) for x in images])

    def encode_reference(self, images: Tensor) -> Code:
        return stack([self.encode_motion(x, face_in_crop(self.tracker, x)) for x in images])

    def encode_portrait(self, image: Tensor, face: Face, others: Sequence[Face] = ()) -> Code:
        effort = self._effort_to_smile(image := image.cpu(), face)
        return _batched(self._laid_out(image, face, others) | {"effort": effort})

    def _effort_to_smile(self, image: Tensor, face: Face) -> Tensor:
        """The least multiple of the usual smile that the tracker, shown a small copy, reads as one.

        A stern or tiny mouth needs more, and so does one under a moustache.
        """
        place, size = regions.around(face.landmarks), self.tracker.crop_size
        landmarks = regions.into(
            face.landmarks, regions.nested(regions.inverse(regions.whole(size, size)), place)
        )
        code = self._laid_out(crop(image, place, size), replace(face, landmarks=landmarks), ())
        smile = PRESETS["smile"].code()
        small = code["images"][None]
        tries = torch.stack([_draw(small, code | {"effort": x}, smile) for x in EFFORTS])
        seen = self.tracker.expression(self.tracker.measure(tries)[0])[:, motion.SMILES].mean(1)
        clear = seen > CLEAR_SMILE
        return EFFORTS[clear][0] if clear.any() else EFFORTS[-1]

    def _laid_out(self, image: Tensor, face: Face, others: Sequence[Face]) -> Code:
        colours = palette_of(_pixels(image), regions.as_complex(face.landmarks).numpy())
        code: dict[str, Any] = head.lay_out(image, face, others, self.tracker) | {
            **face.pose._asdict(),
            "images": image,
            "landmarks": face.landmarks,
            "shape": face.pose.remove(face.landmarks),
            "expression": face.expression,
            "palette": torch.from_numpy(colours),
        }
        return code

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

    def mix_expressions(self, amounts: Mapping[str, float]) -> Code:
        code = super().mix_expressions(amounts)
        # What the portrait shows already is taken away once, not once for each expression.
        most = torch.tensor(float(max(amounts.values()))).clamp_max(1)
        return code | {key: code[key].minimum(most) for key in ("undone", "amount")}

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        # A lone picture stays the tensor that it was, by which its table is found again.
        images = source["images"].split(1) if len(rngs) > 1 else [source["images"]]
        frames = [
            _draw(image, _sample(source, i), _sample(reference, i), self.strength, self.only)
            for i, image in enumerate(images)
        ]
        return torch.stack(frames) if len(frames) > 1 else frames[0][None]


def _draw(
    image: Tensor, source: Code, driver: Code, strength: float = 1, only: str | None = None
) -> Tensor:
    before = Pose(*(source[name] for name in Pose._fields))
    is_preset = "lips" in driver
    change = (motion.named if is_preset else motion.driven)(source, driver)
    change = change.times(0 if only == "pose" else strength)
    still = is_preset or only == "expression"
    after = before if still else turned(before, driver, strength)
    moved = head.placed(source, reshaped(source["shape"], change), before, after)

    sample = resampled if is_preset or driver["absolute"] else looked_up
    output = sample(image, head.displacement(source, moved, before, after))
    points = [regions.as_complex(x).numpy() for x in (source["landmarks"], moved)]
    colours = Palette(*source["palette"].numpy())
    scene = _pixels(output), _pixels(image[0]), *points, colours
    paint_mouth(*scene, float(driver["expression"][JAW]))
    for side in (0, 1):
        if has_drawn_eyes(source["shape"]):
            paint_drawn_lid(scene[0], points[1], colours, side, -float(change.eyes[side]))
        else:
            paint_eye(*scene, side)
    return output.clamp_(0, 1)


def _pixels(image: Tensor) -> Any:
    return image.permute(1, 2, 0).numpy()


def _batched(code: Mapping[str, Any]) -> Code:
    return {name: tensor[None] for name, tensor in code.items()}


def _sample(code: Code, index: int) -> Code:
    return {name: tensor[index] for name, tensor in code.items()}
