"""Stable Diffusion's layout with seeded weights, saved by diffusers itself."""

import torch

MINIATURE = {
    "unet": {"block_out_channels": (16, 16, 32, 32), "norm_num_groups": 8, "sample_size": 16},
    "vae": {"block_out_channels": (8, 8, 8, 8), "norm_num_groups": 4},
    "text": {"hidden_size": 24, "intermediate_size": 32, "num_hidden_layers": 1},
}
FULL_SIZE = {
    "unet": {"block_out_channels": (320, 640, 1280, 1280), "sample_size": 64},
    "vae": {"block_out_channels": (128, 256, 512, 512), "layers_per_block": 2},
    "text": {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12},
}


def save_stable_diffusion(folder, full_size=False, seed=0, second=False, **saving):
    """`second` gives version 2's linear projections and velocity prediction."""
    import diffusers
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    sizes = FULL_SIZE if full_size else MINIATURE
    torch.manual_seed(seed)
    text = CLIPTextConfig(num_attention_heads=12, **sizes["text"])
    unet = diffusers.UNet2DConditionModel(
        cross_attention_dim=text.hidden_size, use_linear_projection=second, **sizes["unet"]
    )
    for name, weight in unet.named_parameters():
        if name.endswith("attn1.to_q.weight"):
            weight.data *= 8  # untrained attention is nearly even, and would hardly feel a query
    if full_size:
        assert sum(weight.numel() for weight in unet.parameters()) == 859_520_964
    vae = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        **sizes["vae"],
    )
    scheduler = diffusers.PNDMScheduler(
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        skip_prk_steps=True,
        steps_offset=1,
        prediction_type="v_prediction" if second else "epsilon",
    )
    networks = vae, CLIPTextModel(text), CLIPTokenizer(model_max_length=77), unet, scheduler
    pipeline = diffusers.StableDiffusionPipeline(*networks, None, None, None, False)
    pipeline.save_pretrained(folder, **saving)
    return folder
