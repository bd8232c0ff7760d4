"""The parts that train: the projectors, the ControlNet and LoRA."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from sys_core import UserError
from sys_plugins.networks.diffusion.base import Base, narrowed

ATTENTION, KERNELS = ["to_q", "to_k", "to_v", "to_out.0"], ["conv1", "conv2"]


class Projector(nn.Module):
    """Eq. 4 and 5: learned queries read an encoder's output through three transformer layers.

    At Stable Diffusion's 77 tokens of 768 these are Face-Adapter's sizes.
    """

    def __init__(self, input_widths: Sequence[int], tokens: int, width: int) -> None:
        super().__init__()
        self.inputs = nn.ModuleList(nn.Linear(inputs, width) for inputs in input_widths)
        self.queries = nn.Parameter(torch.randn(1, tokens, width))
        self.layers = nn.ModuleList(
            nn.TransformerDecoderLayer(width, max(1, width // 64), 8 * width // 3, batch_first=True)
            for _ in range(3)
        )

    def forward(self, *sequences: Tensor) -> Tensor:
        pairs = zip(self.inputs, sequences, strict=True)
        memory = torch.cat([linear(sequence.float()) for linear, sequence in pairs], 1)
        tokens = self.queries.expand(len(memory), -1, -1)
        for layer in self.layers:
            tokens = layer(tokens, memory)
        return tokens


@torch.no_grad()
def controlnet_for(base: Base, widths: tuple[int, ...], guided: bool) -> Any:
    """A copy of the UNet's encoder. A guide's latents come in beside the noisy ones."""
    from diffusers import ControlNetModel

    if 2 ** (len(widths) - 1) != base.stride:
        raise UserError(f"condition_widths needs {base.stride.bit_length()} widths for this base.")
    network = ControlNetModel.from_unet(
        base.unet,
        conditioning_embedding_out_channels=widths,
        conditioning_channels=3 + 3 * guided,
        load_weights_from_unet=torch.get_default_device().type != "meta",
    )
    embedding = network.controlnet_cond_embedding
    for layer in (embedding.conv_in, *embedding.blocks):
        # From torch's default, the drawing fades to nothing in these layers, and is long ignored.
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if guided:
        first = network.conv_in
        first.weight = nn.Parameter(torch.cat([first.weight, torch.zeros_like(first.weight)], 1))
        first.in_channels *= 2
    return network


def allocate(network: nn.Module, dtype: torch.dtype) -> None:
    """Gives a network that was built on the meta device its memory, for a checkpoint to fill."""
    blanks = {name: narrowed(x, dtype) for name, x in network.state_dict().items()}
    network.load_state_dict(blanks, assign=True)
    network.to_empty(device="cpu")


def add_lora(unet: Any, rank: int, kernels: bool) -> nn.ModuleDict:
    """Changes the UNet, and gives the new layers alone, which are all that is trained and saved."""
    if not rank:
        return nn.ModuleDict()
    from peft import LoraConfig

    targets = ATTENTION + KERNELS * kernels
    unet.add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=targets))
    return nn.ModuleDict(
        {
            name.removesuffix(".default").replace(".", "_"): layer
            for name, layer in unet.named_modules()
            if name.endswith(("lora_A.default", "lora_B.default"))
        }
    )


def merge_lora(unet: Any) -> None:
    """For good: the UNet is then as quick as without it."""
    with torch.autocast(unet.device.type, enabled=False):
        unet.fuse_lora()
    unet.unload_lora()
