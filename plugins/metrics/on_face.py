"""How much of a map, such as `guided_backprop`'s, lies on the source's face."""

import numpy as np
import torch
from PIL import Image, ImageDraw
from torch import Tensor

from sys_core import FaceTracker, Metric
from sys_core.faces.finding import PRESENT, face_in_crop
from sys_core.faces.topology import OVAL


class OnFace(Metric):
    title = "On face"
    meaning = "Brightness within the source's face outline over the whole picture's; 1 is even."
    lower_is_better = takes_reference = False
    takes_truth = True

    def __init__(self, *, tracker: FaceTracker) -> None:
        super().__init__()
        self.tracker, self.label = tracker, tracker.label

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return torch.tensor(list(map(self._ratio, output.mean(1).cpu(), source, strict=True)))

    def _ratio(self, brightness: Tensor, source: Tensor) -> float:
        if (face := face_in_crop(self.tracker, source)).score <= PRESENT:
            return torch.nan
        mask = Image.new("1", (source.shape[2], source.shape[1]))
        ImageDraw.Draw(mask).polygon(face.landmarks[OVAL, :2].flatten().tolist(), 1)
        inside = torch.from_numpy(np.array(mask))
        return float(brightness[inside].mean() / brightness.mean())
