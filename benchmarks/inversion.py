"""How exactly DDIM inversion returns a picture, and how much `styleinject` keeps of it.

python benchmarks/inversion.py FOLDER [--base pocket] [--steps 50] [--count 3]

It takes the first `count` pictures of each folder in FOLDER.
"""

import argparse
from pathlib import Path
from statistics import fmean

import torch

from sys_core import FaceSet, device
from sys_core.building import Builder
from sys_core.media import read_batch
from sys_core.resolve import resolve
from sys_plugins.networks.diffusion.inversion import resample


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--base", default="pocket")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--count", type=int, default=3)
    options = parser.parse_args()
    runtime = device.choose("cpu")
    node = {"type": "styleinject", "base": options.base, "steps": options.steps}
    model = Builder()(resolve(["style_transfer"], node, "model", Path()))
    base, returned, encoded = model.base, [], []
    for paths in FaceSet.scan(options.folder).domains.values():
        for image in read_batch(paths[: options.count], model.size).split(1):
            with runtime.autocast():
                code = model.encode_source(image)
                back = resample(base, code["latents"], options.steps, lambda *_: None)
                own, back = (base.decode(x).clamp(0, 1) for x in (base.encode(image), back))
            returned.append(-10 * float((back - own).square().mean().log10()))
            encoded.append(-10 * float((image - own).square().mean().log10()))
    print(f"{len(returned)} pictures, in {runtime.precision}")
    print(f"autoencoder against the picture: {fmean(encoded):.1f} dB")
    print(
        f"round trip against the autoencoder: {fmean(returned):.1f} dB, least {min(returned):.1f}"
    )
    print(f"kept for one picture: {sum(x.nbytes for x in code.values()) / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
