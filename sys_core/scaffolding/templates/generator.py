from collections.abc import Sequence

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from sys_core import Batch, Code, FaceSet, Generator, Trainable
from sys_core.training.sampling import draw


def colours(images: Tensor) -> Tensor:
    """RGB (B, 3, H, W) to each channel's spread and mean, (B, 6)."""
    return torch.cat(torch.std_mean(images, (2, 3)), 1)


class Example(Generator, Trainable):
    """Learns a gain and a shift for each channel that give a source its reference's colours."""

    averages_references = True  # so that training stores a code for each `--domain`
    learning_rate = 0.01

    def __init__(self, *, hidden: PositiveInt = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(12, hidden), nn.SiLU(), nn.Linear(hidden, 6))

    def encode_source(self, images: Tensor) -> Code:
        """The core keeps codes, so work on one picture belongs here and not in `generate`."""
        return {"images": images, "colours": colours(images)}

    def encode_reference(self, images: Tensor) -> Code:
        return {"colours": colours(images)}

    def _paint(self, source: Code, reference: Code) -> Tensor:
        both = torch.cat([source["colours"], reference["colours"]], 1)
        gain, shift = self.layers(both)[..., None, None].chunk(2, 1)
        return source["images"] * (1 + gain) + shift

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        return self._paint(source, reference).clamp(0, 1)

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        return {"sources": draw(faces, size, rng), "references": draw(faces, size, rng)}

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        reference = self.encode_reference(batch["references"])
        made = self._paint(self.encode_source(batch["sources"]), reference)
        return {"colours": (colours(made) - reference["colours"]).abs().mean()}
