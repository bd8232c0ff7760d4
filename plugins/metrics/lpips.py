"""LPIPS 0.1 (Zhang et al., 2018): the lpips package's heads on the VGG-16 that is already loaded.

The package's own module would run a source through VGG again for every pair that it is in.
"""

from collections.abc import Mapping, Sequence
from importlib.metadata import distribution
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from sys_core import Code, Metric, Weights
from sys_core.codes import encode_once
from sys_plugins.networks.vgg import Vgg, vgg_weights

LAYERS = ("relu1_2", "relu2_2", "relu3_3", "relu4_3", "relu5_3")


class Lpips(Metric):
    title = "LPIPS"
    label = "VGG-16"
    meaning = "Perceptual distance from the source, or in retargeting from the true frame."
    takes_truth = True

    def __init__(self) -> None:
        super().__init__()
        self.vgg = Vgg("vgg16", LAYERS[-1])
        file = distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth")
        heads = torch.load(str(file), "cpu", weights_only=True)
        for index, layer in enumerate(LAYERS):
            self.register_buffer(layer, heads[f"lin{index}.model.1.weight"].flatten())

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [vgg_weights("vgg16")]

    def _directions(self, images: Tensor) -> Code:
        return {layer: functional.normalize(x) for layer, x in self.vgg(images, LAYERS).items()}

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        ours, theirs = self._directions(output), encode_once(self._directions, source)
        gaps = {layer: (ours[layer] - theirs[layer]).square_().mean((2, 3)) for layer in LAYERS}
        return torch.stack([gap @ self.get_buffer(layer) for layer, gap in gaps.items()]).sum(0)
