"""Methods as their authors run them: their layer sizes, eager, one pair at a time.

Weights are random. Styleverse's paper gives no widths; these halve from its 512 content channels.
"""

import importlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_plugins.networks.lightcnn import lightcnn
from timing.cases import Job
from timing.plain import DEVICE, first_pair, write

VGG19 = (64, 64, "pool", 128, 128, "pool", *[256] * 4, "pool", *[512] * 4, "pool", 512)
FIRSTS = (0, 3, 6, 11, 16)
"""Where relu1_1 to relu5_1 are in it."""
MIRROR = (256, "up", 256, 256, 256, 128, "up", 128, 64, "up", 64, 3)


def _layers(width: int, plan: tuple[Any, ...]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for step in plan:
        if isinstance(step, str):
            layers.append(nn.MaxPool2d(2) if step == "pool" else nn.Upsample(scale_factor=2))
        else:
            layers.append(
                nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(width, step, 3), nn.ReLU())
            )
            width = step
    return nn.Sequential(*layers).to(DEVICE)


def _vgg(*kept: int) -> Callable[[Tensor], list[Tensor]]:
    layers = _layers(3, VGG19[: max(kept) + 1]).requires_grad_(False)

    def features(x: Tensor) -> list[Tensor]:
        maps = []
        for index, layer in enumerate(layers):
            x = layer(x)
            maps += [x] * (index in kept)
        return maps

    return features


def _adain() -> Callable[[Tensor, Tensor], Tensor]:
    vgg, mirror = _vgg(FIRSTS[3]), _layers(512, MIRROR)

    def transfer(content: Tensor, style: Tensor) -> Tensor:
        deviation, mean = torch.std_mean(vgg(style)[0], (2, 3), keepdim=True)
        return mirror(functional.instance_norm(vgg(content)[0]) * deviation + mean)

    return transfer


def _adaattn() -> Callable[[Tensor, Tensor], Tensor]:
    vgg, merge = _vgg(*FIRSTS), _layers(512, (512,))
    coarse, fine = _layers(512, MIRROR[:2]), _layers(512, MIRROR[2:])
    sizes = {3: (448, 448, 256), 4: (960, 960, 512), 5: (1472, 1472, 512)}
    fgh = {level: [nn.Conv2d(x, x, 1).to(DEVICE) for x in own] for level, own in sizes.items()}

    def stacked(maps: list[Tensor]) -> Tensor:
        small = (functional.interpolate(x, maps[-1].shape[2:]) for x in maps)
        return torch.cat([functional.instance_norm(x) for x in small], 1)

    def attended(content: list[Tensor], style: list[Tensor]) -> Tensor:
        inputs = stacked(content), stacked(style), style[-1]
        pairs = zip(fgh[len(content)], inputs, strict=True)
        queries, keys, values = (layer(x).flatten(2) for layer, x in pairs)
        some = torch.randperm(keys.shape[2])[:4096]
        weights, values = (queries.mT @ keys[..., some]).softmax(2), values[..., some].mT
        mean = weights @ values
        deviation = (weights @ values.square() - mean.square()).relu().sqrt()
        mean, deviation = (x.mT.unflatten(2, content[-1].shape[2:]) for x in (mean, deviation))
        return deviation * functional.instance_norm(content[-1]) + mean

    def transfer(content: Tensor, style: Tensor) -> Tensor:
        ours, theirs = vgg(content), vgg(style)
        third, fourth, fifth = (attended(ours[:level], theirs[:level]) for level in sizes)
        x = coarse(merge(fourth + functional.interpolate(fifth, scale_factor=2)))
        return fine(torch.cat([x, third], 1))

    return transfer


