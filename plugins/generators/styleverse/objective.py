"""Styleverse's objective: the terms of Eq. 8, and ours."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from sys_core import Batch, Code, IdentityEncoder, StyleEncoder
from sys_plugins.generators.styleverse import anatomy, losses
from sys_plugins.generators.styleverse.critic import CRITIC_LAYERS, Critic
from sys_plugins.networks.colours import colour_loss, palette_loss
from sys_plugins.networks.moments import moment_loss, moments
from sys_plugins.networks.pairs import Developed, lattice, reconstruction_loss, unframed
from sys_plugins.networks.vgg import MOMENT_LAYERS

CONTEXT_LAYERS, LAYOUT_LAYERS = ("relu3_2", "relu4_2"), ("relu3_1", "relu4_1")
LOSS_LAYERS = {*MOMENT_LAYERS, *CONTEXT_LAYERS}
LOOSE = 0.35
"""How much of the hold on layout and identity is left in a loose domain."""
FACELESS = 3.0
"""A reference with no face has only its moments and colours to teach, so they count more."""


class Attempt(NamedTuple):
    """One step's pictures, and their VGG features."""

    batch: Batch
    shown: Developed
    real: Code
    outputs: Tensor
    made: Code


@dataclass
class Objective:
    weights: Mapping[str, float]
    psu: StyleEncoder | None
    psu_text: StyleEncoder | None
    identity: IdentityEncoder | None
    likeness: float
    context_points: int
    critic: Critic | None
    firmness: Tensor
    """By domain: 1, or LOOSE."""
    domain_texts: Tensor | None

    def __call__(self, attempt: Attempt, rng: torch.Generator) -> dict[str, Tensor]:
        """The weighted terms. One that weighs nothing is not worked out."""
        batch, shown, real, outputs, made = attempt
        source, reference = batch["source"], batch["reference"]
        domain, references = batch["domain"][reference], shown.pictures[reference]
        emphasis = torch.where(batch["has_face"][reference], 1.0, FACELESS)
        recipes: dict[str, Callable[[], Tensor]] = {
            "rec": lambda: reconstruction_loss(outputs, references, source == reference),
            "scx": lambda: self._context(attempt, reference, rng),
            "ccx": lambda: self._context(attempt, source, rng),
            "moment": lambda: moment_loss(
                [made[layer] for layer in MOMENT_LAYERS],
                [moments(real[layer])[reference] for layer in MOMENT_LAYERS],
                emphasis,
            ),
            "colour": lambda: colour_loss(outputs, references, emphasis, may_be_plain=True),
            "palette": lambda: palette_loss(outputs, references),
            "blotch": lambda: losses.blotch_loss(outputs, shown.pictures[source]),
            "shading": lambda: losses.shading_loss(outputs, shown.pictures[source]),
            "tone": lambda: _tone(attempt),
            "layout": lambda: self._layout(attempt),
        }
        if psu := self.psu:
            recipes["psu"] = lambda: losses.psu_loss(
                psu.style(outputs).vector, psu.style(references).vector
            )
        if (reader := self.psu_text) and (texts := self.domain_texts) is not None:
            recipes["text"] = lambda: losses.psu_loss(reader.style(outputs).vector, texts[domain])
        if recogniser := self.identity:
            recipes["identity"] = lambda: self._identity(attempt, recogniser)
        terms = {k: self.weights[k] * term() for k, term in recipes.items() if self.weights.get(k)}
        if self.critic:
            styles = {layer: real[layer][reference] for layer in CRITIC_LAYERS}
            fooled, terms["critic"] = self.critic.losses(
                made | {"pixels": 4 * outputs - 2},
                styles | {"pixels": 4 * references - 2},
                domain,
                _of_faces(batch),
            )
            terms["adversarial"] = self.weights["adversarial"] * fooled
        return terms

    def _context(self, attempt: Attempt, target: Tensor, rng: torch.Generator) -> Tensor:
        pairs = ((attempt.made[layer], attempt.real[layer][target]) for layer in CONTEXT_LAYERS)
        sets = (losses.feature_sets(*pair, self.context_points, rng) for pair in pairs)
        return torch.stack([losses.contextual_loss(*pair) for pair in sets]).mean()

    def _firmness(self, batch: Batch) -> Tensor:
        return self.firmness[batch["domain"][batch["reference"]]]

    def _layout(self, attempt: Attempt) -> Tensor:
        batch, shown, real, _, made = attempt
        source = batch["source"]
        held = anatomy.importance(shown.places[source]) * self._firmness(batch).view(-1, 1, 1, 1)
        held = held.where(batch["has_face"][source].view(-1, 1, 1, 1), 1.0)
        terms = [losses.layout_loss(made[x], real[x][source], held) for x in LAYOUT_LAYERS]
        return torch.stack(terms).mean()

    def _identity(self, attempt: Attempt, recogniser: IdentityEncoder) -> Tensor:
        """A hinge: pressed beyond `likeness`, a generator would learn to fool the recogniser."""
        batch, shown, _, outputs, _ = attempt
        source = batch["source"]
        aligned = unframed(outputs, batch["framing"][source])
        similarity = (
            recogniser.identity(aligned) * recogniser.identity(shown.originals)[source]
        ).sum(1)
        wanted = self.likeness * self._firmness(batch)
        return ((wanted - similarity).relu() * batch["has_face"][source]).mean()


def _of_faces(batch: Batch) -> Tensor:
    return batch["has_face"][batch["source"]] & batch["has_face"][batch["reference"]]


def _tone(attempt: Attempt) -> Tensor:
    """Skin, hair and backdrop each learn from their like; moments are as well met by a wash."""
    batch, shown, _, outputs, _ = attempt
    source, reference = batch["source"], batch["reference"]
    originals, places = shown.originals, shown.places[source]
    whole = lattice(originals.shape[2], outputs.device)[None]
    masks = anatomy.skin, anatomy.hair, anatomy.backdrop
    skins, hairs, backdrops = (anatomy.mean_colour(originals, mask(whole)) for mask in masks)
    skin, hair, backdrop = (mask(places) for mask in masks)
    # Within one domain, another colour of skin or hair is another person and not another style.
    at_home = (batch["domain"][source] == batch["domain"][reference]).view(-1, 1, 1, 1)
    styled = skins[reference] * anatomy.complexion(originals, skins)[source]
    errors = (
        anatomy.tone_error(outputs, skin, skins[source].where(at_home, styled))
        + anatomy.tone_error(outputs, hair, hairs[source].where(at_home, hairs[reference]), False)
        + 0.5 * anatomy.tone_error(outputs, backdrop, backdrops[reference])
    )
    return (errors * _of_faces(batch)).mean()
