"""An insightface pack's SCRFD detector and 68 3D landmarks, run by that library."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from insightface import model_zoo
from insightface.app.common import Face as Box
from scipy.interpolate import RBFInterpolator
from torch import Tensor

from sys_core import FaceTracker, UserError, Weights
from sys_core.errors import suggest
from sys_core.faces.pose import mean_face
from sys_core.faces.regions import MARGIN, as_complex
from sys_core.faces.topology import IBUG
from sys_core.media import as_bytes
from sys_plugins.networks.insightface_packs import pack_file

DETECTORS = {
    "antelopev2": "scrfd_10g_bnkps.onnx",
    "buffalo_l": "det_10g.onnx",
    "buffalo_m": "det_2.5g.onnx",
    "buffalo_s": "det_500m.onnx",
}


@functools.cache
def _spread() -> Tensor:
    """(478, 68): the mean face, bent to pass through the 68 points, as a linear map of them."""
    mean = mean_face().double().numpy()
    spline = RBFInterpolator(mean[IBUG], np.eye(len(IBUG)), kernel="linear", degree=1)
    return torch.from_numpy(spline(mean)).float()


def _loaded(file: str) -> Any:
    try:
        return model_zoo.get_model(file, providers=["CPUExecutionProvider"])
    except Exception as error:  # onnxruntime's errors share no base
        raise UserError(f"{file} is no whole ONNX network. Get the pack again.") from error


class InsightFace(FaceTracker):
    """Of its 478 points only iBUG's 68 are measured, so it gives no gaze and no expression."""

    view_size, crop_size = 320, 192

    def __init__(self, *, pack: str = "buffalo_l") -> None:
        super().__init__()
        self.label = f"insightface {pack}"
        files = [str(weights.path()) for weights in self.requires({"pack": pack})]
        self.detector, self.landmarker = map(_loaded, files)

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        if (pack := options["pack"]) not in DETECTORS:
            raise UserError(f"{pack} is not a pack with 3D landmarks. {suggest(pack, DETECTORS)}")
        return [pack_file(pack, DETECTORS[pack]), pack_file(pack, "1k3d68.onnx")]

    def detect(self, views: Tensor) -> list[tuple[Tensor, Tensor]]:
        return [self._detect(view, 0.5) for view in views]

    def _detect(self, view: Tensor, threshold: float) -> tuple[Tensor, Tensor]:
        size = view.shape[2]
        found = self.detector.detect(_bgr(view), (size, size), det_thresh=threshold)
        boxes, points = (torch.from_numpy(x).float() for x in found)
        low, high = (boxes[:, :4] * (2 / size) - 1).split(2, 1)
        level = as_complex(points[:, 1] - points[:, 0]).sgn()
        arrow = MARGIN / 2 * (high - low).amax(1) * level
        return torch.stack([as_complex(low + high) / 2, arrow], 1), boxes[:, 4]

    def measure(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        size, landmarks, scores = self.crop_size, [], []
        # The library widens a box by the same margin, so this one gives it the crop as it is.
        box = Box(bbox=size / 2 * (1 + np.array([-1, -1, 1, 1]) / MARGIN))
        for crop in crops:
            points = torch.from_numpy(self.landmarker.get(_bgr(crop), box)).float()
            landmarks.append(
                (points + torch.tensor([0.5, 0.5, 0])) * (2 / size) - torch.tensor([1, 1, 0])
            )
            # Its landmark network has no score of its own.
            places, found = self._detect(crop, 0.1)
            scores.append(max(found[places[:, 0].abs() < 0.5].tolist(), default=0.0))
        return _spread() @ torch.stack(landmarks), torch.tensor(scores)


def _bgr(image: Tensor) -> np.ndarray:
    return as_bytes(image).flip(0).permute(1, 2, 0).contiguous().numpy()
