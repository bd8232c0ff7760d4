"""Inception-v3, with any of the three sets of weights that FIDs are measured with."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.inception import BasicConv2d, Inception3

from sys_core import Style, StyleEncoder, UserError, Weights
from sys_core.faces import resize
from sys_plugins.networks.kernels import convolve
from sys_plugins.networks.torch_files import read_torch_file

WEIGHTS = {
    "torchvision": Weights("model.safetensors", "timm/inception_v3.tv_in1k"),
    "standard": Weights(
        "weights-inception-2015-12-05-6726825d.pth",
        source="https://github.com/toshas/torch-fidelity/releases/tag/v0.2.0",
        folder="~/.cache/torch/hub/checkpoints",
    ),
    "art": Weights("art_inception.pth", "matthias-wright/art_inception"),
}
LABELS = {"torchvision": "Inception-v3 tv", "standard": "Inception 2015", "art": "Art Inception"}
SMALLEST = 75


def _pool_as_tensorflow_did(block: nn.Module, pool: Any) -> None:
    """Gives the block's pooling branch another pooling of the block's input."""
    inputs: list[Tensor] = []
    block.register_forward_pre_hook(lambda _, x: inputs.append(x[0]))
    branch = block.get_submodule("branch_pool")
    branch.register_forward_pre_hook(lambda *_: pool(inputs.pop(), 3, 1, 1))


class _Folded(nn.Module):
    """A convolution, its batch normalisation and its ReLU, as one call."""

    def __init__(self, unit: BasicConv2d) -> None:
        super().__init__()
        self.convolution = nn.utils.fuse_conv_bn_eval(unit.conv.eval(), unit.bn.eval())

    def forward(self, x: Tensor) -> Tensor:
        return convolve(self.convolution, x, relu=True)


class Inception(StyleEncoder):
    width = 2048

    def __init__(
        self, *, trained: Literal["torchvision", "standard", "art"] = "torchvision"
    ) -> None:
        super().__init__()
        self.trained, self.label = trained, LABELS[trained]
        with torch.device("meta"):
            self.network = Inception3(aux_logits=False, init_weights=False)
        self.network.fc = nn.Identity()
        path = WEIGHTS[trained].path()
        state = load_file(path) if trained == "torchvision" else read_torch_file(path)
        # A file from before torch counted batches lacks those counts, which inference never reads.
        if lacking := self.network.load_state_dict(dict(state), False, assign=True).missing_keys:
            raise UserError(f"{path} is not an Inception-v3: it lacks {lacking[0]}.")
        for name, unit in list(self.network.named_modules()):
            if isinstance(unit, BasicConv2d):
                self.network.set_submodule(name, _Folded(unit))
        for name, block in self.network.named_children() if trained == "standard" else ():
            if name == "Mixed_7c":
                _pool_as_tensorflow_did(block, functional.max_pool2d)
            elif hasattr(block, "branch_pool"):
                mean = functools.partial(functional.avg_pool2d, count_include_pad=False)
                _pool_as_tensorflow_did(block, mean)

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        return [WEIGHTS[options["trained"]]]

    def style(self, images: Tensor) -> Style:
        if self.trained == "art":  # its authors neither resize nor normalise
            if min(images.shape[2:]) < SMALLEST:
                raise UserError(f"{self.label} needs pictures of at least {SMALLEST} px.")
            return Style(self.network(images))
        if self.trained == "standard":  # as pytorch-fid does it, without antialiasing
            return Style(self.network(2 * functional.interpolate(images, 299, mode="bilinear") - 1))
        # These weights were trained on [-1, 1]; torchvision's `transform_input` converts to that.
        return Style(self.network(2 * resize(images, 299).clamp(0, 1) - 1))
