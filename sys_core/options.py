"""Marks on a component's constructor keywords: `gamma: Annotated[float, INFERENCE] = 0.8`.

An unmarked option is part of the architecture.
"""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    ARCHITECTURE = "architecture"
    TRAINING = "training"
    INFERENCE = "inference"


TRAINING = Role.TRAINING
"""Matters only to the loss. A component in such a slot is None unless the model is training."""

INFERENCE = Role.INFERENCE
"""Never causes training."""


@dataclass(frozen=True)
class Needs:
    """What a slot asks of its encoder: `Needs("gradients")` requires `gives_gradients`."""

    ability: str


@dataclass(frozen=True)
class Folder:
    """A name that may be a folder, if it `holds` this file; it is looked for beside the config."""

    holds: str
