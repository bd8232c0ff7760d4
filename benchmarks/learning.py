"""Times `learn` on a style whose right answer is known: photos as posters in four inks.

python benchmarks/learning.py TRAINING_PHOTOS TEST_PHOTOS -o OUT [--with MODEL] [--steps N]
"""

import argparse
import subprocess
import sys
import time
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from sys_core import Picture, stylize
from sys_core.data import pictures_in
from sys_core.media import read, write
from sys_plugins.networks.pixels import grey

INKS = torch.tensor([[0, 48, 80], [215, 26, 33], [112, 150, 159], [252, 228, 168]]) / 255
EXAMPLES = 20


def poster(photo: Path) -> Tensor:
    luma = functional.avg_pool2d(grey(read(photo, 256)[None]), 5, 1, 2, count_include_pad=False)
    levels = luma.quantile(torch.tensor([0.3, 0.45, 0.6]))
    return INKS[torch.bucketize(luma[0, 0], levels)].permute(2, 0, 1)


def restyled(photo: Path, model: Path) -> Tensor:
    made = stylize(photo, domain="posters", model=model)
    assert isinstance(made, Picture)
    return made.tensor()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for option in ("training", "test", "-o"):
        parser.add_argument(option, type=Path)
    parser.add_argument("--with", dest="model", default="styleverse")
    parser.add_argument("--steps")
    options = parser.parse_args()
    known, photos = pictures_in(options.training), pictures_in(options.test)
    for path in known[:: len(known) // EXAMPLES][:EXAMPLES]:
        write(poster(path), options.o / "posters" / f"{path.stem}.png")
    rows = {"photo": [read(x, 256) for x in photos], "truth": list(map(poster, photos))}
    for name, steps in (("one_step", "1"), ("learnt", options.steps)):
        words = ["learn", options.o / "posters", "--with", options.model, "-o", options.o / name]
        started = time.time()
        budget = ["--steps", steps] if steps else []
        subprocess.run([sys.executable, "-m", "sys_core", *words, *budget], check=True)
        print(f"{name}: {time.time() - started:.0f} s")
        rows[name] = [restyled(photo, options.o / name) for photo in photos]
    for name in ("photo", "one_step", "learnt"):
        made = torch.stack(rows[name])
        error = 255 * (made - torch.stack(rows["truth"])).abs().mean()
        off, ink = (255 * (made[:, None] - INKS[..., None, None]).abs().mean(2)).min(1)
        shares = ", ".join(f"{x:.0%}" for x in ink.flatten().bincount() / ink.numel())
        print(f"{name}: {error:.0f} levels from the poster, {off.mean():.0f} from an ink; {shares}")
    write(torch.cat([torch.cat(row[:8], 2) for row in rows.values()], 1), options.o / "sheet.png")
