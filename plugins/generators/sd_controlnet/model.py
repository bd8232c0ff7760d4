"""The `sd_controlnet` generator: its options, its codes and its loss."""

import contextlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt
from torch import Tensor, nn

from sys_core import (
    INFERENCE,
    TRAINING,
    Batch,
    Code,
    FaceSet,
    FaceTracker,
    Generator,
    IdentityEncoder,
    Needs,
    StyleEncoder,
    Trainable,
    UserError,
    Weights,
)
from sys_core.codes import stack
from sys_core.faces import resize
from sys_core.training.muon import Muon
from sys_core.training.sampling import FramePairs
from sys_plugins.generators.sd_controlnet import condition, denoising, layers
from sys_plugins.generators.sd_controlnet.denoising import Controls
from sys_plugins.generators.sd_controlnet.reading import Readers
from sys_plugins.networks.diffusion.base import Base, draw_times, noise_target, streamline
from sys_plugins.networks.diffusion.files import BaseName, base_files
from sys_plugins.networks.diffusion.shortcuts import Preset
from sys_plugins.networks.pairs import LossWeight

Share = Annotated[float, Field(ge=0, le=1), TRAINING]
STEPS = {None: 25, "fast": 8}
"""By preset. Here steps that reuse features give less for their time than whole ones."""


