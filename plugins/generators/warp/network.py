"""The refiner: a U-Net that says how to mend a square around a warped face.

It returns a `Repair`, not a picture, so that a face of any size keeps its own detail.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_core.faces.topology import EXPRESSIONS, POINTS
from sys_plugins.networks.kernels import packs, product, quicken

SIZE = 192
WIDTHS = (24, 48, 64, 96)
MARKS, MOVES = 7, 5
"""What is drawn at each landmark: a learned mark, and how the landmark moved."""
CUES = 2 * (len(EXPRESSIONS) + 2)
LONGEST_FLOW = 0.06  # in half sides of the square
LEAST_MOTION = 0.008
"""In face widths. Where the landmarks moved less, the repair fades to nothing."""


class Repair(NamedTuple):
    """The mended picture is `kept * shifted(picture, flow) + added`."""

    flow: Tensor  # (B, 2, SIZE / 4, SIZE / 4), in half sides of the square
    kept: Tensor  # (B, 1, SIZE, SIZE)
    added: Tensor  # (B, 3, SIZE, SIZE)


def _axis(size: int, like: Tensor) -> Tensor:
    return (torch.arange(size, device=like.device) + 0.5) * (2 / size) - 1


def splatted(points: Tensor, values: Tensor, size: int, spread: float) -> Tensor:
    """`values` (B, N, C) as blobs at `points` (B, N, 2), from -1 to 1: (B, C, size, size)."""
    # The floor keeps out denormal numbers, which are a hundred times slower.
    away = ((points[..., None] - _axis(size, points)) / spread).square().clamp_max(30)
    across, down = (-away).exp().unbind(2)
    rows = (across[..., None] * values[:, :, None]).flatten(2)
    if len(rows) == 1 and packs(rows, down):
        sums = product(down[0].T.contiguous(), rows[0].T)[None]
    else:
        sums = down.mT @ rows
    return sums.unflatten(2, (size, -1)).permute(0, 3, 1, 2)


def enlarged(maps: Tensor, size: int) -> Tensor:
    return functional.interpolate(maps, (size, size), mode="bilinear")


def shifted(pictures: Tensor, flow: Tensor) -> Tensor:
    """Squares (B, 3, S, S), each pixel read from where `flow` points."""
    axis = _axis(size := pictures.shape[2], flow)
    grid = enlarged(flow, size)
    grid[:, 0] += axis
    grid[:, 1] += axis[:, None]
    return functional.grid_sample(pictures, grid.permute(0, 2, 3, 1), "bicubic", "border", False)


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = (nn.Conv2d(width, width, 3, padding=1) for _ in range(2))
        self.steer = nn.Linear(WIDTHS[2], width)

    def forward(self, x: Tensor, cues: Tensor) -> Tensor:
        y = self.first(functional.silu(x)) + self.steer(cues)[..., None, None]
        return x + self.second(functional.silu(y))


class Refiner(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        fine, *coarse = WIDTHS
        steps = list(zip(WIDTHS, coarse, strict=False))
        self.marks = nn.Parameter(0.5 * torch.randn(POINTS, MARKS))
        self.cues = nn.Sequential(nn.Linear(CUES, WIDTHS[2]), nn.SiLU())
        self.stem = nn.Conv2d(12 + MARKS + MOVES, fine, 3, padding=1)
        self.downs = nn.ModuleList(nn.Conv2d(a, b, 3, 2, 1) for a, b in steps)
        self.encoder = nn.ModuleList(map(Block, coarse))
        self.ups = nn.ModuleList(nn.Conv2d(b, a, 1) for a, b in steps)
        self.middle = Block(coarse[2])
        self.decoder = nn.ModuleList(map(Block, (coarse[1], coarse[0], coarse[0])))
        self.last = nn.Conv2d(fine, fine, 3, padding=1)
        self.to_flow = nn.Conv2d(coarse[0], 2, 3, padding=1)
        self.to_paint = nn.Conv2d(fine, 4 * 5, 1)
        for layer in (self.to_flow, self.to_paint):  # untrained, it changes next to nothing
            for parameter in layer.parameters():
                nn.init.zeros_(parameter)
        quicken(self)

    def _layers(self, x: Tensor, cues: Tensor) -> tuple[Tensor, Tensor]:
        cues, skips = self.cues(cues), []
        x = self.stem(x.contiguous(memory_format=torch.channels_last))
        for down, block in zip(self.downs, self.encoder, strict=True):
            skips.append(x)
            x = block(down(functional.silu(x)), cues)

        def risen(x: Tensor, level: int) -> Tensor:
            return skips[level] + enlarged(self.ups[level](x), 2 * x.shape[2]).to(x.dtype)

        x = self.decoder[0](risen(self.middle(x, cues), 2), cues)
        x = self.decoder[1](risen(x, 1), cues)
        flow = self.to_flow(functional.silu(x))
        x = risen(self.decoder[2](x, cues), 0)
        x = x + self.last(functional.silu(x))
        paint = self.to_paint(functional.silu(x)).float().contiguous()
        return flow.float().contiguous(), functional.pixel_shuffle(paint, 2)

    def forward(
        self, pictures: Tensor, points: Tensor, moves: Tensor, cues: Tensor, bf16: bool = False
    ) -> Repair:
        """`pictures` are (B, 3, SIZE, SIZE); `briefing.brief` gives the next three."""
        # New colours are made of the face's own, so a grey or sepia picture stays one.
        face = pictures[..., SIZE // 4 : -SIZE // 4 : 3, SIZE // 3 : -SIZE // 3 : 3]
        skin = face.mean((2, 3), keepdim=True) + 0.02
        hues = (face + 0.02) - skin * (face + 0.02).mean(1, True) / skin.mean(1, True)
        colourful = 8 * hues.abs().mean((1, 2, 3), keepdim=True)

        values = torch.cat([self.marks.expand(len(points), -1, -1), (20 * moves).asinh()], 2)
        seen = functional.pixel_unshuffle(2 * (pictures - skin) / (skin.mean(1, True) + 0.1), 2)
        x = torch.cat([seen, splatted(points, values, SIZE // 2, 0.025)], 1)
        with torch.autocast(x.device.type, torch.bfloat16, enabled=bf16):
            flow, paint = self._layers(x, cues)

        share = _share(points, moves)
        flow, share = share * LONGEST_FLOW * (0.3 * flow).tanh(), enlarged(share, SIZE)
        gate, light, colour = paint.split([1, 1, 3], 1)
        gate = share * (3 * gate - 4).sigmoid()
        blurred = enlarged(functional.avg_pool2d(pictures, 4), SIZE)
        added = gate * blurred + 0.5 * share * (light * skin + colour * colourful)
        return Repair(flow, 1 - gate, added)


def _share(points: Tensor, moves: Tensor) -> Tensor:
    """How much of the repair counts: none at the square's edge, or where nothing moved."""
    lengths = moves.norm(dim=2, keepdim=True)
    sums = splatted(points, torch.cat([lengths, torch.ones_like(lengths)], 2), SIZE // 4, 0.13)
    near = (sums[:, :1] / (LEAST_MOTION * (sums[:, 1:] + 0.05)) - 0.05).clamp(0, 1).contiguous()
    edge = ((0.97 - _axis(SIZE // 4, points).abs()) / 0.12).clamp(0, 1)
    return near * edge * edge[:, None]
