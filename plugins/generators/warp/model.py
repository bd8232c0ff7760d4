"""The `warp` generator: `plain_warp`, and a refiner that learns to mend what it draws."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Annotated, ClassVar, Literal

import torch
from pydantic import Field, PositiveInt
from torch import Tensor

from sys_core import (
    INFERENCE,
    TRAINING,
    Batch,
    Code,
    Face,
    FaceSet,
    FaceTracker,
    Needs,
    Trainable,
)
from sys_core.codes import stack
from sys_core.training.muon import Muon
from sys_plugins.generators.warp import losses
from sys_plugins.generators.warp.backdrop import over_still_backdrop, person_in
from sys_plugins.generators.warp.drawing import drawn
from sys_plugins.generators.warp.lessons import Course
from sys_plugins.generators.warp.mending import mend
from sys_plugins.generators.warp.motion import Gains
from sys_plugins.generators.warp.network import Refiner
from sys_plugins.generators.warp.plain import PlainWarp, sampler_for
from sys_plugins.generators.warp.reshaping import has_drawn_eyes
from sys_plugins.networks.pairs import LossWeight

REFINED_GAINS = Gains(skin=1.0, brows=1.2, gaze=1.3, lids=1.1, ajar=0.3)
"""Lower, as the refiner makes up for some of what a warp does not show."""
VIEW_JITTER = 0.02


class Warp(PlainWarp, Trainable):
    learning_rate: ClassVar[float] = 2e-3
    gradient_limit: ClassVar[float] = 2.0
    batch_size: ClassVar[int] = 8

    def __init__(
        self,
        *,
        tracker: Annotated[FaceTracker, Needs("expression")],
        reader: Annotated[FaceTracker | None, TRAINING, Needs("expression")] = None,
        strength: Annotated[float, Field(ge=0, le=2), INFERENCE] = 1.0,
        only: Annotated[Literal["expression", "pose"] | None, INFERENCE] = None,
        refine: Annotated[bool, INFERENCE] = True,
        lessons: Annotated[PositiveInt, TRAINING] = 12_000,
        round_trips: Annotated[float, Field(ge=0, le=1), TRAINING] = 0.4,
        whole_face: Annotated[bool, TRAINING] = False,
        realism: LossWeight = 0.5,
        bf16: Annotated[bool, TRAINING] = False,
    ) -> None:
        super().__init__(tracker=tracker, strength=strength, only=only)
        self.reader, self.refine = reader, refine
        self.lessons, self.round_trips = lessons, round_trips
        self.whole_face, self.realism, self.bf16 = whole_face, realism, bf16
        self.refiner = Refiner()
        if refine:
            self.gains = REFINED_GAINS

    def encode_portrait(self, image: Tensor, face: Face, others: Sequence[Face] = ()) -> Code:
        code = super().encode_portrait(image, face, others)
        if self.refine:
            code["person"] = person_in(image.cpu(), face, self.tracker)[None]
        return code

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        return super().generate(source, reference, rngs).to(self.refiner.marks.device)

    def _draw(self, image: Tensor, source: Code, driver: Code) -> Tensor:
        if not self.refine:
            return super()._draw(image, source, driver)
        aim = self._aim(source, driver)
        sample = partial(over_still_backdrop, sampler_for(driver), source["person"])
        picture = drawn(image, source, aim, sample)
        # It never saw a cartoon move, and would smudge the lines of its mouth.
        if not has_drawn_eyes(source["shape"]):
            after = aim.pose.apply(aim.shape)
            mend(picture, source["landmarks"], after, self.refiner, self.tracker)
        return picture

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        return Muon(parameters, betas=self.betas)

    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        self.course = Course(faces, self.tracker, self.round_trips)
        self.scaffold = losses.Objective(self.whole_face, self.realism, self.bf16)

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        numbers = torch.randint(self.lessons, (size,), generator=rng).tolist()
        batch = stack([self.course.lesson(number) for number in numbers])
        return batch | {
            "colours": losses.recolouring(size, rng),
            "view": batch["view"] + VIEW_JITTER * torch.randn(size, 2, 2, generator=rng),
        }

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        # Places need fp32, so only the convolutions follow `bf16`.
        with torch.autocast(batch["view"].device.type, enabled=False):
            batch = batch | {
                name: losses.recoloured(batch[name], batch["colours"])
                for name in ("pictures", "wanted")
            }
            inputs = (batch[name] for name in ("pictures", "points", "moves", "cues"))
            repair = self.refiner(*inputs, self.bf16)
            return dict(self.scaffold(repair, batch, self.reader or self.tracker))
