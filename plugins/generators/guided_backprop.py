"""Guided backpropagation (Springenberg et al., 2015), as a generator: Styleverse's Figure 11."""

from collections.abc import Sequence
from typing import Annotated, Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from sys_core import Code, Generator, Needs, StyleEncoder
from sys_plugins.networks.lightcnn import MaxFeatureMap

ACTIVATIONS = {"relu", "relu_", "prelu", "leaky_relu", "gelu"}
BRIGHTEST = 0.995


class _Guide(TorchFunctionMode):
    """Lets only positive gradients back through an activation, however the network calls it."""

    def __init__(self) -> None:
        super().__init__()
        self.inside = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output = func(*args, **(kwargs or {}))
        if getattr(func, "__name__", "") in ACTIVATIONS and not self.inside:
            self.guide(output)
        return output

    def guide(self, output: Tensor) -> None:
        if output.requires_grad:
            output.register_hook(functional.relu)

    def enter(self, *_: Any) -> None:
        self.inside = True

    def leave(self, _: nn.Module, inputs: Any, output: Tensor) -> None:
        self.inside = False
        self.guide(output)


def guided_gradients(encoder: StyleEncoder, images: Tensor) -> Tensor:
    """Of half the squared length of the encoder's vector."""
    mode, handles = _Guide(), []
    for module in encoder.modules():
        # Activations that are written as several operations count as one.
        if isinstance(module, MaxFeatureMap) or type(module).__name__ == "QuickGELU":
            handles.append(module.register_forward_pre_hook(mode.enter))
            handles.append(module.register_forward_hook(mode.leave))
    try:
        with torch.enable_grad():
            images = images.detach().requires_grad_()
            with mode:
                vectors = encoder.style(images).vector
            return torch.autograd.grad(vectors.square().sum() / 2, images)[0]
    finally:
        for handle in handles:
            handle.remove()


class GuidedBackprop(Generator):
    """Its picture is bright where the source moves the encoder most. It ignores the reference."""

    takes_autocast = False

    def __init__(self, *, encoder: Annotated[StyleEncoder, Needs("gradients")]) -> None:
        super().__init__()
        self.encoder = encoder

    def encode_source(self, images: Tensor) -> Code:
        strength = guided_gradients(self.encoder, images).abs().mean(1, keepdim=True)
        top = strength.flatten(1).quantile(BRIGHTEST, 1).clamp_min(1e-20)
        return {"map": (strength / top[:, None, None, None]).clamp_max(1)}

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        return source["map"].repeat(1, 3, 1, 1)
