"""LPIPS 0.1 (Zhang et al., 2018): the lpips package's heads on the VGG-16 that is already loaded.

The package's own module would run a source through VGG again for every pair that it is in.
"""

from collections.abc import Mapping, Sequence
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, Literal

import torch
from torch import Tensor
from torch.nn import functional

from sys_core import Code, Metric, Weights
from sys_core.codes import maps_once
from sys_plugins.networks.alexnet import ALEXNET, AlexNet
from sys_plugins.networks.torch_files import read_torch_file
from sys_plugins.networks.vgg import Vgg, vgg_weights

VGG_LAYERS = ("relu1_2", "relu2_2", "relu3_3", "relu4_3", "relu5_3")
HEADS = ("lin0", "lin1", "lin2", "lin3", "lin4")


class Lpips(Metric):
    title = "LPIPS"
    meaning = "Perceptual distance from the source, or in retargeting from the true frame."
    takes_truth, takes_reference = True, False

    def __init__(self, *, backbone: Literal["vgg", "alex"] = "vgg") -> None:
        super().__init__()
        self.network = Vgg("vgg16", VGG_LAYERS[-1]) if backbone == "vgg" else AlexNet()
        self.label = "VGG-16" if backbone == "vgg" else "AlexNet"
        file = distribution("lpips").locate_file(f"lpips/weights/v0.1/{backbone}.pth")
        heads = read_torch_file(Path(str(file)))
        for name in HEADS:
            self.register_buffer(name, heads[f"{name}.model.1.weight"].flatten())

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [vgg_weights("vgg16") if options["backbone"] == "vgg" else ALEXNET]

    def _directions(self, images: Tensor) -> Code:
        network = self.network
        maps = network(images, VGG_LAYERS).values() if isinstance(network, Vgg) else network(images)
        # Unit vectors lose nothing that shows in fp16, and twice as many pictures can be kept.
        return {name: functional.normalize(x).half() for name, x in zip(HEADS, maps, strict=True)}

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        ours, theirs = self._directions(output), maps_once(self._directions, source)
        gaps = {name: (ours[name] - theirs[name]).float().square_().mean((2, 3)) for name in HEADS}
        return torch.stack([gap @ self.get_buffer(name) for name, gap in gaps.items()]).sum(0)
