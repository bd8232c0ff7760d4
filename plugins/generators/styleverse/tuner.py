"""Learns a new domain as a code, so that the generator and its other domains stay as they are.

The code is the mean of the pictures' own, and three things that are fitted: a shift of every
channel's modulation, a share of the source that shows through, and a table of colours.
"""

from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor, nn

from sys_core import Batch, Code, DomainLearner, FaceSet
from sys_core.training.sampling import draw
from sys_plugins.generators.styleverse.critic import CRITIC_LAYERS, Critic

if TYPE_CHECKING:
    from sys_plugins.generators.styleverse.model import Styleverse

PACES = {"tuning": 2.0, "grade": 1.5, "kept": 4.0}
"""How much faster each part of the code moves than the critic's weights."""
LEVELS = 7
"""Of each of red, green and blue, in the table."""
WEIGHTS = {"palette": 150, "shading": 40, "layout": 3} | dict.fromkeys(
    ("colour", "tone", "blotch", "steady"), 0
)
"""A whole folder has a palette, where one reference has only its sitter's clothes and skin.

With no recogniser in the loss, the source's layout and shading are what keep the person.
"""


class Tuner(DomainLearner):
    learning_rate: ClassVar[float] = 0.005
    betas: ClassVar[tuple[float, float]] = (0.5, 0.99)
    batch_size: ClassVar[int] = 2

    def __init__(self, model: Styleverse, domain: str, start: Code) -> None:
        super().__init__()
        self.model, self.domain, self.start = model, domain, start
        self.tuning = nn.Parameter(torch.zeros(1, sum(model.decoder.modulators.values())))
        self.grade = nn.Parameter(torch.zeros(1, 3, LEVELS, LEVELS, LEVELS))
        self.kept = nn.Parameter(torch.zeros(1, 1, 1, 1))

    def code(self) -> Code:
        fitted = {name: pace * self.get_parameter(name) for name, pace in PACES.items()}
        return self.start | fitted | {"kept": fitted["kept"].sigmoid()}

    @torch.no_grad()
    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        self.scaffold = critic = Critic(len(faces.domains))
        images = draw(faces, 8, rng).to(self.model.content_input.mean.device)
        critic.calibrate(self.model.vgg(images, CRITIC_LAYERS))
        self.objective = self.model.objective_for(faces, critic)
        self.objective.weights = self.model.weights | WEIGHTS

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        return self.model.batch(faces, size, rng, self.domain)

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        def encode(references: Tensor) -> Code:
            return {
                name: x.expand(len(references), *x.shape[1:]) for name, x in self.code().items()
            }

        # A model that began by only copying is past that.
        return self.model.terms(batch, step + self.model.copy_steps, rng, self.objective, encode)
