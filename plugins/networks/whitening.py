"""ZCA whitening and colouring (Li et al., 2017), and training a decoder to invert VGG."""

import torch
from torch import Tensor, nn

from sys_core import Batch, Code
from sys_plugins.networks.attention import as_map, places
from sys_plugins.networks.feedforward import FEATURE_SIZE, FeedForward
from sys_plugins.networks.moments import relative_error
from sys_plugins.networks.pairs import OF_PICTURES, developed, reconstruction_loss

SMALLEST_EIGENVALUE = 1e-5
BLOCK = 1 << 16


def covariance_power(features: Tensor, power: float) -> tuple[Tensor, Tensor]:
    """Each picture's mean (B, 1, C), and a power of its channels' covariance (B, C, C).

    In double precision, on the processor, a block of places at a time.
    """
    points = places(features)
    mean = points.mean(1, keepdim=True, dtype=torch.float32)
    blocks = ((block - mean).cpu().double() for block in points.split(BLOCK, 1))
    scatter = torch.stack([block.mT @ block for block in blocks]).sum(0)
    values, vectors = torch.linalg.eigh(scatter / (points.shape[1] - 1))
    powers = values.pow(power).where(values > SMALLEST_EIGENVALUE, 0)
    return mean, ((vectors * powers[:, None]) @ vectors.mT).to(mean)


def whitened(features: Tensor) -> Tensor:
    mean, matrix = covariance_power(features, -0.5)
    with torch.autocast(features.device.type, enabled=False):
        return as_map((places(features) - mean) @ matrix, features)


def coloured(white: Tensor, mean: Tensor, root: Tensor) -> Tensor:
    """`root` is the square root of the wanted covariance."""
    with torch.autocast(white.device.type, enabled=False):
        return as_map(torch.baddbmm(mean, places(white), root), white)


class Entry(nn.Conv2d):
    """From VGG's channels at a level to the mirror's, which may be fewer.

    Its weights are stored small, so that it learns faster than a mirror that is trained already.
    """

    GAIN = 8

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 1)
        nn.init.normal_(self.weight, std=inputs**-0.5 / self.GAIN)
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, features: Tensor) -> Tensor:
        return self.GAIN * super().forward(features)


class Inverting(FeedForward):
    """Its decoder only learns to give a picture back from its features."""

    def rebuild(self, features: Code) -> Code:
        """The pictures, by the layer that they were made from."""
        raise NotImplementedError

    def share(self, batch: Batch, index: int, count: int) -> Batch:
        return {name: batch[name].tensor_split(count)[index] for name in OF_PICTURES}

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        real = self.vgg(pictures := developed(batch, self.lessons.crop).pictures, self.layers)
        copies = self.rebuild({name: x / FEATURE_SIZE for name, x in real.items()})
        pixels = [reconstruction_loss(x, pictures, x.new_ones(1)) for x in copies.values()]
        name = list(copies)[step % len(copies)]  # VGG is the dear part, so the layers take turns
        return {
            "rec": self.lessons.rec_weight * torch.stack(pixels).sum(),
            "content": relative_error(self.vgg(copies[name], [name])[name], real[name]),
        }
