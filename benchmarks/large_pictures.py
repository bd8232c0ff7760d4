"""Peak memory of each style transfer, with a content and a style picture both of one large size.

python benchmarks/large_pictures.py [SIDE]

Each runs untrained, in a process of its own; weights change neither memory nor time.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import torch

from sys_core import device
from sys_core.building import Builder
from sys_core.media import read_batch
from sys_core.resolve import resolve

SAMPLES = sorted((Path(__file__).parent.parent / "samples/test").rglob("*.jpg"))


@torch.no_grad()
def measure(name: str, side: int) -> str:
    model = Builder().fresh(resolve(["style_transfer"], name, "model", Path())).eval()
    content, style = read_batch([SAMPLES[0], SAMPLES[-1]], side).split(1)
    started = time.perf_counter()
    with device.choose("cpu").autocast():
        model.transfer(content, style)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    return f"{name:<10} {peak / 1e9:.1f} GB, {time.perf_counter() - started:.0f} s"


if __name__ == "__main__":
    side = int(sys.argv[1]) if sys.argv[1:] else 2048
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for name in ("adain", "adaattn", "sanet", "adaconv", "wct", "avatarnet"):
            print(pool.submit(measure, name, side).result(), flush=True)
