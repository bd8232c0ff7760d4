"""A generator that changes colours alone, so it keeps every detail at any resolution."""

from collections.abc import Sequence
from typing import Annotated

import torch
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from sys_core import TRAINING, Batch, Code, FaceSet, Generator, StyleEncoder, Trainable
from sys_core.training.sampling import draw, draw_balanced
from sys_run_grade.palette import pixels_of

DIRECTIONS = 16
LEAST_SLOPE = 0.3


def looked_up(table: Tensor, images: Tensor) -> Tensor:
    """`table` (B, 3, blue, green, red) holds what to add at evenly spaced colours."""
    places = (2 * images - 1).permute(0, 2, 3, 1)[:, None]
    return images + functional.grid_sample(table, places, "bilinear", "border", True)[:, :, 0]


def regraded(images: Tensor, rng: torch.Generator) -> Tensor:
    """Another exposure, contrast, tint and saturation, so that a few pictures teach many looks."""
    gamma, contrast, saturation, *tint = torch.rand(6, len(images), 1, 1, 1, generator=rng)
    images = images.mean(1, keepdim=True).lerp(images, (3 * saturation - 0.5).relu())
    images = images.mean((1, 2, 3), keepdim=True).lerp(images, 0.8 + contrast)
    return images.clamp(0, 1) ** (1.6 * gamma + 0.5 * torch.cat(tint, 1) - 1.15).exp()


class Grade(Generator, Trainable):
    averages_references = True
    takes_autocast = False  # bf16 would band smooth gradients
    learning_rate, batch_size = 0.005, 8

    def __init__(
        self,
        *,
        encoder: StyleEncoder,
        nodes: Annotated[int, Field(ge=3, le=17)] = 5,
        hidden: PositiveInt = 128,
        smoothness: Annotated[NonNegativeFloat, TRAINING] = 1.0,
    ) -> None:
        super().__init__()
        self.encoder, self.nodes, self.smoothness = encoder, nodes, smoothness
        self.inputs = nn.ModuleDict({"encoder": nn.Linear(2 * encoder.width, hidden)})
        self.table = nn.Linear(hidden, 3 * nodes**3)
        # An affine change of colours learns from every pixel, and a node only from those near it.
        self.affine = nn.Linear(hidden, 12)
        for parameter in (*self.table.parameters(), *self.affine.parameters()):
            nn.init.zeros_(parameter)

    def encode_source(self, images: Tensor) -> Code:
        return {"images": images, "look": self.encoder.style(images).vector}

    def encode_reference(self, images: Tensor) -> Code:
        return {"look": self.encoder.style(images).vector}

    def _table(self, source: Code, reference: Code) -> Tensor:
        looks = torch.cat([source["look"], 2 * (reference["look"] - source["look"])], 1)
        hidden = functional.silu(self.inputs["encoder"](looks))
        steps = torch.linspace(-0.5, 0.5, self.nodes, device=hidden.device)
        colours = functional.pad(torch.cartesian_prod(steps, steps, steps), (0, 1), value=0.5)
        affine = self.affine(hidden).view(-1, 3, 4) @ colours.T
        return (affine + 0.2 * self.table(hidden).view_as(affine)).unflatten(2, [self.nodes] * 3)

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        return looked_up(self._table(source, reference), source["images"]).clamp(0, 1)

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        small = FaceSet(faces.domains, 64)
        directions = torch.randn(size, 3, DIRECTIONS, generator=rng)
        return {
            "sources": regraded(draw(small, size, rng), rng),
            "references": regraded(draw_balanced(small, size, rng)[0], rng),
            "directions": functional.normalize(directions, dim=1),
        }

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        sources, references = batch["sources"], batch["references"]
        table = self._table(self.encode_source(sources), self.encode_reference(references))
        # The sliced Wasserstein distance: sorted along a line, two sets of colours should agree.
        made, wanted = (
            (pixels_of(images) @ batch["directions"]).sort(1).values
            for images in (looked_up(table, sources), references)
        )
        bends = torch.stack([table.diff(2, axis).square().mean() for axis in (2, 3, 4)]).sum()
        # Matching alone would as soon turn black into grey as a dark grey into black.
        greys = table.diagonal(0, 2, 3).diagonal(0, 2, 3).mean(1)
        slopes = 1 + greys.diff(dim=1) * (self.nodes - 1)
        return {
            "colours": (made - wanted).abs().mean(),
            "bends": self.smoothness * bends,
            "order": (LEAST_SLOPE - slopes).relu().mean(),
        }
