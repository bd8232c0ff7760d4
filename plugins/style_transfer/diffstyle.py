"""An adaptation of DiffStyle (Jeong et al., 2023) to the latent bases that `styleinject` runs on.

The style picture is resampled from its own inverted noise, while the UNet's bottleneck is turned
towards the content's. The authors use a pixel model, 1,000 steps and an asymmetric sampler.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from sys_core import INFERENCE, Code, Weights
from sys_core.faces import resize
from sys_plugins.networks.diffusion.base import Base
from sys_plugins.networks.diffusion.files import STABLE_DIFFUSION, BaseName, base_files
from sys_plugins.networks.diffusion.inversion import invert, resample
from sys_plugins.networks.transfer import EncodedTransfer

Share = Annotated[float, Field(ge=0, le=1), INFERENCE]


def slerp(ours: Tensor, theirs: Tensor, share: float) -> Tensor:
    """Turns each sample through a share of its angle to the other, and keeps its length."""
    x, y = ours.float().flatten(1), theirs.float().flatten(1)
    length, x, y = x.norm(dim=1, keepdim=True), functional.normalize(x), functional.normalize(y)
    cosine = (x * y).sum(1, keepdim=True).clamp(-1, 1)
    angle, across = share * cosine.acos(), functional.normalize(y - cosine * x)
    return (length * (angle.cos() * x + angle.sin() * across)).view(ours.shape).to(ours.dtype)


class DiffStyle(EncodedTransfer):
    has_large_codes = True

    def __init__(
        self,
        *,
        base: BaseName = STABLE_DIFFUSION,
        ratio: Share = 0.3,
        until: Share = 0.5,
        steps: Annotated[int, Field(ge=2, le=500), INFERENCE] = 50,
        look_ahead: Annotated[bool, INFERENCE] = False,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        self.base, self.ratio, self.steps = Base(base, dtype), ratio, steps
        self.look_ahead = look_ahead
        self.size: int = self.base.size
        self.earliest = until * len(self.base.noise)
        self.seen, self.injected = torch.empty(0), torch.empty(0)
        self.base.unet.mid_block.register_forward_hook(self._at_bottleneck)

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return base_files(options["base"])

    def _at_bottleneck(self, _: nn.Module, inputs: Any, output: Tensor) -> Tensor:
        self.seen = output
        return slerp(output, self.injected.to(output), self.ratio) if len(self.injected) else output

    def encode_source(self, images: Tensor) -> Code:
        """Both pictures are stretched to the base's square, so that their bottlenecks match."""
        seen: list[Tensor] = []
        latents = self.base.encode(resize(images, self.size))
        latents = invert(
            self.base,
            latents,
            self.steps,
            self.look_ahead,
            lambda *_: seen.append(self.seen),
        )
        size = torch.tensor(images.shape[2:]).expand(len(images), 2)
        return {"latents": latents, "bottlenecks": torch.stack(seen, 1).half(), "size": size}

    encode_reference = encode_source

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        def inject(index: int, time: Tensor) -> None:
            own = source["bottlenecks"][:, index]
            self.injected = own if time >= self.earliest else torch.empty(0)

        try:
            latents = reference["latents"].to(self.base.empty.device)
            latents = resample(self.base, latents, self.steps, inject)
        finally:
            self.injected = torch.empty(0)
        return resize(self.base.decode(latents), tuple(source["size"][0].tolist())).clamp(0, 1)
