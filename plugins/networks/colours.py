"""A loss on colour alone."""

import torch
from torch import Tensor

from sys_plugins.networks.moments import moments
from sys_plugins.networks.pixels import grey


def luma_chroma(images: Tensor) -> Tensor:
    luma = grey(images)
    return torch.cat([luma, 2 * (images - luma)], 1)


def colour_loss(
    generated: Tensor, reference: Tensor, weights: Tensor | float = 1.0, may_be_plain: bool = False
) -> Tensor:
    """Matches the moments of luma and chroma, which LightCNN and deep features hardly see.

    Absolute errors, so that the faint tint left on a grey style still counts. Our addition.
    With `may_be_plain`, fewer hues than the reference has cost nothing: a picture without its
    bright clothes would otherwise get their colours as stains.
    """
    errors = moments(luma_chroma(generated)) - moments(luma_chroma(reference))
    if may_be_plain:
        errors[:, 1, 1:].relu_()
    return (weights * errors.abs().mean((1, 2))).mean()