class _Styleverse(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vgg, self.light = _vgg(FIRSTS[3]), lightcnn(9, 48).requires_grad_(False)
        widths = (512, 256, 128, 64)
        self.levels = nn.ModuleList(
            nn.ModuleList(
                [nn.Conv2d(inputs, x, 1), nn.Conv2d(x, 3, 1)]
                + [nn.Sequential(nn.Linear(768, 512), nn.Linear(512, x)) for _ in range(2)]
                + [nn.Conv2d(x, x, 3) for _ in range(2)]
            )
            for inputs, x in zip((512, *widths), widths, strict=False)
        )
        self.to(DEVICE)

    def domain(self, images: Tensor) -> Tensor:
        return self.light(functional.avg_pool2d(images.mean(1, keepdim=True), 2))

    def forward(self, source: Tensor, style: Tensor) -> Tensor:
        codes = torch.cat([self.domain(style), self.vgg(style)[0].mean((2, 3))], 1)
        x, picture = self.vgg(source)[0], None
        level: Any
        for level in self.levels:
            x = level[0](x)
            if picture is not None:
                x, picture = (functional.interpolate(y, None, 2, "bilinear") for y in (x, picture))
            for affine, convolution in zip(level[2:4], level[4:], strict=True):
                kernel = convolution.weight * (1 + affine(codes))[..., None, None]
                kernel = kernel / kernel.square().sum((1, 2, 3), keepdim=True).sqrt()
                x = functional.conv2d(x, kernel, convolution.bias, padding=1)
                x = functional.leaky_relu(x + 0.1 * torch.randn_like(x[:, :1]), 0.2)
            picture = level[1](x) + (0 if picture is None else picture)
        return picture  # type: ignore[return-value]


def restyle(name: str) -> Job:
    methods: dict[str, Any] = {"adain": _adain, "adaattn": _adaattn, "styleverse": _Styleverse}
    transfer = methods[name]()
    return torch.no_grad()(lambda folder: write(transfer(*first_pair(folder))))


def _contextual(x: Tensor, y: Tensor) -> Tensor:
    x, y = (functional.normalize((f - y.mean((2, 3), True)).flatten(2)) for f in (x, y))
    distance = (1 - x.mT @ y) / 2
    weights = ((1 - distance / (distance.min(2, True).values + 1e-5)) / 0.5).exp()
    return -(weights / weights.sum(2, True)).max(1).values.mean().log()


def training_step() -> Job:
    """Styleverse's Eq. 8 on four pairs."""
    model, context = _Styleverse(), _vgg(FIRSTS[2] + 1, FIRSTS[3] + 1)
    optimizer = torch.optim.Adam(model.levels.parameters())

    def job(folder: Path) -> None:
        for _ in range(4):
            output = model(*(pair := first_pair(folder)))
            loss = functional.mse_loss(output, pair[0])
            loss -= functional.cosine_similarity(model.domain(output), model.domain(pair[1])).mean()
            made = context(output)
            for target in pair:
                loss += sum(map(_contextual, made, context(target), strict=True))
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        loss.item()

    return job


def liveportrait_frame() -> Job:
    """Its three networks for each frame, which draw 512 px; no tracking, pasting or encoding."""
    import yaml

    sys.path.insert(0, checkout := os.environ["BENCHMARK_PEER"])
    sizes = yaml.safe_load(Path(checkout, "src/config/models.yaml").read_bytes())["model_params"]

    def network(module: str, name: str, key: str) -> nn.Module:
        cls = getattr(importlib.import_module(f"src.modules.{module}"), name)
        return cls(**sizes[f"{key}_params"]).eval().to(DEVICE)

    motion = network("motion_extractor", "MotionExtractor", "motion_extractor")
    warp = network("warping_network", "WarpingNetwork", "warping_module")
    decode = network("spade_generator", "SPADEDecoder", "spade_generator")
    shapes = (1, 3, 256, 256), (1, 32, 16, 64, 64), (1, 21, 3)
    frame, features, points = (0.2 * torch.randn(shape, device=DEVICE) for shape in shapes)

    @torch.no_grad()
    def job(_: Path) -> None:
        motion(frame)
        decode(warp(features, points, points + 0.01)["out"]).cpu()

    return job
