"""ZCA whitening and colouring (Li et al., 2017), and training a decoder to invert VGG."""

import torch
from torch import Tensor, nn

from sys_core import Batch, Code
from sys_plugins.networks.attention import as_map, places
from sys_plugins.networks.feedforward import FEATURE_SIZE, FeedForward, layer
from sys_plugins.networks.moments import relative_error
from sys_plugins.networks.pairs import reconstruction_loss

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


def entry(inputs: int, outputs: int) -> nn.Module:
    """From VGG's channels at a level to the mirror's, which may be fewer."""
    projection = nn.Conv2d(inputs, outputs, 1)
    nn.init.kaiming_normal_(projection.weight, nonlinearity="linear")
    return projection


class Inverting(FeedForward):
    """Its decoder only learns to give a picture back from its features."""

    def rebuild(self, features: Code, step: int) -> tuple[Tensor, int]:
        """The pictures, and the level that they were made from."""
        raise NotImplementedError

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        real = self.vgg(pictures := batch["pictures"], self.layers)
        outputs, level = self.rebuild({name: x / FEATURE_SIZE for name, x in real.items()}, step)
        made = self.vgg(outputs, [layer(level)])[layer(level)]
        pixels = reconstruction_loss(outputs, pictures, outputs.new_ones(1))
        return {
            "rec": self.lessons.rec_weight * pixels,
            "content": relative_error(made, real[layer(level)]),
        }
