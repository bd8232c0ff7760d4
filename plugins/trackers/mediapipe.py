"""The three networks of Google's face_landmarker.task, under LiteRT.

The `mediapipe` package is never imported: it reports usage to its publisher.
"""

import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from ai_edge_litert.interpreter import Interpreter
from torch import Tensor

from sys_core import FaceTracker, UserError, Weights
from sys_core.faces import topology
from sys_core.faces.regions import lattice
from sys_plugins.networks.blazeface import likely_faces

SOURCE = "https://ai.google.dev/edge/mediapipe/solutions/vision/face_landmarker"
NETWORKS = ("face_detector", "face_landmarks_detector", "face_blendshapes")
OUTLINES = (*topology.EYES, topology.MOUTH, topology.LIPS)
EXPRESSION_POINTS = sorted(
    {point for opening in OUTLINES for point in opening.outline}
    | {point for part in (*topology.BROWS, *topology.IRISES, topology.OVAL) for point in part}
    | {1, 4, 5, 6, 8, 168, 195, 197}
)
"""The 146 that the blendshape network reads."""


class MediaPipe(FaceTracker):
    label = "MediaPipe"
    gives_expression = True
    view_size, crop_size = 128, 256

    def __init__(self, *, model: str = "face_landmarker.task") -> None:
        super().__init__()
        path = self.requires({"model": model})[0].path()
        try:
            with zipfile.ZipFile(path) as task:
                files = [task.read(f"{name}.tflite") for name in NETWORKS]
        except (zipfile.BadZipFile, KeyError) as error:
            raise UserError(f"{path} is not MediaPipe's face landmarker: {error}") from error
        self.detector, self.mesh, self.blendshapes = map(_Network, files)
        grids = ((16, 2), (8, 6))  # cells a side, and anchors a cell
        self.anchors = torch.cat([lattice(n).flatten().repeat_interleave(k) for n, k in grids])

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [Weights(options["model"], source=SOURCE)]

    def detect(self, views: Tensor) -> list[tuple[Tensor, Tensor]]:
        offsets, logits = self.detector(2 * views.permute(0, 2, 3, 1) - 1)
        return [
            likely_faces(logit[:, 0], offset, self.anchors, self.view_size, 0.5)
            for logit, offset in zip(logits, offsets, strict=True)
        ]

    def measure(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        points, logits, _ = self.mesh(crops.permute(0, 2, 3, 1))
        landmarks = points.view(len(crops), -1, 3) * (2 / self.crop_size) - torch.tensor([1, 1, 0])
        return landmarks, logits.flatten().sigmoid()

    def expression(self, landmarks: Tensor) -> Tensor:
        return self.blendshapes(landmarks[:, EXPRESSION_POINTS, :2])[0].view(len(landmarks), -1)


class _Network:
    """A LiteRT graph that takes one sample, applied to a batch."""

    def __init__(self, file: bytes) -> None:
        self.interpreter = Interpreter(model_content=file, num_threads=torch.get_num_threads())
        self.interpreter.allocate_tensors()
        self.input = self.interpreter.get_input_details()[0]["index"]
        self.outputs = [entry["index"] for entry in self.interpreter.get_output_details()]

    def __call__(self, batch: Tensor) -> list[Tensor]:
        results = []
        for sample in batch.split(1):
            self.interpreter.set_tensor(self.input, sample.contiguous().numpy())
            self.interpreter.invoke()
            results.append([self.interpreter.get_tensor(index) for index in self.outputs])
        return [torch.from_numpy(np.concatenate(parts)) for parts in zip(*results, strict=True)]
