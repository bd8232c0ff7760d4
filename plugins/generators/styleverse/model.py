"""The `styleverse` generator: its options, its codes and its training step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from sys_core import (
    TRAINING,
    Batch,
    Code,
    DomainLearner,
    FaceSet,
    Generator,
    IdentityEncoder,
    Needs,
    StyleEncoder,
    Trainable,
    UserError,
    Weights,
)
from sys_core.codes import stack, vectors_once
from sys_core.training.sampling import draw_balanced
from sys_plugins.generators.styleverse.critic import CRITIC_LAYERS, Critic
from sys_plugins.generators.styleverse.decoder import Decoder
from sys_plugins.generators.styleverse.layers import FeatureInput, Modulation, StyleInput
from sys_plugins.generators.styleverse.losses import steadiness_loss
from sys_plugins.generators.styleverse.objective import LOOSE, LOSS_LAYERS, Attempt, Objective
from sys_plugins.generators.styleverse.tuner import Tuner
from sys_plugins.networks.colours import regraded
from sys_plugins.networks.pairs import (
    Crop,
    LossWeight,
    SelfPairs,
    developed,
    draw_pairs,
    reconstruction_loss,
    share_pairs,
)
from sys_plugins.networks.pixels import pad_to_multiple
from sys_plugins.networks.vgg import Backbone, Vgg, channels, vgg_weights

CONTENT_LAYERS = {64: "relu3_1", 32: "relu4_1", 16: "relu5_1"}  # by their size at 256 px
SLOTS = ("distinctive", "diversity")
PAIRS_A_TWIN = 8
Widths = Annotated[Sequence[PositiveInt], Field(min_length=4, max_length=5)]


class Styleverse(Generator, Trainable):
    averages_references = takes_threads = True
    takes_any_scale = False
    learning_rate: ClassVar[float] = 0.007
    betas: ClassVar[tuple[float, float]] = (0.3, 0.99)
    gradient_limit: ClassVar[float] = 20.0
    scaffold: Critic

    def __init__(
        self,
        *,
        distinctive: StyleEncoder | None,
        diversity: StyleEncoder | None,
        backbone: Backbone = "vgg16",
        content_size: Literal[16, 32, 64] = 32,
        widths: Widths = (192, 112, 48, 24, 192),
        style_width: PositiveInt = 192,
        modulation: Modulation = "weights",
        detail: bool = True,
        psu: Annotated[StyleEncoder | None, TRAINING, Needs("gradients")],
        psu_text: Annotated[StyleEncoder | None, TRAINING, Needs("gradients"), Needs("text")],
        identity: Annotated[IdentityEncoder | None, TRAINING, Needs("gradients")],
        psu_weight: LossWeight = 1.0,
        text_weight: LossWeight = 1.0,
        rec_weight: LossWeight = 100.0,
        scx_weight: LossWeight = 2.5,
        ccx_weight: LossWeight = 0.0,
        moment_weight: LossWeight = 1.5,
        colour_weight: LossWeight = 8.0,
        tone_weight: LossWeight = 14.0,
        blotch_weight: LossWeight = 60.0,
        layout_weight: LossWeight = 1.0,
        adversarial_weight: LossWeight = 8.0,
        identity_weight: LossWeight = 5.0,
        steady_weight: LossWeight = 0.0,
        likeness: Annotated[float, Field(ge=0, le=1), TRAINING] = 0.6,
        loose: Annotated[Sequence[str], TRAINING] = ("anime",),
        self_pairs: SelfPairs = 0.05,
        copy_steps: Annotated[NonNegativeInt, TRAINING] = 0,
        crop: Crop = None,
        context_points: Annotated[PositiveInt, TRAINING] = 512,
    ) -> None:
        super().__init__()
        self.distinctive, self.diversity, self.psu, self.psu_text = (
            distinctive, diversity, psu, psu_text,
        )  # fmt: skip
        self.identity, self.likeness, self.loose = identity, likeness, loose
        self.content_layer, self.stride = CONTENT_LAYERS[content_size], 256 // content_size
        self.vgg = Vgg(backbone, max(self.content_layer, *LOSS_LAYERS))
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
            "blotch": blotch_weight,
            "layout": layout_weight,
            "adversarial": adversarial_weight,
            "identity": identity_weight,
            "steady": steady_weight,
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
        if options["crop"] and options["identity"]:
            raise UserError("The identity loss needs whole faces. Set crop: null.")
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
        styling = self.decoder.styling(codes, reference.get("tuning"))
        outputs = self.decoder(self.content_input(source["content"]), images, styling, rngs)
        if "grade" in reference:  # a learnt domain
            outputs = regraded(outputs.lerp(images, reference["kept"]), reference["grade"])
        return outputs[..., :height, :width]

    @torch.no_grad()
    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        count, device = min(128, 2 * len(faces.paths)), self.content_input.mean.device
        images = draw_balanced(faces, count, rng)[0].to(device)
        for slot, vectors in self.encode_reference(images).items():
            self.inputs.get_submodule(slot).calibrate(vectors)  # type: ignore[operator]
        features = self.vgg(images[: count // 8 + 1], {self.content_layer, *CRITIC_LAYERS})
        self.content_input.calibrate(features[self.content_layer])
        if self.weights["adversarial"]:
            self.scaffold = Critic(len(faces.domains))
            self.scaffold.calibrate(features)
        self.objective = self.objective_for(faces, getattr(self, "scaffold", None))

    def objective_for(self, faces: FaceSet, critic: Critic | None) -> Objective:
        device = self.content_input.mean.device
        names = [domain.replace("_", " ") for domain in faces.domains]
        return Objective(
            self.weights, self.psu, self.psu_text, self.identity, self.likeness,
            self.context_points, critic,
            torch.tensor([LOOSE if x in self.loose else 1.0 for x in faces.domains], device=device),
            self.psu_text.text(names) if self.psu_text else None,
        )  # fmt: skip

    def learner(self, domain: str, start: Code) -> DomainLearner:
        return Tuner(self, domain, start)

    def batch(
        self, faces: FaceSet, size: int, rng: torch.Generator, into: str | None = None
    ) -> Batch:
        pairs = draw_pairs(
            faces, size, rng, crop=self.crop, self_pairs=0 if into else self.self_pairs, into=into
        )
        seeds = torch.randint(1 << 62, (size + 1,), generator=rng)
        return pairs | {"noise_seed": seeds[1:], "context_seed": seeds[0]}

    def share(self, batch: Batch, index: int, count: int) -> Batch:
        return share_pairs(batch, index, count)

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        return self.terms(batch, step, rng, self.objective, self._fresh_codes)

    def _fresh_codes(self, images: Tensor) -> Code:
        """No training picture comes twice alike, so there is nothing to keep."""
        return {slot: encoder.style(images).vector.float() for slot, encoder in self._encoders()}

    def terms(
        self, batch: Batch, step: int, rng: torch.Generator,
        objective: Objective, encode: Callable[[Tensor], Code],
    ) -> dict[str, Tensor]:  # fmt: skip
        # Read first: later, a GPU would have to finish its work to hand them over.
        seeds, rng = batch["noise_seed"].tolist(), rng.manual_seed(int(batch["context_seed"]))
        shown, reference = developed(batch, self.crop), batch["reference"]
        source = reference if step < self.copy_steps else batch["source"]
        real = self.vgg(shown.pictures, {*LOSS_LAYERS, self.content_layer})
        codes = encode((shown.originals if self.crop else shown.pictures)[reference])
        content = {"images": shown.pictures[source], "content": real[self.content_layer][source]}

        # Some sources come again a little moved and grainy, like the next frame of a video.
        twins = -(-len(seeds) // PAIRS_A_TWIN) if objective.weights["steady"] else 0
        shift = 1 + step % 13, 1 + step // 13 % 13
        if twins:
            moved = content["images"][:twins].roll(shift, (2, 3))
            content = stack([content, self.encode_source(moved + 0.015 * torch.randn_like(moved))])
            codes = {slot: torch.cat([x, x[:twins]]) for slot, x in codes.items()}
        device = shown.pictures.device
        rngs = [torch.Generator(device).manual_seed(seed) for seed in seeds + seeds[:twins]]
        outputs, again = self._decode(content, codes, rngs).split([len(seeds), twins])

        if step < self.copy_steps:
            rec = reconstruction_loss(outputs, shown.pictures[source], source == reference)
            return {"rec": self.weights["rec"] * rec}
        attempt = Attempt(batch, shown, real, outputs, self.vgg(outputs, LOSS_LAYERS))
        terms = objective(attempt, rng)
        if twins:
            terms["steady"] = objective.weights["steady"] * steadiness_loss(
                outputs[:twins], again, shift
            )
        return terms
