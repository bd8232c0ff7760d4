"""Conversions of images that networks expect."""

import torch
from torch import Tensor
from torch.nn import functional


def _beside(images: Tensor, values: object) -> Tensor:
    """`new_tensor` would wait for all that a GPU has queued."""
    return torch.tensor(values, dtype=images.dtype).to(images.device, non_blocking=True)


def normalize(images: Tensor, mean: tuple[float, ...], deviation: tuple[float, ...]) -> Tensor:
    shift, scale = _beside(images, [mean, deviation])[..., None, None]
    return (images - shift) / scale


def imagenet_normalize(images: Tensor) -> Tensor:
    return normalize(images, (0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def grey(images: Tensor) -> Tensor:
    """ITU-R 601 luma, (B, 1, H, W)."""
    return (images * _beside(images, [0.299, 0.587, 0.114])[:, None, None]).sum(1, keepdim=True)


def pad_to_multiple(images: Tensor, multiple: int, least: int = 1) -> Tensor:
    """Extends the right and bottom edges, so that pooling loses no pixel."""
    below, right = (max(-side % multiple, least - side) for side in images.shape[-2:])
    return functional.pad(images, (0, right, 0, below), "replicate") if below or right else images
