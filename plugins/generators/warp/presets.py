"""The expressions that need no driver."""

from collections.abc import Mapping
from typing import NamedTuple

import torch
from torch import Tensor

from sys_core import Code
from sys_core.faces.topology import EXPRESSIONS

SMILING = {"mouthSmile": 1, "mouthUpperUp": 1, "mouthLowerDown": 1}


def _vector(values: Mapping[str, float]) -> Tensor:
    """A name stands for every coefficient that begins with it."""
    sums = [sum(v for key, v in values.items() if name.startswith(key)) for name in EXPRESSIONS]
    return torch.tensor(sums).float()


class Preset(NamedTuple):
    coefficients: Mapping[str, float]
    """Above 1 where a warp, which draws no new creases, needs more to read as the real thing."""
    corners: tuple[float, float] = (0, 0)
    """How far the mouth's corners rise besides, in face widths."""
    lips: float = 0
    """How far they part, in mouth widths."""
    eyes: tuple[float, float] = (0, 0)
    """What share of its height each eye gains."""
    stops_smiling: bool = False

    def code(self) -> Code:
        return {
            "expression": _vector(self.coefficients),
            "undone": _vector(SMILING) * self.stops_smiling,
            "amount": torch.ones(()),
            **{
                key: torch.tensor(getattr(self, key)).float() for key in ("corners", "lips", "eyes")
            },
        }


PRESETS = {
    "smile": Preset({"mouthSmile": 1.0}, (0.018, 0.018), 0, (-0.08, -0.08)),
    "grin": Preset({"mouthSmile": 1.2, "mouthUpperUp": 0.3}, (0.02, 0.02), 0.18, (-0.15, -0.15)),
    "laugh": Preset(
        {"mouthSmile": 1.3, "mouthUpperUp": 0.4, "jawOpen": 0.3}, (0.022, 0.022), 0.4, (-0.3, -0.3)
    ),
    "wink": Preset({"mouthSmile": 0.5, "browDownLeft": 0.5}, (0, 0.02), 0, (-0.05, -1)),
    "blink": Preset({}, eyes=(-1, -1)),
    "surprise": Preset(
        {"browInnerUp": 1.0, "browOuterUp": 1.0, "jawOpen": 0.5, "mouthPucker": 0.4},
        (-0.005, -0.005), 0.38, (0.25, 0.25), True,
    ),
    "frown": Preset({"browDown": 1.1}, (-0.018, -0.018), 0, (-0.18, -0.18), True),
    "sad": Preset({"browInnerUp": 2, "browOuterUp": -0.6}, (-0.03, -0.03), 0, (-0.2, -0.2), True),
}  # fmt: skip
