"""Colour alone: losses on it, and a table that changes it."""

import torch
from torch import Tensor
from torch.nn import functional

from sys_plugins.networks.moments import moments
from sys_plugins.networks.pixels import grey


def luma_chroma(images: Tensor) -> Tensor:
    luma = grey(images)
    return torch.cat([luma, 2 * (images - luma)], 1)


def regraded(images: Tensor, changes: Tensor) -> Tensor:
    """`changes` (B, 3, N, N, N) is what to add at evenly spaced levels of blue, green and red."""
    colours = 2 * images.permute(0, 2, 3, 1)[:, None] - 1
    added = functional.grid_sample(changes.to(colours), colours, "bilinear", "border", True)
    return images + added[:, :, 0]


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


def palette_loss(generated: Tensor, reference: Tensor) -> Tensor:
    """How far colours must move to be the reference's, in its amounts.

    A sliced Wasserstein distance. Moments cannot tell red beside blue from purple.
    """
    steps = torch.tensor([-1.0, 0.0, 1.0], device=generated.device)
    # From the middle of the colour cube to its corners, edges and faces, one of each opposite pair.
    directions = functional.normalize(torch.cartesian_prod(steps, steps, steps)[:13])

    def ranked(images: Tensor) -> Tensor:
        colours = images[..., ::4, ::4].float().flatten(2)
        return (directions[..., None] * colours[:, None]).sum(2).sort().values

    return (ranked(generated) - ranked(reference)).abs().mean()
