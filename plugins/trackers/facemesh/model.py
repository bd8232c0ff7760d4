"""The `facemesh` tracker."""

from typing import Annotated, ClassVar

import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor, nn
from torch.nn import functional

from sys_core import (
    INFERENCE,
    TRAINING,
    Batch,
    FaceSet,
    FaceTracker,
    Generator,
    Needs,
    Trainable,
    UserError,
    Weights,
)
from sys_core.faces import resize
from sys_core.faces.pose import Pose, mean_face, mirror_order
from sys_core.faces.regions import lattice
from sys_core.faces.topology import EXPRESSIONS, POINTS
from sys_plugins.networks.blazeface import likely_faces
from sys_plugins.networks.pairs import LossWeight
from sys_plugins.trackers.facemesh import lessons, losses, mesh, starting
from sys_plugins.trackers.facemesh.augment import Draw
from sys_plugins.trackers.facemesh.detector import STRIDE, Detector
from sys_plugins.trackers.facemesh.segmenter import MASK_SIZE, TEMPERATURE, Segmenter


class FaceMesh(FaceTracker, Trainable):
    label = "facemesh"
    gives_expression = gives_foreground = True
    view_size, crop_size = 192, mesh.SIZE
    least_evidence = 9.0
    learning_rate: ClassVar[float] = 6e-4
    gradient_limit: ClassVar[float] = 20.0
    batch_size: ClassVar[int] = 16

    def __init__(
        self,
        *,
        teacher: Annotated[FaceTracker | None, TRAINING, Needs("expression")],
        rough_teacher: Annotated[FaceTracker | None, TRAINING],
        augmenter: Annotated[Generator | None, TRAINING],
        wheel: Annotated[str, TRAINING] = "mediapipe-0.10.21.whl",
        photos: Annotated[tuple[str, ...], TRAINING] = ("photo", "wild", "video"),
        rough: Annotated[tuple[str, ...], TRAINING] = ("anime",),
        restyled: Annotated[NonNegativeInt, TRAINING] = 1000,
        toons: Annotated[NonNegativeInt, TRAINING] = 1500,
        recolour: Annotated[float, Field(ge=0, le=1), TRAINING] = 0.4,
        presence_weight: LossWeight = 0.3,
        motion_weight: LossWeight = 1.0,
        mirror: Annotated[bool, INFERENCE] = True,
    ) -> None:
        super().__init__()
        self.teacher, self.rough_teacher, self.augmenter = teacher, rough_teacher, augmenter
        self.wheel, self.photos, self.rough = wheel, photos, rough
        self.restyled, self.toons = restyled, toons
        self.recolour, self.presence_weight = recolour, presence_weight
        self.motion_weight, self.mirror = motion_weight, mirror
        self.detector, self.mesh, self.segmenter = Detector(), mesh.Mesh(), Segmenter()
        self.coefficients = nn.Sequential(
            nn.Linear(2 * POINTS + 2, 192),
            nn.SiLU(),
            nn.Linear(192, 256),
            nn.SiLU(),
            nn.Linear(256, 256),
            nn.SiLU(),
            nn.Linear(256, len(EXPRESSIONS)),
        )

    def _run(self, network: nn.Module, inputs: Tensor) -> list[Tensor]:
        if inputs.ndim == 4:
            inputs = inputs.contiguous(memory_format=torch.channels_last)
        outputs = network(inputs.to(self.mesh.points.weight))
        return [x.to(inputs.device) for x in ([outputs] if torch.is_tensor(outputs) else outputs)]

    def detect(self, views: Tensor) -> list[tuple[Tensor, Tensor]]:
        anchors = lattice(self.view_size // STRIDE).flatten()
        return [
            likely_faces(logits, offsets, anchors, self.view_size, 0.5)
            for logits, offsets in zip(*self._run(self.detector, views), strict=True)
        ]

    def measure(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        landmarks, _, logits = self._run(self.mesh, crops)
        if self.mirror:  # the two readings err apart, most of all in pitch
            other, _, more = self._run(self.mesh, crops.flip(3))
            landmarks = (landmarks + other[:, mirror_order()] * torch.tensor([-1, 1, 1])) / 2
            logits = (logits + more) / 2
        return landmarks, logits.sigmoid()

    def expression(self, landmarks: Tensor) -> Tensor:
        pose = Pose.of(landmarks)
        shape = (pose.remove(landmarks) - mean_face().to(landmarks))[..., :2].flatten(1)
        inputs = torch.cat([40 * shape, pose.degrees()[:, :2] / 3], 1)
        return (self._run(self.coefficients, inputs)[0] - 3).sigmoid()

    def foreground(self, crops: Tensor) -> Tensor:
        logits = self._run(self.segmenter, resize(crops, MASK_SIZE))[0]
        return functional.interpolate(logits, crops.shape[2:], mode="bilinear").sigmoid()

    @torch.no_grad()
    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        if not self.teacher:
            raise UserError("facemesh learns from another tracker. Set model.teacher=mediapipe.")
        source = "`pip download --no-deps mediapipe==0.10.21`"
        for name in starting.FILES:
            starting.load(self.get_submodule(name), name, Weights(self.wheel, source=source).path())
        self.course = lessons.gather(
            faces,
            teacher=self.teacher,
            rough_teacher=self.rough_teacher,
            rough=self.rough,
            photos=self.photos,
            segment=lambda images: (TEMPERATURE * self._run(self.segmenter, images)[0]).sigmoid(),
            miner=self.rough_teacher or self,
            augmenter=self.augmenter,
            restyled=self.restyled,
            toons=self.toons,
            rng=rng,
        )
        groups = (g for name, g in self.course.groups.items() if name not in ("restyled", "rare"))
        shapes = torch.stack([x.landmarks for group in groups for x in group if x.exact])
        self.shapes = torch.cat([shapes, lessons.mirrored(shapes)])
        self.expressions = self.teacher.expression(self.shapes)

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        some = torch.randint(len(self.shapes), (8 * size,), generator=rng)
        shapes = {"shapes": self.shapes[some], "expressions": self.expressions[some]}
        return Draw(self.course, self.recolour, rng).batch(size) | shapes

    def share(self, batch: Batch, index: int, count: int) -> Batch:
        def own(rows: Tensor) -> Tensor:
            return rows.tensor_split(parts := min(count, len(rows)))[index % parts]

        faces, empty = batch["crops"].tensor_split([len(batch["landmarks"])])
        return {k: own(x) for k, x in batch.items()} | {
            "crops": torch.cat([own(faces), own(empty)])
        }

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        wanted, exact = batch["landmarks"], batch["exact"]
        made, coarse, logits = self._run(self.mesh, batch["crops"])
        made, coarse = made[: len(wanted)], coarse[: len(wanted)]
        scores, offsets = self._run(self.detector, scenes := batch["scenes"])
        score, box = losses.detection_losses(scores, offsets, batch["places"], scenes.shape[2])
        mask = self._run(self.segmenter, batch["heads"])[0]
        coefficients = self.expression(batch["shapes"])
        # What retargeting reads off the points; the coefficients' network does not learn from it.
        self.coefficients.requires_grad_(False)
        look = (self.expression(made) - self.expression(wanted)).abs().mean(1)
        self.coefficients.requires_grad_(True)
        turn = (Pose.of(made).degrees() - Pose.of(wanted).degrees()).abs().mean(1)
        return {
            "motion": self.motion_weight * ((25 * look + 0.4 * turn) * exact).mean(),
            "points": 100 * losses.landmark_loss(made, wanted, exact),
            "coarse": 30 * losses.landmark_loss(coarse, wanted, exact),
            "gaps": 40 * losses.gap_loss(made, wanted, exact),
            "presence": self.presence_weight * losses.presence_loss(logits, len(wanted)),
            "score": score,
            "box": 5 * box,
            "mask": functional.binary_cross_entropy_with_logits(mask, batch["masks"]),
            "expression": 10 * functional.l1_loss(coefficients, batch["expressions"]),
        }