class SdControlNet(Generator, Trainable):
    task = "retarget"
    learning_rate: ClassVar[float] = 1e-4
    gradient_limit: ClassVar[float] = 1.0

    def __init__(
        self,
        *,
        identity: IdentityEncoder,
        style: Annotated[StyleEncoder, Needs("tokens")],
        tracker: Annotated[FaceTracker, Needs("expression"), Needs("foreground")],
        guide: Generator | None,
        base: BaseName = "pocket",
        start: Annotated[float, Field(ge=0.01, le=1)] = 0.15,
        style_to: Literal["controlnet", "unet"] = "controlnet",
        lora_rank: NonNegativeInt = 16,
        lora_kernels: bool = False,
        condition_widths: tuple[PositiveInt, ...] = (16, 32, 96, 256),
        steps: Annotated[Annotated[int, Field(ge=1, le=1000)] | None, INFERENCE] = None,
        guidance: Annotated[NonNegativeFloat | None, INFERENCE] = None,
        preset: Annotated[Preset, INFERENCE] = None,
        repair: Annotated[float, Field(ge=0, le=1), INFERENCE] = 0.5,
        dropout: Share = 0.05,
        style_dropout: Share = 0.1,
        unstyled: Share = 0.0,
        sources: Annotated[PositiveInt, TRAINING] = 2,
        feature_weight: LossWeight = 0.0,
        crowding: Annotated[Annotated[float, Field(ge=1)] | None, TRAINING] = None,
        muon: Annotated[bool, TRAINING] = False,
        checkpointing: Annotated[bool, INFERENCE] = False,
        cache: Annotated[bool, INFERENCE] = True,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.identity, self.style, self.tracker, self.guide = identity, style, tracker, guide
        self.base, self.style_to, self.start = Base(base, dtype), style_to, start if guide else 1.0
        self.size: int = self.base.size
        self.steps = steps or (1 if guide else STEPS[preset])
        self.repair = repair if guide else 1.0
        self.guidance = (1.0 if guide else 5.0) if guidance is None else guidance
        self.dropout, self.style_dropout, self.feature_weight = (
            dropout,
            style_dropout,
            feature_weight,
        )
        self.crowding = crowding or (4 if guide else 1)
        self.unstyled, self.sources, self.muon = unstyled, sources, muon
        self.readers = Readers(self.base, identity, style, tracker, guide, cache)

        # An encoder declares the width of its vector, but not that of its tokens.
        blank = torch.zeros(1, 3, self.size, self.size).to(next(style.parameters(), torch.empty(0)))
        tokens = style.style(blank).tokens
        assert tokens is not None
        widths = {"identity": [identity.width], "style": [style.width, tokens.shape[2]]}
        # With a dtype, a checkpoint is about to fill these layers, and they will only infer.
        with torch.device("meta") if dtype else contextlib.nullcontext():
            self.projectors = nn.ModuleDict(
                {
                    slot: layers.Projector(own, *self.base.empty.shape[1:])
                    for slot, own in widths.items()
                }
            )
            self.controlnet = layers.controlnet_for(self.base, condition_widths, bool(guide))
        if dtype:
            for network in (self.projectors, self.controlnet):
                layers.allocate(network, dtype)
        streamline(self.controlnet, bool(dtype))
        self.lora = layers.add_lora(self.base.unet, lora_rank, lora_kernels)
        self._merges_lora = bool(dtype and lora_rank)
        for network in (self.base.unet, self.controlnet) if checkpointing else ():
            network.enable_gradient_checkpointing()

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        if (guide := options["guide"]) and guide.task != cls.task:
            raise UserError(f"guide is {guide.name}, which does not retarget.")
        return base_files(options["base"])

    def encode_source(self, images: Tensor) -> Code:
        code = condition.read_faces(self.tracker, images) | self.readers.embeddings(images)
        return code | self.readers.guide_source(images) | {"images": images}

    def encode_reference(self, images: Tensor) -> Code:
        return condition.read_faces(self.tracker, images) | self.readers.guide_driver(images)

    def _controls(
        self, picture: Tensor, source: Code, guide: Tensor | None, dropped: Tensor | None = None
    ) -> Controls:
        """`dropped` (2, B, 1, 1) marks identities and styles that give way to the empty prompt."""
        empty = self.base.empty.expand(len(picture), -1, -1)
        identity = self.projectors["identity"](source["identity"])
        style = self.projectors["style"](source["vector"], source["tokens"])
        if dropped is not None:
            identity, style = empty.where(dropped[0], identity), empty.where(dropped[1], style)
        if self.style_to == "unet":
            identity, style = torch.cat([identity, style], 1), empty
        picture = picture.to(empty.device, memory_format=torch.channels_last)
        return Controls(2 * picture - 1, identity, style, guide)

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        wanted = condition.retargeted(source, reference)
        if self.guide:
            backdrop = self.readers.guide_pictures(source, reference, rngs)
            there = condition.read_faces(self.tracker, backdrop)["landmarks"]
            drawn = condition.drawings(condition.laid_over(wanted, there), self.size)
            guide, area = self.base.encode(resize(backdrop, self.size)), condition.face_area(drawn)
            drawn = condition.with_correction(drawn, there)
        else:
            backdrop, guide, drawn = source["images"], None, condition.drawings(wanted, self.size)
            area = condition.blended_masks(drawn, source["mask"], reference["mask"])
            drawn = condition.composite(drawn, area, resize(backdrop, self.size))
        shape = (self.base.unet.config.in_channels, *[self.size // self.base.stride] * 2)
        noise = torch.stack([torch.randn(shape, generator=rng) for rng in rngs]).to(backdrop.device)
        controls = self._controls(drawn, source, guide)
        if self._merges_lora:
            self._merges_lora = False
            layers.merge_lora(self.base.unet)
        latents = denoising.sample(
            self.base, self.controlnet, noise, controls, self.steps, self.guidance, self.start
        )
        size = (backdrop.shape[2], backdrop.shape[3])
        # Only the change is taken, so the guide keeps the detail that the autoencoder would lose.
        before = backdrop if guide is None else resize(self.base.decode(guide), size)
        change = self.repair * (resize(self.base.decode(latents), size) - before)
        return (backdrop + condition.feathered(area, size).to(change) * change).clamp(0, 1)

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        return Muon(parameters, betas=self.betas) if self.muon else super().optimizer(parameters)

    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        self.pairs = FramePairs(faces, self.sources, self.unstyled)

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        batch = stack([self.readers.lesson(*self.pairs.draw(rng)) for _ in range(size)])
        weights = batch["counted"] + self.feature_weight * batch["features"]
        return batch | {
            "weights": weights / weights.mean(),
            "noise": torch.randn(batch["latents"].shape, generator=rng),
            "times": draw_times(self.base.noise, size, rng),
            "chances": torch.rand(2, size, 1, 1, generator=rng).transpose(0, 1),
        }

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        """Eq. 6."""
        base, latents = self.base, batch["latents"].float()
        guide = batch["guide"].float() if self.guide else None
        noise = batch["noise"]
        times = denoising.crowded_below(base, batch["times"], self.start, self.crowding)
        if guide is not None:
            noise = denoising.noise_towards(base, noise, latents, guide, self.start)
        both, style = batch["chances"].unbind(1)
        both = both < self.dropout
        dropped = torch.stack([both, both | (style < self.style_dropout)])
        controls = self._controls(batch["condition"], batch, guide, dropped)
        noisy = base.noise.add_noise(latents, noise, times)
        made = denoising.predict(base, self.controlnet, noisy, times, controls)
        errors = (made - noise_target(base.noise, latents, noise, times)).square()
        return {"noise": (errors * batch["weights"]).mean()}
