"""Training a style encoder to tell the domains apart. Styleverse, Eq. 2."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_core import Batch, FaceSet, StyleEncoder, Trainable, UserError
from sys_core.training.sampling import draw_balanced


class DomainClassifier(StyleEncoder, Trainable):
    batch_size: ClassVar[int] = 16

    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        if len(faces.domains) < 2:
            raise UserError(f"{self.label} learns to tell domains apart, so it needs two or more.")
        self.scaffold = self.head(faces)

    def head(self, faces: FaceSet) -> nn.Module:
        """From vectors to a logit for each domain."""
        return nn.Sequential(nn.Dropout(0.2), nn.Linear(self.width, len(faces.domains)))

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        images, labels = draw_balanced(faces, size, rng)
        # Zooms, since a generator may train on patches and framing would give a domain away.
        zoom, mirror, x, y, gamma = torch.rand(5, size, generator=rng)
        scale = (0.4 + 0.8 * zoom).clamp(max=1)
        warp = torch.zeros(size, 2, 3)
        warp[:, 0, 0], warp[:, 1, 1] = torch.where(mirror < 0.5, -scale, scale), scale
        warp[:, 0, 2], warp[:, 1, 2] = (2 * x - 1) * (1 - scale), (2 * y - 1) * (1 - scale)
        grid = functional.affine_grid(warp, list(images.shape), align_corners=False)
        images = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
        return {
            "images": images ** (0.4 * gamma - 0.2).exp()[:, None, None, None],
            "labels": labels,
        }

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        logits = self.scaffold(self.style(batch["images"]).vector)
        return {"domain": functional.cross_entropy(logits.float(), batch["labels"])}
