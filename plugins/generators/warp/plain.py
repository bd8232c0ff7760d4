"""The `plain_warp` generator, on which `warp` builds: its options and its codes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import torch
from pydantic import Field
from torch import Tensor

from sys_core import INFERENCE, Animator, Code, Face, FaceTracker, Needs, UserError, Weights
from sys_core.codes import stack
from sys_core.faces import regions
from sys_core.faces.crops import crop
from sys_core.faces.finding import face_in_crop
from sys_plugins.generators.warp import motion
from sys_plugins.generators.warp.drawing import Aim, drawn, laid_out, pose_of
from sys_plugins.generators.warp.presets import PRESETS
from sys_plugins.generators.warp.sampling import looked_up, resampled
from sys_plugins.generators.warp.turning import turned
from sys_plugins.networks.shapes import SHAPES

EFFORTS, CLEAR_SMILE = torch.linspace(0.85, 2.05, 7), 0.7


class PlainWarp(Animator):
    reach = 2.4
    takes_threads, takes_autocast = True, False
    expressions = tuple(PRESETS)
    gains = motion.Gains()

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
        return _batched(laid_out(image, face, others, self.tracker) | {"effort": effort})

    def _effort_to_smile(self, image: Tensor, face: Face) -> Tensor:
        """The least multiple of the usual smile that the tracker, shown a small copy, reads as one.

        A stern or tiny mouth needs more, and so does one under a moustache.
        """
        place, size = regions.around(face.landmarks), self.tracker.crop_size
        landmarks = regions.into(
            face.landmarks, regions.nested(regions.inverse(regions.whole(size, size)), place)
        )
        face = replace(face, landmarks=landmarks)
        code = laid_out(crop(image, place, size), face, (), self.tracker)
        smile = PRESETS["smile"].code()
        small = code["images"][None]
        changes = (motion.named(code | {"effort": x}, smile) for x in EFFORTS)
        aims = (Aim.after(x, code, face.pose, smile["expression"]) for x in changes)
        tries = torch.stack([drawn(small, code, aim) for aim in aims])
        seen = self.tracker.expression(self.tracker.measure(tries)[0])[:, motion.SMILES].mean(1)
        clear = seen > CLEAR_SMILE
        return EFFORTS[clear][0] if clear.any() else EFFORTS[-1]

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
        if self.only == "pose":
            raise UserError(f"{name} is an expression, which only=pose leaves out. Give a driver.")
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
            self._draw(image, _sample(source, i), _sample(reference, i))
            for i, image in enumerate(images)
        ]
        return torch.stack(frames) if len(frames) > 1 else frames[0][None]

    def _aim(self, source: Code, driver: Code) -> Aim:
        pose = pose_of(source)
        if "lips" in driver:
            change = motion.named(source, driver)
        else:
            change = motion.driven(source, driver, self.gains)
            if self.only != "expression":
                pose = turned(pose, driver, self.strength, self.gains.turn)
        change = change.times(0 if self.only == "pose" else self.strength)
        return Aim.after(change, source, pose, driver["expression"])

    def _draw(self, image: Tensor, source: Code, driver: Code) -> Tensor:
        return drawn(image, source, self._aim(source, driver), sampler_for(driver))


def sampler_for(driver: Code) -> Callable[[Tensor, Tensor], Tensor]:
    return resampled if "lips" in driver or driver["absolute"] else looked_up


def _batched(code: Mapping[str, Any]) -> Code:
    return {name: tensor[None] for name, tensor in code.items()}


def _sample(code: Code, index: int) -> Code:
    return {name: tensor[index] for name, tensor in code.items()}
