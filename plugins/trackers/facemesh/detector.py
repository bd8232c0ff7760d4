"""BlazeFace's full-range detector: a feature pyramid that ends in one anchor every four pixels."""

from torch import Tensor, nn

from sys_plugins.trackers.facemesh.layers import Conv, doubled, separable

STRIDE = 4


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, narrow: int, outputs: int | None = None) -> None:
        """With `outputs` it halves the map, and has no skip."""
        super().__init__()
        self.skips = outputs is None
        self.squeeze = separable(inputs, narrow, 1 if self.skips else 2, padding=1)
        self.expand = separable(narrow, outputs or inputs)

    def forward(self, x: Tensor) -> Tensor:
        y = self.expand(self.squeeze(x).relu_())
        return (y.add_(x) if self.skips else y).relu_()


def _stage(inputs: int, outputs: int, repeats: int) -> nn.Module:
    narrow = outputs // 4
    rest = (Bottleneck(outputs, narrow) for _ in range(repeats))
    return nn.Sequential(Bottleneck(inputs, narrow, outputs), *rest)


def _lateral(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(Conv(inputs, outputs), nn.ReLU(True))


class Level(nn.Module):
    """One scale of the pyramid, with the coarser ones inside it."""

    def __init__(
        self, down: nn.Module, lateral: nn.Module, coarser: nn.Module, up: list[nn.Module]
    ) -> None:
        super().__init__()
        self.down, self.lateral, self.coarser, self.up = down, lateral, coarser, nn.Sequential(*up)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        return self.up(self.lateral(x) + doubled(self.coarser(x)))


class Head(nn.Module):
    def __init__(self, values: int) -> None:
        super().__init__()
        self.mix = Conv(48, 4 * values)
        self.gather = Conv(4 * values, 4 * values, 3, 2, depthwise=True, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        """(B, cells, values). Each place of the halved map holds four cells."""
        x = self.gather(self.mix(x))
        batch, _, height, width = x.shape
        x = x.permute(0, 2, 3, 1).reshape(batch, height, width, 2, 2, -1).transpose(2, 3)
        return x.reshape(batch, 4 * height * width, -1)


class Detector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            Conv(3, 32, 3, 2, padding=1), nn.ReLU(True), Bottleneck(32, 8), Bottleneck(32, 8)
        )
        level: nn.Module = nn.Sequential(_stage(192, 384, 3), _lateral(384, 96))
        for inputs, width, up, finer in ((128, 192, 96, 64), (64, 128, 64, 48)):
            blocks = [Bottleneck(up, up // 2), Bottleneck(up, up // 2), _lateral(up, finer)]
            level = Level(_stage(inputs, width, 2), _lateral(width, up), level, blocks)
        self.pyramid = Level(_stage(32, 64, 2), _lateral(64, 48), level, [Bottleneck(48, 24)])
        self.offsets, self.logits = Head(16), Head(1)

    def forward(self, views: Tensor) -> tuple[Tensor, Tensor]:
        """Pictures whose sides are multiples of 32, to logits (B, N) and offsets (B, N, 16)."""
        x = self.pyramid(self.stem(2 * views - 1))
        return self.logits(x)[..., 0], self.offsets(x)
