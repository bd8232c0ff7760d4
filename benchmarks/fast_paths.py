"""How near each hot loop comes to the machine's convolution rate, and to the pictures of fp32.

    python benchmarks/fast_paths.py [--faces FOLDER] [--base FOLDER]

`--base` adds a Stable Diffusion folder's UNet, and four steps of `styleinject` on it.
"""

import argparse
import math
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.flop_counter import FlopCounterMode

import sys_core
from sys_core import device
from sys_core.codes import forget_codes
from sys_core.commands.choosing import choose_model
from sys_core.media import read_batch
from sys_core.training.state import trainable_parameters

RUNTIME, RNGS = device.choose("cpu"), [torch.Generator()]
UNCOUNTED = {
    torch.ops.mkldnn._convolution_pointwise: lambda x, w, *_, out_shape: (
        2 * math.prod(out_shape) * math.prod(w[1:])
    ),
    torch.ops.mkldnn._linear_pointwise: lambda x, *_, out_shape: 2 * math.prod(out_shape) * x[-1],
    torch.ops.aten._scaled_dot_product_flash_attention_for_cpu: lambda q, k, *_, **__: (
        4 * math.prod(q) * k[2]
    ),
}


def rate(work: Callable[[], object]) -> float:
    """GFLOP/s, counting only the products of convolutions and matrices that it really makes."""
    work()
    with FlopCounterMode(display=False, custom_mapping=UNCOUNTED) as counter:
        work()
    return counter.get_total_flops() / min(timeit.repeat(work, number=1, repeat=3)) / 1e9


def show_rate(title: str, work: Callable[[], object], precision: str = RUNTIME.precision) -> None:
    """The machine's own rate is measured beside each loop, since it drifts."""
    x, weight = (
        torch.randn(shape).to(device.DTYPES[precision], memory_format=torch.channels_last)
        for shape in ((4, 256, 128, 128), (256, 256, 3, 3))
    )
    with torch.no_grad(), device.Runtime("cpu", precision).autocast():
        own = rate(work)
    most = rate(lambda: functional.conv2d(x, weight, padding=1))
    print(f"{title}, {precision}: {own:.0f} of {most:.0f} GFLOP/s, {own / most:.0%}", flush=True)


def rates(paths: list[Path], base: str | None) -> None:
    for name, size in (("adain", 512), ("adaattn", 512), ("styleverse", 256)):
        model, (source, style) = sys_core.build(name), read_batch(paths[:2], size).split(1)

        def pair(model: Any = model, source: Tensor = source, style: Tensor = style) -> None:
            forget_codes()
            model.generate(model.encode_source(source), model.encode_reference(style), RNGS)

        show_rate(f"{name}, a pair", pair)

    faces, rng = sys_core.FaceSet({"a": paths[::2], "b": paths[1::2]}, 256), torch.Generator()
    model.prepare(faces, rng)
    model.decoder.requires_grad_(True)
    trainable_parameters(model)
    batch = model.batch(faces, 4, rng)

    @torch.enable_grad()
    def step() -> None:
        torch.stack([*model.loss(batch, 0, rng).values()]).sum().backward()

    show_rate("styleverse, a training step", step)

    lpips, inception, images = sys_core.build("lpips"), sys_core.build("inception"), batch["whole"]
    show_rate("LPIPS", lambda: lpips.measure(images[:2], images[2:], images[2:]), "fp32")
    show_rate("Inception", lambda: inception.style(images[:2]), "fp32")
    for name in filter(None, ["pocket", base]):
        own: Any = choose_model("stylize", "styleinject", [("base", name)]).generator.base
        latents = torch.randn(1, own.unet.config.in_channels, *[own.size // own.stride] * 2)
        show_rate(f"{name}'s UNet", lambda: own.unet(latents, 500, own.empty))  # noqa: B023
        show_rate(f"{name}'s decoder", lambda: own.decode(latents))  # noqa: B023


def show_gap(
    title: str, make: Callable[..., Any], pairs: list[tuple[Any, Any]], **own: Any
) -> None:
    fast, plain = (
        torch.stack([make(*pair, precision=precision, **own).tensor() for pair in pairs])
        for precision in ("auto", "fp32")
    )
    decibels = -10 * (fast - plain).square().mean((1, 2, 3)).log10()
    print(f"{title}: {decibels.mean():.1f} dB, at least {decibels.min():.1f}", flush=True)
    sys_core.unload()


def gaps(paths: list[Path], base: str | None) -> None:
    def stylize(source: Path, style: Path, **options: Any) -> Any:
        return sys_core.stylize(source, style=style, **options)

    def retarget(source: Path, driver: Path, **options: Any) -> Any:
        return sys_core.retarget(source, driver=driver, **options)

    pairs = list(zip(paths[::2], paths[::-2], strict=False))
    for name in ("adain", "adaattn", "styleverse"):
        show_gap(name, stylize, pairs, model=name)
    for name in ("styleinject", "diffstyle"):
        show_gap(f"{name} on pocket", stylize, pairs, model=name, base="pocket")
    show_gap("sd_controlnet on pocket", retarget, pairs, model="sd_controlnet")
    if base:
        show_gap(
            f"styleinject on {base}", stylize, pairs[:1], model="styleinject", base=base, steps=4
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faces", type=Path, default=sys_core.SAMPLES / "test")
    parser.add_argument("--base")
    options = parser.parse_args()
    found = sorted(options.faces.rglob("*.jpg"))
    device.reuse_freed_memory()
    rates(some := found[:: max(1, len(found) // 12)][:12], options.base)
    gaps(some, options.base)
