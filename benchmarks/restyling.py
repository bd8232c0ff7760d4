"""What a table does not show of `stylize --domain`: flicker, and whether skin tones stay apart.

python benchmarks/restyling.py ALIGNED_PHOTOS [--with MODEL]
"""

import argparse
from pathlib import Path

import scipy
import torch
from torch import Tensor

from sys_core import Picture, domains, stylize
from sys_core.data import pictures_in
from sys_core.media import as_bytes, read
from sys_plugins.networks.pixels import grey

SHIFT, NOISE = (2, 3), 2 / 255
CHEEKS = (..., slice(140, 160), slice(96, 160))


def next_frame(photo: Tensor, rng: torch.Generator) -> Tensor:
    return photo.roll(SHIFT, (1, 2)) + NOISE * torch.randn(photo.shape, generator=rng)


def restyled(photos: Tensor, domain: str, model: str | None) -> Tensor:
    made = (stylize(as_bytes(photo), domain=domain, model=model) for photo in photos)
    return torch.stack([x.tensor() for x in made if isinstance(x, Picture)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("photos", type=Path)
    parser.add_argument("--with", dest="model")
    options, rng = parser.parse_args(), torch.Generator().manual_seed(0)
    first = torch.stack([read(path, 256) for path in pictures_in(options.photos)])
    second = torch.stack([next_frame(photo, rng) for photo in first])
    for name in domains(options.model):
        before, after = (restyled(frames, name, options.model) for frames in (first, second))
        flicker = 255 * (after - before.roll(SHIFT, (2, 3)))[..., 16:-16, 16:-16].abs().mean()
        skins = [grey(images)[CHEEKS].mean((1, 2, 3)) for images in (first, before)]
        order = scipy.stats.spearmanr(*skins).statistic
        print(f"{name}: flicker {flicker:.1f} levels; skin's rank correlation {order:.2f}")
