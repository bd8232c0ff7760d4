"""ImageNet AlexNet as a frozen feature extractor, for the LPIPS that ArtFID uses."""

import torch
from torch import Tensor

from sys_core import Borrowed, Weights
from sys_plugins.networks.pixels import imagenet_normalize
from sys_plugins.networks.torch_files import read_torch_file

ALEXNET = Weights(
    "alexnet-owt-7be5be79.pth",
    source="https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
    folder="~/.cache/torch/hub/checkpoints",
)


class AlexNet(Borrowed):
    def __init__(self) -> None:
        from torchvision import models

        super().__init__()
        with torch.device("meta"):
            network = models.AlexNet()
        network.load_state_dict(read_torch_file(ALEXNET.path()), assign=True)
        self.layers = network.features[:-1]

    def forward(self, images: Tensor) -> list[Tensor]:
        """After each of its five ReLUs."""
        x, features = imagenet_normalize(images), []
        for layer in self.layers:
            x = layer(x)
            features += [x] * isinstance(layer, torch.nn.ReLU)
        return features
