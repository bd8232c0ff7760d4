"""StyleInject (StyleYourSmile, section 3.2; Chung et al., 2024): style through self-attention.

Queries, keys and values are all linear in what enters an attention layer. So only that input is
kept: a third of the memory, and one inversion serves a picture as content and as style.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from sys_core import INFERENCE, Code, Weights
from sys_core.faces import resize
from sys_plugins.networks.diffusion.base import Base
from sys_plugins.networks.diffusion.files import STABLE_DIFFUSION, BaseName, base_files
from sys_plugins.networks.diffusion.inversion import invert, resample
from sys_plugins.networks.diffusion.shortcuts import Preset, Reuse, deep_blocks
from sys_plugins.networks.moments import adain, moments
from sys_plugins.networks.transfer import EncodedTransfer

PACES = {None: (50, 1), "fast": (25, 2)}
"""A preset's steps, and how many of them share the UNet's deep features."""


class Injection:
    """A diffusers attention processor that notes its input, or attends to another picture."""

    def __init__(self, plain: Any, gamma: float, temperature: float) -> None:
        self.plain, self.gamma, self.temperature = plain, gamma, temperature
        self.injected: tuple[Tensor, Tensor] | None = None
        self.seen = torch.empty(0)

    def __call__(self, attn: Any, hidden_states: Tensor, **_: Any) -> Tensor:
        if not self.injected:
            self.seen = hidden_states
            return self.plain(attn, hidden_states)
        content, style = (x.to(hidden_states) for x in self.injected)
        queries = hidden_states.lerp(content, self.gamma)  # Eq. 1, before the projection
        return self.plain(attn, self.temperature * queries, style)  # Eq. 2


class StyleInject(EncodedTransfer):
    has_large_codes = True

    def __init__(
        self,
        *,
        base: BaseName = STABLE_DIFFUSION,
        gamma: Annotated[float, Field(ge=0, le=1), INFERENCE] = 0.8,
        temperature: Annotated[PositiveFloat, INFERENCE] = 1.5,
        steps: Annotated[Annotated[int, Field(ge=2, le=500)] | None, INFERENCE] = None,
        blocks: Annotated[PositiveInt, INFERENCE] = 2,
        match_latents: Annotated[bool, INFERENCE] = True,
        look_ahead: Annotated[bool, INFERENCE] = False,
        reuse: Annotated[PositiveInt | None, INFERENCE] = None,
        preset: Annotated[Preset, INFERENCE] = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        usual_steps, usual_reuse = PACES[preset]
        self.base, self.match_latents = Base(base, dtype), match_latents
        self.steps = steps or usual_steps
        self.reuse = Reuse(deep_blocks(self.base.unet), reuse or usual_reuse)
        self.look_ahead = look_ahead
        self.size: int = self.base.size
        self.layers: dict[str, Injection] = {}
        for name, layer in self.base.unet.up_blocks[-blocks:].named_modules():
            if name.endswith("attn1"):
                self.layers[name] = Injection(layer.processor, gamma, temperature)
                layer.set_processor(self.layers[name])

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return base_files(options["base"])

    def _working_shape(self, height: int, width: int) -> tuple[int, int]:
        """The base's own area, whatever the picture's: time and memory then stay the same."""
        step = self.base.stride * 2**self.base.unet.num_upsamplers
        zoom = self.size / math.sqrt(height * width) / step
        return step * max(1, round(height * zoom)), step * max(1, round(width * zoom))

    def encode_source(self, images: Tensor) -> Code:
        """DDIM inversion. A layer's inputs are (B, steps - 1, places, width), least noise first."""
        latents = self.base.encode(resize(images, self._working_shape(*images.shape[2:])))
        code = {"size": torch.tensor(images.shape[2:]).expand(len(images), 2)}

        def keep(index: int, _: Tensor) -> None:
            for name, layer in self.layers.items() if index < self.steps - 1 else ():
                if not index:
                    shape = (len(images), self.steps - 1, *layer.seen.shape[1:])
                    code[name] = latents.new_empty(shape, dtype=torch.half)
                code[name][:, index] = layer.seen

        code["latents"] = invert(self.base, latents, self.steps, self.look_ahead, keep, self.reuse)
        return code

    encode_reference = encode_source

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        source, reference = (
            {
                name: x if name == "size" else x.to(self.base.empty.device)
                for name, x in code.items()
            }
            for code in (source, reference)
        )
        latents, style = source["latents"], reference["latents"]
        if self.match_latents:
            latents = adain(latents, moments(style))  # Eq. 3

        def inject(index: int, _: Tensor) -> None:
            for name, layer in self.layers.items() if index < self.steps - 1 else ():
                layer.injected = source[name][:, index], reference[name][:, index]

        try:
            latents = resample(self.base, latents, self.steps, inject, self.reuse)
        finally:
            for layer in self.layers.values():
                layer.injected = None
        return resize(self.base.decode(latents), tuple(source["size"][0].tolist())).clamp(0, 1)
