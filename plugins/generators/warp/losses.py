"""How far a mended face is from the true one: in pixels, to VGG, and to a tracker."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_core import Batch, FaceTracker
from sys_core.faces.pose import Pose
from sys_plugins.generators.warp.critic import Critic
from sys_plugins.generators.warp.network import SIZE, Repair, shifted
from sys_plugins.networks.vgg import Vgg, channels

LAYERS = ("relu1_2", "relu2_2", "relu3_3")
PAINT_SHARE = 0.25
"""Of the tracker's gradient. With all of it, faint patterns would fool it in place of motion."""


def recolouring(count: int, rng: torch.Generator) -> Tensor:
    """Affine maps of colour (count, 3, 4): greyer, tinted, darker and flatter, as art is."""
    grey, fade, tints, light, lift = torch.rand(5, count, 1, 1, generator=rng)
    saturation = torch.where(grey < 0.2, 0, (0.4 + fade).clamp_max(1.1))
    mixing = torch.tensor([0.299, 0.587, 0.114]).expand(3, 3).lerp(torch.eye(3), saturation)
    tint = (0.1 * torch.randn(count, 3, 1, generator=rng) * (tints < 0.6)).exp()
    gain, floor = (0.6 + 0.6 * light).clamp_max(1) * tint / tint.amax(1, True), 0.25 * lift**4
    return torch.cat([(1 - floor) * gain * mixing, floor * tint], 2)


def recoloured(pictures: Tensor, maps: Tensor) -> Tensor:
    """8-bit pictures to floats."""
    mixed = maps[..., :3] @ (pictures.flatten(2) / 255) + maps[..., 3:]
    return mixed.view(pictures.shape).clamp(0, 1)


def _cut(pictures: Tensor, centres: Tensor, height: int, width: int) -> Tensor:
    """Whole pixels around `centres` (B, 2), which run from -1 to 1."""
    x, y = ((centres + 1) * (SIZE / 2)).long().unbind(1)
    rows, columns = (
        (middle[:, None] + torch.arange(side, device=x.device) - side // 2).clamp(0, SIZE - 1)
        for middle, side in ((y, height), (x, width))
    )
    places = (SIZE * rows[:, :, None] + columns[:, None]).flatten(1)[:, None].expand(-1, 3, -1)
    return pictures.flatten(2).gather(2, places).unflatten(2, (height, width))


def _collage(pictures: Tensor, parts: Tensor) -> Tensor:
    """Both eyes above the mouth, (B, 3, 80, 80)."""
    eyes = torch.cat([_cut(pictures, parts[:, side], 32, 40) for side in (0, 1)], 3)
    return torch.cat([eyes, _cut(pictures, parts[:, 2], 48, 80)], 2)


def _features(vgg: Vgg, pictures: Tensor, bf16: bool) -> list[Tensor]:
    with torch.autocast(pictures.device.type, torch.bfloat16, enabled=bf16):
        return list(vgg(pictures, LAYERS).values())


def _unlikeness(ours: list[Tensor], theirs: list[Tensor]) -> Tensor:
    """Mostly of means over 16 px: place by place, a blur would beat a tooth a little off."""
    ratios = []
    for made, wanted, cell in zip(ours, theirs, (8, 4, 2), strict=True):
        gap = made - wanted
        loose = functional.avg_pool2d(functional.avg_pool2d(gap, cell).float(), 2, 1)
        distance = 0.35 * gap.abs().mean().float() + 1.6 * loose.abs().mean()
        ratios.append(distance / (wanted.mean().float() + 1e-3))
    return torch.stack(ratios).mean()


def _misreading(tracker: FaceTracker, made: Tensor, wanted: Tensor, view: Tensor) -> Batch:
    """Both are read in the same `view` (B, 2, 2), so the tracker's own bias cancels."""
    (x, y), (cos, sin) = view.permute(1, 2, 0)
    matrices = torch.stack([cos, -sin, x, sin, cos, y], 1).view(-1, 2, 3)
    grid = functional.affine_grid(matrices, [len(made), 3, *[tracker.crop_size] * 2], False)

    def read(pictures: Tensor) -> Tensor:
        crops = functional.grid_sample(pictures, grid, "bilinear", "border", False)
        return tracker.measure(crops)[0]

    both = torch.cat([read(made), read(wanted)])
    points, looks, turns = (
        torch.sub(*values.chunk(2))
        for values in (both[..., :2], tracker.expression(both), Pose.of(both).degrees())
    )
    return {
        "points": 10 * points.abs().mean(),
        "expression": 0.5 * (looks.square().sum(1) + 1e-4).sqrt().mean(),
        "pose": 0.03 * turns.abs().sum(1).mean(),
    }


class Objective(nn.Module):
    """`whole_face` shows VGG all of it besides the eyes and the mouth, at six times the cost."""

    def __init__(self, whole_face: bool, realism: float, bf16: bool) -> None:
        super().__init__()
        self.whole_face, self.realism, self.bf16 = whole_face, realism, bf16
        self.vgg = Vgg("vgg16", LAYERS[-1])
        self.critic = Critic([channels(layer) for layer in LAYERS[1:]]) if realism else None

    def forward(self, repair: Repair, batch: Batch, reader: FaceTracker) -> Batch:
        flow, kept, added = repair
        moved, wanted = shifted(batch["pictures"], flow), batch["wanted"]
        made = kept * moved + added
        ours, theirs = (
            _features(self.vgg, _collage(x, batch["parts"]), self.bf16) for x in (made, wanted)
        )
        terms = {
            "pixels": 3 * ((made - wanted).abs() * (1 + batch["openings"] / 128)).mean(),
            "openings": _unlikeness(ours, theirs),
            "bending": 15 * (flow.diff(2, 2).abs().mean() + flow.diff(2, 3).abs().mean()),
            # What is erased is lost at the picture's own resolution too, which no lesson shows.
            "erased": 0.03 * (1 - kept).mean(),
        }
        if self.whole_face:
            terms["face"] = _unlikeness(
                *(_features(self.vgg, x, self.bf16) for x in (made, wanted))
            )
        if self.critic:
            fooling, terms["critic"] = self.critic(ours[1:], theirs[1:])
            terms["realism"] = self.realism * fooling
        kept, added = (x.detach().lerp(x, PAINT_SHARE) for x in (kept, added))
        return terms | _misreading(reader, kept * moved + added, wanted, batch["view"])
