"""StyleYourSmile's identity and motion metrics (section 4.2). A face not found is not measured."""

from types import MethodType
from typing import Annotated

import torch
from torch import Tensor

from sys_core import Code, FaceTracker, IdentityEncoder, Metric, Needs
from sys_core.codes import encode_once, vectors_once
from sys_core.faces.crops import standard_crop
from sys_core.faces.finding import PRESENT, face_in_crop

OWN_JUDGE = "A model that is guided by the same tracker has an advantage."


def _read(tracker: FaceTracker, crops: Tensor) -> Code:
    face = face_in_crop(tracker, crops[0])
    code = {
        "found": torch.tensor(face.score > PRESENT),
        "landmarks": face.landmarks,
        "pose": face.pose.degrees(),
    }
    if face.expression is not None:
        code["expression"] = face.expression[1:]  # the first is no expression
    return {name: tensor[None] for name, tensor in code.items()}


def _faces(tracker: FaceTracker, crops: Tensor) -> Code:
    """Bound to the tracker, so that metrics which share one read each picture once."""
    return encode_once(MethodType(_read, tracker), crops)


def _distance(tracker: FaceTracker, name: str, output: Tensor, driver: Tensor) -> Tensor:
    ours, theirs = _faces(tracker, output), _faces(tracker, driver)
    return (ours[name] - theirs[name]).norm(dim=1).where(ours["found"] & theirs["found"], torch.nan)


class ExpressionError(Metric):
    title = "Expression"
    meaning = f"Euclidean distance from the driver's 51 blendshape coefficients. {OWN_JUDGE}"
    takes_source = False

    def __init__(self, *, tracker: Annotated[FaceTracker, Needs("expression")]) -> None:
        super().__init__()
        self.tracker, self.label = tracker, tracker.label

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return _distance(self.tracker, "expression", output, reference)


class PoseError(Metric):
    title = "Pose"
    meaning = f"Euclidean distance from the driver's yaw, pitch and roll, in degrees. {OWN_JUDGE}"
    takes_source = False

    def __init__(self, *, tracker: FaceTracker) -> None:
        super().__init__()
        self.tracker, self.label = tracker, tracker.label

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return _distance(self.tracker, "pose", output, reference)


class CsId(Metric):
    title = "CS-ID"
    lower_is_better = takes_reference = False

    def __init__(self, *, encoder: IdentityEncoder, tracker: FaceTracker) -> None:
        super().__init__()
        self.encoder, self.tracker, self.label = encoder, tracker, encoder.label
        self.meaning = f"Cosine to the source's face, both aligned anew. {encoder.caveat}".strip()

    def _identity(self, images: Tensor) -> Tensor:
        faces = _faces(self.tracker, images)
        crops = [
            standard_crop(image.cpu(), landmarks, image.shape[2])
            for image, landmarks in zip(images, faces["landmarks"], strict=True)
        ]
        vectors = vectors_once(self.encoder.identity, torch.stack(crops).to(images.device))
        return vectors.where(faces["found"][:, None].to(images.device), torch.nan)

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return (self._identity(output) * self._identity(source)).sum(1)
