"""Styleverse's generator network: USM modules from coarse to fine."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_plugins.generators.styleverse.layers import Equalized, Modulation, Styling, Usm
from sys_plugins.networks.pixels import grey

DETAIL_CHANNELS = {4: 19, 2: 4, 1: 1}  # by stride


class Surroundings(nn.Module):
    """Shows each place the whole head, by which it can tell hair and backdrop from a face.

    Not in the paper. It has no noise, which at this scale would change features and not grain.
    """

    def __init__(self, outer: int, width: int, style_width: int, modulation: Modulation) -> None:
        super().__init__()
        self.enter, self.leave = Equalized(outer, width, 1), Equalized(width, outer, 1, start=0.5)
        self.usms = nn.ModuleList(Usm(width, style_width, modulation, False) for _ in range(4))

    def forward(self, x: Tensor, styling: Styling) -> Tensor:
        down, first, second, up = self.usms
        near = down(self.enter(_halved(x)), styling)[0]
        far = _halved(near)
        far = far + second(first(far, styling)[0], styling)[0]
        near = near + up(near + _doubled_like(far, near), styling)[0]
        return x + _doubled_like(self.leave(near), x)


class Level(nn.Module):
    """Two USM modules at one resolution, and that resolution's share of the picture."""

    def __init__(
        self, inputs: int, width: int, style_width: int, modulation: Modulation, detail: int
    ) -> None:
        super().__init__()
        self.enter = Equalized(inputs, width, 1, start=math.sqrt(2))
        self.detail = Equalized(detail, width, 3) if detail else None
        self.usms = nn.ModuleList(Usm(width, style_width, modulation) for _ in range(2))
        self.rgb_affine = Equalized(style_width, width, start=0.3, pace=0.4)
        self.rgb = Equalized(width, 3, 1, start=0.3, pace=0.4)


class Decoder(nn.Module):
    """Content features at 1/`stride` of the picture's size, and a style, to a picture."""

    def __init__(
        self,
        inputs: int,
        stride: int,
        widths: Sequence[int],
        style_width: int,
        modulation: Modulation,
        detail: bool,
    ) -> None:
        super().__init__()
        self.levels = nn.ModuleDict()
        # `widths` are for strides 8, 4, 2 and 1, and the surroundings; 16 repeats the first.
        by_stride = dict(zip((16, 8, 4, 2, 1), (widths[0], *widths), strict=False))
        self.surroundings = nn.ModuleList(
            Surroundings(by_stride[stride], width, style_width, modulation) for width in widths[4:]
        )
        for level_stride, width in by_stride.items():
            if level_stride <= stride:
                pixels = DETAIL_CHANNELS.get(level_stride, 0) if detail else 0
                self.levels[str(level_stride)] = Level(
                    inputs, width, style_width, modulation, pixels
                )
                inputs = width
        self.modulators = {
            layer: len(layer.bias)
            for name, layer in self.named_modules()
            if isinstance(layer, Equalized) and name.endswith("affine")
        }

    def styling(self, codes: Tensor, tuning: Tensor | None) -> Styling:
        """`tuning` has a value for each output of the `modulators`."""
        if tuning is None:
            return Styling(codes, {})
        shifts = tuning.split([*self.modulators.values()], 1)
        return Styling(codes, dict(zip(self.modulators, shifts, strict=True)))

    def forward(
        self, x: Tensor, images: Tensor, styling: Styling, rngs: Sequence[torch.Generator]
    ) -> Tensor:
        rgb, details = None, source_details(images)
        noises = iter(self._noises(images, rngs))
        for stride, level in self.levels.items():
            assert isinstance(level, Level)
            x = level.enter(x)
            if rgb is None:
                for surroundings in self.surroundings:
                    x = surroundings(x, styling)
            else:
                x, rgb = _double(x), _double(rgb)
            if level.detail:
                x = x + level.detail(details[int(stride)])
            for usm in level.usms:
                x, z_style = usm(x, styling, next(noises))
            gains = 1 + styling.through(level.rgb_affine, z_style)
            share = level.rgb(x * gains[..., None, None]).float()
            rgb = share if rgb is None else rgb + share
        assert rgb is not None
        return 0.5 + 0.25 * rgb

    def _noises(self, images: Tensor, rngs: Sequence[torch.Generator]) -> Sequence[Tensor]:
        """(B, places) for each USM, from one draw a sample."""
        area = images.shape[2] * images.shape[3]
        sizes = [area // int(stride) ** 2 for stride in self.levels for _ in range(2)]
        draws = [torch.randn(sum(sizes), generator=rng, device=rng.device) for rng in rngs]
        return torch.stack(draws).to(images.device, non_blocking=True).split(sizes, 1)


def source_details(images: Tensor) -> dict[int, Tensor]:
    """What VGG's features lose, by stride: edges at every level, and colours at the coarsest only.

    Given colours at the finest levels too, the network settles for tinting the source.
    """
    luma = grey(images)
    # A sliding mean, since pooling on a fixed grid would leave that grid in the picture.
    edges = 10 * (luma - functional.avg_pool2d(luma, 7, 1, 3, count_include_pad=False))
    details = {stride: functional.pixel_unshuffle(edges, stride) for stride in DETAIL_CHANNELS}
    details[4] = torch.cat([details[4], 4 * functional.avg_pool2d(images, 4) - 2], 1)
    return {
        stride: x.contiguous(memory_format=torch.channels_last) for stride, x in details.items()
    }


def _halved(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 2, ceil_mode=True)


def _doubled_like(x: Tensor, other: Tensor) -> Tensor:
    return _double(x)[..., : other.shape[2], : other.shape[3]]


def _double(x: Tensor) -> Tensor:
    """Bilinear doubling is StyleGAN's [1, 3, 3, 1] filter."""
    # A processor's kernel for bf16 takes twice as long as that for fp32 with both casts.
    wide = x.float() if x.is_cpu else x
    return functional.interpolate(wide, scale_factor=2.0, mode="bilinear").to(x.dtype)
