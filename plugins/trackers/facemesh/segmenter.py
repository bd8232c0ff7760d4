"""MediaPipe's selfie segmenter: a small MobileNetV3 with a gated decoder."""

from torch import Tensor, nn

from sys_plugins.trackers.facemesh.layers import Conv, doubled

MASK_SIZE = 160
TEMPERATURE = 25
"""The starting weights give logits in the hundreds, whose mistakes would swamp every other loss."""


def _gate(width: int, narrow: int) -> nn.Module:
    return nn.Sequential(
        nn.AdaptiveAvgPool2d(1), Conv(width, narrow), nn.ReLU(), Conv(narrow, width), nn.Sigmoid()
    )


class Inverted(nn.Module):
    def __init__(
        self, inputs: int, wide: int, outputs: int, kernel: int, stride: int, narrow: int = 0
    ) -> None:
        super().__init__()
        activation = nn.Hardswish if kernel == 5 else nn.ReLU
        self.expand = nn.Sequential(
            Conv(inputs, wide),
            activation(),
            Conv(wide, wide, kernel, stride, depthwise=True),
            activation(),
        )
        self.gate = _gate(wide, narrow) if narrow else None
        self.project, self.skips = Conv(wide, outputs), stride == 1

    def forward(self, x: Tensor) -> Tensor:
        y = self.expand(x)
        y = self.project(y * self.gate(y) if self.gate else y)
        return y + x if self.skips else y


class Up(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.enter, self.gate = Conv(inputs, width), _gate(width, width)
        self.mix, self.spread = Conv(width, width), Conv(width, width, 3, depthwise=True)

    def forward(self, x: Tensor, skip: Tensor) -> Tensor:
        x = doubled(self.enter(x))
        x = self.mix(skip * self.gate(skip + x) + x).relu()
        return x + self.spread(x).relu()


class Segmenter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            [
                nn.Sequential(Conv(3, 16, 3, 2), nn.Hardswish()),
                Inverted(16, 16, 16, 3, 2, 8),
                nn.Sequential(Inverted(16, 72, 24, 3, 2), Inverted(24, 88, 24, 3, 1)),
                nn.Sequential(
                    Inverted(24, 96, 32, 5, 2, 24),
                    *(Inverted(32, wide, 32, 5, 1, wide // 4) for wide in (128, 128, 96, 96)),
                ),
            ]
        )
        self.features, self.context = Conv(32, 128), Conv(32, 128)
        self.up = nn.ModuleList([Up(128, 24), Up(24, 16), Up(16, 16)])
        self.logits = nn.ConvTranspose2d(16, 1, 2, 2)

    def forward(self, x: Tensor) -> Tensor:
        skips = []
        for stage in self.down:
            skips.append(x := stage(x))
        x = self.features(x).relu() * self.context(x.mean((2, 3), keepdim=True)).sigmoid()
        for up, skip in zip(self.up, skips[-2::-1], strict=True):
            x = up(x, skip)
        return self.logits(x) / TEMPERATURE
