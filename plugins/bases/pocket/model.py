"""Trains `pocket`: first its autoencoder, then its UNet and text encoder on the latents."""

import copy
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from sys_core import TRAINING, Batch, DiffusionBase, FaceSet, Weights
from sys_core.media import as_float, read
from sys_core.training.muon import Muon
from sys_core.training.sampling import draw_tempered, kept_bytes
from sys_plugins.bases.pocket import layout
from sys_plugins.networks.diffusion import base
from sys_plugins.networks.diffusion.files import BaseName, base_files

PATCH = 96
LATENT_NOISE = 0.08
"""It makes the decoder forgiving, and gives the coarsest detail the loudest channels."""
NO_PROMPT = 0.5
Width = Annotated[int, Field(ge=16, multiple_of=16)]


class Pocket(DiffusionBase):
    """`start` is a base to go on from, whose own sizes then hold."""

    learning_rate: ClassVar[float] = 2e-3
    gradient_limit: ClassVar[float] = 1.0
    batch_size: ClassVar[int] = 16

    def __init__(
        self,
        *,
        stage: Annotated[Literal["autoencoder", "denoiser"], TRAINING] = "denoiser",
        start: BaseName | None = None,
        widths: tuple[Width, Width, Width] = (48, 96, 144),
        autoencoder_width: Width = 48,
    ) -> None:
        super().__init__()
        parts = base.load_networks(start) if start else layout.untrained(widths, autoencoder_width)
        self.vae, self.unet, self.text = parts["vae"], parts["unet"], parts["text_encoder"]
        self.tokenizer, self.noise, self.stage = parts["tokenizer"], parts["scheduler"], stage
        self.requires_grad_(stage == "denoiser")
        self.vae.requires_grad_(stage == "autoencoder")
        self._latents = functools.lru_cache(1 << 14)(self._encoded)

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return base_files(options["start"]) if options["start"] else ()

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        return Muon(parameters, betas=self.betas, foreach=True)

    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        self.prompts = [*(name.replace("_", " ") for name in faces.domains), ""]

    @torch.no_grad()
    def _encoded(self, path: Path, size: int, mirrored: bool) -> Tensor:
        image = read(path, size)[None].to(self.vae.device)
        return base.to_latents(self.vae, image.flip(3) if mirrored else image).cpu().half()

    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        paths, domains = draw_tempered(faces, size, rng)
        if self.stage == "autoencoder":
            corners = torch.randint(max(1, faces.size - PATCH + 1), (size, 2), generator=rng)
            patches = [
                kept_bytes(path, faces.size)[top : top + PATCH, left : left + PATCH]
                for path, (top, left) in zip(paths, corners.tolist(), strict=True)
            ]
            return {"images": as_float(torch.stack(patches).permute(0, 3, 1, 2))}
        mirrored, unnamed = torch.rand(2, size, generator=rng)
        each = map(
            self._latents, paths, [faces.size] * size, (mirrored < 0.5).tolist(), strict=True
        )
        return {
            "latents": (latents := torch.cat(list(each)).float()),
            "noise": torch.randn(latents.shape, generator=rng),
            "times": base.draw_times(self.noise, size, rng),
            "prompts": domains.where(unnamed > NO_PROMPT, -1),
        }

    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        if self.stage == "autoencoder":
            return self._reconstruction(batch["images"], rng)
        latents, noise, times = batch["latents"], batch["noise"], batch["times"]
        context = base.embed(self.tokenizer, self.text, self.prompts)[batch["prompts"]]
        made = self.unet(self.noise.add_noise(latents, noise, times), times, context).sample
        wanted = base.noise_target(self.noise, latents, noise, times)
        return {"noise": functional.mse_loss(made.float(), wanted)}

    def _reconstruction(self, images: Tensor, rng: torch.Generator) -> dict[str, Tensor]:
        latents = base.to_latents(self.vae, images)
        noise = LATENT_NOISE * torch.randn(latents.shape, generator=rng).to(latents)
        errors = base.to_images(self.vae, latents + noise) - images
        return {
            "pixels": errors.abs().mean(),
            "edges": errors.diff(dim=2).abs().mean() + errors.diff(dim=3).abs().mean(),
            "size": 0.01 * latents.square().mean().log().square(),
            "centre": 0.01 * latents.mean((0, 2, 3)).square().mean(),
        }

    def publish(self, folder: Path) -> None:
        from diffusers import StableDiffusionPipeline

        def half(network: nn.Module) -> nn.Module:
            return nn.Module.to(
                copy.deepcopy(network).half(), memory_format=torch.contiguous_format
            )

        for network in (self.vae, self.unet):
            network.register_to_config(_name_or_path="")  # `start`'s path is no part of the model
        pipeline: Any = StableDiffusionPipeline
        networks = half(self.vae), half(self.text), self.tokenizer, half(self.unet), self.noise
        pipeline(*networks, None, None, requires_safety_checker=False).save_pretrained(folder)
