"""The untrained networks of `pocket`: stock diffusers and transformers classes, made small."""

import string
from typing import Any

import torch
from torch import nn

LATENT_CHANNELS, CONTEXT_WIDTH, CONTEXT_TOKENS = 16, 64, 20
LATENT_SIZE = 0.25
"""The root mean square of what the encoder gives; its decoder is linear only well within ±3."""


def untrained(widths: tuple[int, int, int], autoencoder_width: int) -> dict[str, Any]:
    from diffusers import DDIMScheduler
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    # With no merges, each letter of a domain's name is a token.
    letters = string.ascii_lowercase + string.digits
    words = ["<|startoftext|>", "<|endoftext|>", *letters, *(f"{x}</w>" for x in letters)]
    vocabulary = {word: index for index, word in enumerate(words)}
    text = CLIPTextConfig(
        vocab_size=len(words),
        hidden_size=CONTEXT_WIDTH,
        intermediate_size=2 * CONTEXT_WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=CONTEXT_TOKENS,
        bos_token_id=0,
        eos_token_id=1,
    )
    scheduler: Any = DDIMScheduler
    return {
        "vae": _autoencoder(autoencoder_width),
        "unet": _unet(widths),
        "text_encoder": CLIPTextModel(text),
        "tokenizer": CLIPTokenizer(vocabulary, [], model_max_length=CONTEXT_TOKENS),
        # A small network cannot give the noise exactly enough to find a picture under much of it.
        "scheduler": scheduler(
            beta_schedule="squaredcos_cap_v2",
            prediction_type="v_prediction",
            steps_offset=1,
            clip_sample=False,
        ),
    }


@torch.no_grad()
def _autoencoder(width: int) -> Any:
    from diffusers import AutoencoderTiny

    cls: Any = AutoencoderTiny
    vae = cls(
        encoder_block_out_channels=(width,) * 4,
        decoder_block_out_channels=(width,) * 4,
        num_encoder_blocks=(0, 0, 1, 2),
        num_decoder_blocks=(3, 2, 1, 0),
        latent_channels=LATENT_CHANNELS,
        scaling_factor=1 / LATENT_SIZE,
    )
    # It has no normalisation, so it starts with branches shut and layers that keep a signal's size.
    for name, layer in vae.named_modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            layer.weight.mul_(not name.endswith("conv.4"))
    vae.decoder.layers[-1].weight.mul_(0.1)
    vae.decoder.layers[-1].bias.fill_(0.5)
    return vae


@torch.no_grad()
def _unet(widths: tuple[int, int, int]) -> Any:
    from diffusers import UNet2DConditionModel

    cls: Any = UNet2DConditionModel
    unet = cls(
        sample_size=32,
        in_channels=LATENT_CHANNELS,
        out_channels=LATENT_CHANNELS,
        block_out_channels=widths,
        layers_per_block=1,
        # At the finest level only the decoder attends: that is where style is injected.
        down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
        up_block_types=("CrossAttnUpBlock2D",) * 3,
        attention_head_dim=tuple(max(1, width // 48) for width in widths),  # the count of heads
        cross_attention_dim=CONTEXT_WIDTH,
        use_linear_projection=True,
        norm_num_groups=16,
    )
    for name, weight in unet.named_parameters():
        if name.endswith(("conv2.weight", "proj_out.weight", "conv_out.weight")):
            weight.mul_(0.1)
    return unet
