"""Learns a new domain as a code, so that the generator and its other domains stay as they are.

The code is the mean of the pictures' own, and a shift of every channel's modulation.
"""

from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor, nn

from sys_core import Batch, Code, DomainLearner, FaceSet
from sys_core.training.sampling import draw
from sys_plugins.generators.styleverse.critic import CRITIC_LAYERS, Critic

if TYPE_CHECKING:
    from sys_plugins.generators.styleverse.model import Styleverse

PACE = 2.0
"""The shifts move this much faster than the critic's weights."""


class Tuner(DomainLearner):
    learning_rate: ClassVar[float] = 0.005
    betas: ClassVar[tuple[float, float]] = (0.5, 0.99)
    batch_size: ClassVar[int] = 2

    def __init__(self, model: Styleverse, domain: str, start: Code) -> None:
        super().__init__()
        self.model, self.domain, self.start = model, domain, start
        self.tuning = nn.Parameter(torch.zeros(1, sum(model.decoder.modulators.values())))

    def code(self) -> Code:
        return self.start | {"tuning": PACE * self.tuning}

    @torch.no_grad()
    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        self.scaffold = critic = Critic(len(faces.domains))
        images = draw(faces, 8, rng).to(self.model.content_input.mean.device)
        critic.calibrate(self.model.vgg(images, CRITIC_LAYERS))
        self.objective = self.model.objective_for(faces, critic)

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        return self.model.batch(faces, size, rng, self.domain)

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        def encode(references: Tensor) -> Code:
            return {name: x.expand(len(references), -1) for name, x in self.code().items()}

        # A model that began by only copying is past that.
        return self.model.terms(batch, step + self.model.copy_steps, rng, self.objective, encode)
