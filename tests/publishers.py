"""Stand-ins for weights that cannot be had, in their publishers' layouts."""

import warnings

import torch
from torch import nn

from sys_core.faces import topology
from sys_core.faces.pose import mean_face


def published_lightcnn(layers):
    """Seeded tensors under the names and shapes of the authors' checkpoints."""
    widths = (48, 96, 192, 128, 128)
    first = "features.0" if layers == 9 else "conv1"
    shapes = {f"{first}.filter": (96, 1, 5, 5)}
    for stage in range(1, 5):
        a, b = widths[stage - 1 : stage + 1]
        group = f"features.{(2, 4, 6, 7)[stage - 1]}" if layers == 9 else f"group{stage}"
        shapes[f"{group}.conv_a.filter"] = (2 * a, a, 1, 1)
        shapes[f"{group}.conv.filter"] = (2 * b, a, 3, 3)
        for block in range(0 if layers == 9 else stage):
            shapes |= {f"block{stage}.{block}.conv{n}.filter": (2 * a, a, 3, 3) for n in (1, 2)}
    embedding = {9: ("fc1.filter", 512), 29: ("fc.filter", 512), "29v2": ("fc", 256)}[layers]
    shapes |= {embedding[0]: (embedding[1], 8192), "fc2": (10, 256)}
    torch.manual_seed(0)
    state = {f"module.{name}.weight": 0.03 * torch.randn(shape) for name, shape in shapes.items()}
    return state | {f"module.{name}.bias": torch.zeros(shape[0]) for name, shape in shapes.items()}


class Scrfd(nn.Module):
    """SCRFD's nine outputs. Each bright anchor of the finest grid sees an 80 px face."""

    def forward(self, x):
        red = [
            nn.functional.avg_pool2d(x[:, :1], s).reshape(-1, 1).repeat(1, 2).reshape(-1, 1)
            for s in (8, 16, 32)
        ]
        eyes = torch.tensor([-2.0, -1, 2, -1, 0, 0, -1, 2, 1, 2])
        scores = [red[0].clamp_min(0), 0 * red[1], 0 * red[2]]
        return *scores, *(0 * r + torch.full((4,), 5.0) for r in red), *(0 * r + eyes for r in red)


class Landmarker(nn.Module):
    """1k3d68's 3309 values, which end with the 68 points."""

    def forward(self, x):
        points = torch.cat([torch.zeros(1103 - 68, 3), mean_face()[topology.IBUG]])
        return 0 * x.mean() + points.view(1, -1)


def insightface_pack(folder):
    with warnings.catch_warnings(action="ignore"):
        sides = {"x": {2: "h", 3: "w"}}
        for name, network, free in (("det_10g", Scrfd(), sides), ("1k3d68", Landmarker(), None)):
            torch.onnx.export(
                network, torch.zeros(1, 3, 192, 192), folder / f"{name}.onnx",
                input_names=["x"], dynamic_axes=free, opset_version=11, dynamo=False,
            )  # fmt: skip
