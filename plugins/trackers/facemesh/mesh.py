"""Attention Mesh (Grishchenko et al., 2020): a coarse mesh, then a closer look at lips and eyes."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_core.faces.pose import mirror_order
from sys_core.faces.regions import as_complex
from sys_core.faces.topology import EYES, LIP_RINGS, POINTS
from sys_plugins.trackers.facemesh.layers import Conv, separable

SIZE = 192
COARSE_POINTS = 468
PATCH = 16

# fmt: off
LIP_POINTS = [
    point for ring in (LIP_RINGS[i] for i in (3, 0, 2, 1))
    for point in (*ring.lower, *ring.upper[1:-1])
]
EYE_POINTS = [
    33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173,
    130, 25, 110, 24, 23, 22, 26, 112, 243, 247, 30, 29, 27, 28, 56, 190,
    226, 31, 228, 229, 230, 231, 232, 233, 244, 113, 225, 224, 223, 222, 221, 189,
    35, 124, 46, 53, 52, 65, 143, 111, 117, 118, 119, 120, 121, 128, 245,
    156, 70, 63, 105, 66, 107, 55, 193,
]
# fmt: on


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.branch, self.activation = separable(inputs, outputs, stride), nn.PReLU(outputs)
        self.stride, self.added = stride, outputs - inputs

    def forward(self, x: Tensor) -> Tensor:
        y = self.branch(x)
        x = functional.max_pool2d(x, 2) if self.stride == 2 else x
        return self.activation(
            y + (functional.pad(x, (0, 0, 0, 0, 0, self.added)) if self.added else x)
        )


def _stage(inputs: int, outputs: int) -> list[nn.Module]:
    return [Block(inputs, outputs, 2), Block(outputs, outputs), Block(outputs, outputs)]


def _neck() -> list[nn.Module]:
    return [*_stage(128, 128), Conv(128, 32), nn.PReLU(32), Block(32, 32)]


class Closer(nn.Module):
    """Cuts the features around some points out, and places those points again."""

    def __init__(self, points: list[int], ends: tuple[int, int], counts: list[int]) -> None:
        super().__init__()
        self.points, self.ends = points, ends
        self.trunk = nn.Sequential(Block(32, 32), Block(32, 32), *_stage(32, 64), Block(64, 128, 2))
        self.heads = nn.ModuleList(
            nn.Sequential(
                Block(128, 128), Block(128, 128), *_neck(), Conv(32, 2 * count, 2, padding=0)
            )
            for count in counts
        )

    def forward(self, features: Tensor, coarse: Tensor) -> Tensor:
        """`coarse` (B, 468, 3) and the result (B, N, 2) are in the crop's pixels."""
        points = as_complex(coarse.detach())
        level = (points[:, self.ends[1]] - points[:, self.ends[0]]).sgn()[:, None]
        low, high = torch.view_as_real(points[:, self.points] * level.conj()).aminmax(
            dim=1, keepdim=True
        )

        def place(shares: Tensor) -> Tensor:
            within = (low + high) / 2 + 1.5 * (high - low) * (shares - 0.5)
            return torch.view_as_real(as_complex(within) * level)

        steps = torch.arange(PATCH, device=coarse.device) / PATCH
        where = place(torch.cartesian_prod(steps, steps).flip(1)).view(-1, PATCH, PATCH, 2)
        grid = where * (2 / SIZE) + (1 / features.shape[2] - 1)
        patch = functional.grid_sample(features, grid, align_corners=False)
        x = self.trunk(patch.contiguous(memory_format=torch.channels_last))
        return place(
            torch.cat([head(x).view(len(x), -1, 2) for head in self.heads], 1) / (4 * PATCH)
        )


class Mesh(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.early = nn.Sequential(
            Conv(3, 16, 3, 2), nn.PReLU(16), Block(16, 16), Block(16, 16), Block(16, 32, 2)
        )
        self.late = nn.Sequential(
            Block(32, 32), Block(32, 32),
            *_stage(32, 64), *_stage(64, 128), *_stage(128, 128), *_neck(),
        )  # fmt: skip
        self.points = Conv(32, 3 * COARSE_POINTS, 3, padding=0)
        self.lips = Closer(LIP_POINTS, (61, 291), [len(LIP_POINTS)])
        twins = mirror_order()[EYE_POINTS].tolist()
        self.eyes = nn.ModuleList(
            Closer(points, (eye.upper[0], eye.upper[-1]), [len(points), 5])
            for points, eye in zip((EYE_POINTS, twins), EYES, strict=True)
        )
        self.presence = Conv(32, 1, 3, padding=0)
        irises = [[*range(start, start + 5)] for start in (COARSE_POINTS, COARSE_POINTS + 5)]
        self.refined = [*LIP_POINTS, *EYE_POINTS, *irises[0], *twins, *irises[1]]

    def forward(self, crops: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Landmarks (B, 478, 3) from -1 to 1, the coarse 468 alone, and the logit of a face."""
        features = self.early(crops)
        x = self.late(features)
        coarse = self.points(x).view(len(crops), COARSE_POINTS, 3)
        irises = [coarse[:, eye.outline].mean(1, keepdim=True).expand(-1, 5, -1) for eye in EYES]
        landmarks = torch.cat([coarse, *irises], 1)
        assert landmarks.shape[1] == POINTS
        closer = [look(features, coarse) for look in (self.lips, *self.eyes)]
        landmarks[:, self.refined, :2] = torch.cat(closer, 1)
        corner = coarse.new_tensor([1, 1, 0])
        return (
            landmarks * (2 / SIZE) - corner,
            coarse * (2 / SIZE) - corner,
            self.presence(x).flatten(),
        )
