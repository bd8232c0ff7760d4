"""Makes the README's animation: `sys-run retarget --expression` on four samples, side by side."""

import itertools
import tempfile
from dataclasses import replace
from pathlib import Path

import torch

from sys_core import retarget
from sys_core.video.reading import USUAL_RATE, Clip
from sys_core.video.writing import write_video

ROOT = Path(__file__).parent.parent
ACTS = {
    "oil_painting/mona_lisa": ("grin", "wink"),
    "oil_painting/washington": ("wink", "laugh"),
    "vintage_photo/einstein": ("surprise", "smile"),
    "photo/hopper": ("smile", "surprise"),
}

with tempfile.TemporaryDirectory() as folder:
    strips = []
    for sample, expressions in ACTS.items():
        loops = [Path(folder, f"{Path(sample).name}-{name}.mp4") for name in expressions]
        for name, loop in zip(expressions, loops, strict=True):
            retarget(ROOT / f"samples/test/{sample}.jpg", expression=name, out=loop)
        strips.append(itertools.chain(*map(Clip, loops)))
    frames = (
        replace(row[0], image=torch.cat([cell.image for cell in row], 2), time=index / USUAL_RATE)
        for index, row in enumerate(zip(*strips, strict=True))
    )
    write_video(itertools.islice(frames, 0, None, 2), ROOT / "docs/portraits.gif")
