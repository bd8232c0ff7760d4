"""The `styleverse` generator: its options, its codes and its objective (Eq. 8)."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from sys_core import (
    TRAINING,
    Batch,
    Code,
    FaceSet,
    Generator,
    Needs,
    StyleEncoder,
    Trainable,
    UserError,
    Weights,
)
from sys_core.codes import vectors_once
from sys_core.training.sampling import draw_balanced
from sys_plugins.generators.styleverse import losses
from sys_plugins.generators.styleverse.critic import CRITIC_LAYERS, Critic
from sys_plugins.generators.styleverse.decoder import Decoder, FeatureInput, Modulation, StyleInput
from sys_plugins.networks.colours import colour_loss
from sys_plugins.networks.moments import moment_loss, moments
from sys_plugins.networks.pairs import (
    Crop,
    LossWeight,
    SelfPairs,
    draw_pairs,
    reconstruction_loss,
    share_pairs,
)
from sys_plugins.networks.pixels import pad_to_multiple
from sys_plugins.networks.vgg import MOMENT_LAYERS, Backbone, Vgg, channels, vgg_weights

CONTENT_LAYERS = {64: "relu3_1", 32: "relu4_1", 16: "relu5_1"}  # by their size at 256 px
CONTEXT_LAYERS = ("relu3_2", "relu4_2")
SLOTS = ("distinctive", "diversity")


class Styleverse(Generator, Trainable):
    averages_references = takes_threads = True
    takes_any_scale = False
    learning_rate: ClassVar[float] = 0.015
    betas: ClassVar[tuple[float, float]] = (0.6, 0.99)
    gradient_limit: ClassVar[float] = 8.0
    scaffold: Critic

    def __init__(
        self,
        *,
        distinctive: StyleEncoder | None,
        diversity: StyleEncoder | None,
        backbone: Backbone = "vgg16",
        content_size: Literal[16, 32, 64] = 32,
        widths: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt] = (192, 112, 48, 24),
        style_width: PositiveInt = 192,
        modulation: Modulation = "weights",
        detail: bool = True,
        psu: Annotated[StyleEncoder | None, TRAINING, Needs("gradients")],
        psu_text: Annotated[StyleEncoder | None, TRAINING, Needs("gradients"), Needs("text")],
        psu_weight: LossWeight = 1.0,
        text_weight: LossWeight = 1.0,
        rec_weight: LossWeight = 100.0,
        scx_weight: LossWeight = 4.0,
        ccx_weight: LossWeight = 0.05,
        moment_weight: LossWeight = 3.0,
        colour_weight: LossWeight = 12.0,
        tone_weight: LossWeight = 12.0,
        layout_weight: LossWeight = 0.7,
        adversarial_weight: LossWeight = 4.0,
        self_pairs: SelfPairs = 0.05,
        copy_steps: Annotated[NonNegativeInt, TRAINING] = 0,
        crop: Crop = None,
        context_points: Annotated[PositiveInt, TRAINING] = 1024,
    ) -> None:
        super().__init__()
        self.distinctive, self.diversity, self.psu, self.psu_text = (
            distinctive, diversity, psu, psu_text,
        )  # fmt: skip
        self.content_layer, self.stride = CONTENT_LAYERS[content_size], 256 // content_size
        self.vgg = Vgg(backbone, max(self.content_layer, *CONTEXT_LAYERS))
        self.content_input = FeatureInput(channels(self.content_layer))
        self.inputs = nn.ModuleDict(
            {slot: StyleInput(encoder.width, style_width) for slot, encoder in self._encoders()}
        )
        self.decoder = Decoder(
            channels(self.content_layer), self.stride, widths, style_width, modulation, detail
        )
        self.weights = {
            "psu": psu_weight,
            "text": text_weight,
            "rec": rec_weight,
            "scx": scx_weight,
            "ccx": ccx_weight,
            "moment": moment_weight,
            "colour": colour_weight,
            "tone": tone_weight,
            "layout": layout_weight,
            "adversarial": adversarial_weight,
        }
        self.self_pairs, self.copy_steps = self_pairs, copy_steps
        self.crop, self.context_points = crop, context_points

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        if not any(options[slot] for slot in SLOTS):
            raise UserError("Styleverse needs an encoder in distinctive, in diversity or in both.")
        for judge in filter(None, (options["psu"], options["psu_text"])):
            if options["crop"] and "takes_patches" not in judge.traits:
                raise UserError(f"{judge.name} needs whole faces for the loss. Set crop: null.")
        return [vgg_weights(options["backbone"])]

    def _encoders(self) -> list[tuple[str, StyleEncoder]]:
        return [(slot, getattr(self, slot)) for slot in SLOTS if getattr(self, slot)]

    def encode_source(self, images: Tensor) -> Code:
        features = self.vgg(pad_to_multiple(images, self.stride), [self.content_layer])
        return {"images": images, "content": features[self.content_layer]}

    def encode_reference(self, images: Tensor) -> Code:
        return {slot: vectors_once(encoder.style, images) for slot, encoder in self._encoders()}

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        return self._decode(source, reference, rngs).clamp(0, 1)

    def _decode(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        projected = {slot: project(reference[slot]) for slot, project in self.inputs.items()}
        absent = torch.zeros_like(next(iter(projected.values())))
        codes = torch.cat([projected.get(slot, absent) for slot in SLOTS], 1)
        height, width = source["images"].shape[2:]
        images = pad_to_multiple(source["images"], self.stride)
        outputs = self.decoder(self.content_input(source["content"]), images, codes, rngs)
        return outputs[..., :height, :width]

    @torch.no_grad()
    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        count = min(128, 2 * len(faces.paths))
        images = draw_balanced(faces, count, rng)[0].to(self.content_input.mean.device)
        for slot, vectors in self.encode_reference(images).items():
            self.inputs.get_submodule(slot).calibrate(vectors)  # type: ignore[operator]
        features = self.vgg(images[: count // 8 + 1], {self.content_layer, *CRITIC_LAYERS})
        self.content_input.calibrate(features[self.content_layer])
        if self.weights["adversarial"]:
            self.scaffold = Critic(len(faces.domains), features)
        if self.psu_text:
            self.domain_texts = self.psu_text.text([d.replace("_", " ") for d in faces.domains])

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        pairs = draw_pairs(faces, size, rng, crop=self.crop, self_pairs=self.self_pairs)
        seeds = torch.randint(1 << 62, (size + 1,), generator=rng)
        return pairs | {"noise_seed": seeds[1:], "context_seed": seeds[0]}

    def share(self, batch: Batch, index: int, count: int) -> Batch:
        return share_pairs(batch, index, count)

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        pictures, source, reference = batch["pictures"], batch["source"], batch["reference"]
        copying = step < self.copy_steps
        if copying:
            source = reference
        layers = {*MOMENT_LAYERS, *CONTEXT_LAYERS}
        real = self.vgg(pictures, {*layers, self.content_layer})
        content = {"images": pictures[source], "content": real[self.content_layer][source]}
        rngs = [torch.Generator().manual_seed(seed) for seed in batch["noise_seed"].tolist()]
        outputs = self._decode(content, self.encode_reference(batch["whole"]), rngs)
        terms = {"rec": reconstruction_loss(outputs, pictures[source], source == reference)}
        if copying:
            return {"rec": self.weights["rec"] * terms["rec"]}

        made, rng = self.vgg(outputs, layers), rng.manual_seed(int(batch["context_seed"]))
        for term, target in (("scx", reference), ("ccx", source)):
            if self.weights[term]:
                terms[term] = self._context(made, real, target, rng)
        if self.weights["psu"] and self.psu:
            wanted = self.psu.style(pictures[reference]).vector
            terms["psu"] = losses.psu_loss(self.psu.style(outputs).vector, wanted)
        if self.weights["text"] and self.psu_text:
            wanted = self.domain_texts[batch["domain"]]
            terms["text"] = losses.psu_loss(self.psu_text.style(outputs).vector, wanted)
        if self.weights["moment"]:
            wanted_moments = [moments(real[layer])[reference] for layer in MOMENT_LAYERS]
            terms["moment"] = moment_loss([made[layer] for layer in MOMENT_LAYERS], wanted_moments)
        if self.weights["colour"]:
            terms["colour"] = colour_loss(outputs, pictures[reference])
        if self.weights["tone"]:
            terms["tone"] = losses.tone_loss(outputs, pictures[reference])
        if self.weights["layout"]:
            terms["layout"] = losses.layout_loss(made["relu4_1"], real["relu4_1"][source])
        if self.weights["adversarial"]:
            made["pixels"], real["pixels"] = 4 * outputs - 2, 4 * pictures - 2
            styles = {name: real[name][reference] for name in self.scaffold.heads}
            terms["adversarial"], terms["critic"] = self.scaffold.losses(
                made, styles, batch["domain"]
            )
        return {name: self.weights.get(name, 1) * term for name, term in terms.items()}

    def _context(self, made: Code, real: Code, target: Tensor, rng: torch.Generator) -> Tensor:
        terms = []
        for layer in CONTEXT_LAYERS:
            sets = losses.feature_sets(made[layer], real[layer][target], self.context_points, rng)
            terms.append(losses.contextual_loss(*sets))
        return torch.stack(terms).mean()
