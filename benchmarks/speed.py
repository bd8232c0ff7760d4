"""Times a 5 by 5 grid at 256 px, and the commands, beside baselines in the same run.

Neither method's authors' weights are needed to time it: a baseline is its published layer sizes
with random weights, in fp32, one pair at a time. Run it on an idle machine:

    python benchmarks/speed.py
"""

import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor
from torchvision.models import vgg

from sys_core import device
from sys_core.building import Builder
from sys_core.matching import with_weights
from sys_core.media import read_batch
from sys_core.resolve import resolve
from sys_core.settings import MODEL_KINDS
from sys_plugins.generators.styleverse.decoder import Decoder
from sys_plugins.networks.lightcnn import lightcnn
from sys_plugins.networks.mirror import Mirror
from sys_plugins.networks.moments import adain, moments

SAMPLES = sorted((Path(__file__).parent.parent / "samples/test").rglob("*.jpg"))
SIDE = 5


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def published_size(name: str) -> Callable[[Tensor, Tensor], Tensor]:
    encode = vgg.make_layers(vgg.cfgs["E"])[:21]  # VGG-19 to relu4_1
    if name == "adain":
        mirror = Mirror(64)
        return lambda source, style: mirror(adain(encode(source), moments(encode(style))))
    # The paper gives no widths; these halve from its 512-channel content features.
    decoder, light = Decoder(512, 8, (512, 256, 128, 64), 512, "weights", False), lightcnn(9, 48)

    def styleverse(source: Tensor, style: Tensor) -> Tensor:
        z_ds = light(style[:, :1, ::2, ::2]).repeat(1, 2)
        codes = torch.cat([z_ds, encode(style).mean((2, 3))], 1)
        return decoder(encode(source), source, codes, [torch.Generator()])

    return styleverse


@torch.no_grad()
def grid(name: str) -> None:
    runtime = device.choose("cpu")
    sources, styles = (read_batch(SAMPLES[start:][:SIDE], 256).split(1) for start in (0, SIDE))
    model = Builder()(with_weights(resolve(MODEL_KINDS, name, "model", Path())))
    baseline, rngs = published_size(name), [torch.Generator()]

    def ours() -> None:
        with runtime.autocast():
            references = [model.encode_reference(style) for style in styles]
            for source in map(model.encode_source, sources):
                for reference in references:
                    model.generate(source, reference, rngs)

    plain = seconds(
        lambda: [baseline(a.contiguous(), b.contiguous()) for a in sources for b in styles]
    )
    fast = seconds(ours)
    print(f"{name} grid: {fast:.1f} s; at published size {plain:.1f} s; {plain / fast:.1f} times")


def commands() -> None:
    sys_run = [sys.executable, "-c", "import sys, sys_core.cli as c; sys.exit(c.main())"]
    with tempfile.TemporaryDirectory() as folder:
        picture = [str(SAMPLES[0]), "--domain", "sketch", "-o", f"{folder}/out.png"]
        for title, command in {
            "import torch": [sys.executable, "-c", "import torch"],
            "sys-run --help": [*sys_run, "--help"],
            "sys-run list": [*sys_run, "list"],
            "sys-run stylize, one picture": [*sys_run, "stylize", *picture],
        }.items():
            run = functools.partial(subprocess.run, command, check=True, capture_output=True)
            print(f"{title}: {min(seconds(run) for _ in range(3)):.2f} s")


if __name__ == "__main__":
    device.reuse_freed_memory()
    grid("styleverse")
    grid("adain")
    commands()
