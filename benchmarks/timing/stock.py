"""Baselines that are calls of diffusers, torchmetrics and lpips, on the weights that ours use."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from sys_core.weights import cap_hub_timeout
from sys_plugins.networks.diffusion.files import base_files
from timing.cases import Job
from timing.plain import DEVICE, first_pair, read, write


def _pipeline(base: str) -> Any:
    from diffusers import DDIMScheduler, StableDiffusionPipeline

    pipeline = StableDiffusionPipeline.from_pretrained(base_files(base)[0].path().parent)
    pipeline.scheduler = DDIMScheduler.from_config(pipeline.scheduler.config, clip_sample=False)
    return pipeline.to(DEVICE, torch.float32)


class _Injection:
    """Keeps both pictures' queries, keys and values, as StyleID's own code does."""

    def __init__(self) -> None:
        self.stage = ""
        self.kept: dict[str, list[list[Tensor]]] = {"content": [], "style": []}

    def __call__(self, attn: Any, hidden_states: Tensor, **_: Any) -> Tensor:
        parts = (layer(hidden_states) for layer in (attn.to_q, attn.to_k, attn.to_v))
        queries, *rest = (x.unflatten(2, (attn.heads, -1)).transpose(1, 2) for x in parts)
        if self.stage:
            self.kept[self.stage].append([queries, *rest])
        else:
            content, style = (steps.pop() for steps in self.kept.values())
            queries, rest = 1.5 * queries.lerp(content[0], 0.8), style[1:]
        mixed = functional.scaled_dot_product_attention(queries, rest[0], rest[1])
        return attn.to_out[0](mixed.transpose(1, 2).flatten(2))


def styleinject(base: str) -> Job:
    from diffusers import DDIMInverseScheduler

    pipeline = _pipeline(base)
    forwards, vae = pipeline.scheduler, pipeline.vae
    backwards = DDIMInverseScheduler.from_config(forwards.config)
    layers = [
        x for name, x in pipeline.unet.up_blocks[-2:].named_modules() if name.endswith("attn1")
    ]
    for layer in layers:
        layer.set_processor(_Injection())

    def run(latents: Tensor, scheduler: Any, stage: str, prompt: Tensor) -> Tensor:
        for layer in layers:
            layer.processor.stage = stage
        scheduler.set_timesteps(50)
        for time in scheduler.timesteps:
            made = pipeline.unet(latents, time, prompt).sample
            latents = scheduler.step(made, time, latents).prev_sample
        return latents

    @torch.no_grad()
    def job(folder: Path) -> None:
        prompt, noises = pipeline.encode_prompt("", DEVICE, 1, False)[0], []
        for stage, image in zip(("content", "style"), first_pair(folder), strict=True):
            (latents,) = vae.encode(2 * image - 1, return_dict=False)
            latents = latents if torch.is_tensor(latents) else latents.mode()
            noises.append(run(latents * vae.config.scaling_factor, backwards, stage, prompt))
        deviation, mean = torch.std_mean(noises[1], (2, 3), keepdim=True)
        latents = run(functional.instance_norm(noises[0]) * deviation + mean, forwards, "", prompt)
        write(vae.decode(latents / vae.config.scaling_factor).sample / 2 + 0.5)

    return job


def sd_controlnet(base: str) -> Job:
    """The stock pipeline alone: it has no tracker, encoders, projectors or LoRA to run."""
    from diffusers import ControlNetModel, StableDiffusionControlNetPipeline

    plain = _pipeline(base)
    widths = (8, 16, 32, 64) if base == "pocket" else (16, 32, 96, 256)
    control = ControlNetModel.from_unet(plain.unet, conditioning_embedding_out_channels=widths)
    parts = plain.components | {"controlnet": control.to(DEVICE), "requires_safety_checker": False}
    pipeline: Any = StableDiffusionControlNetPipeline(**parts)

    def job(folder: Path) -> None:
        options = {"num_inference_steps": 25, "guidance_scale": 5, "output_type": "pt"}
        write(pipeline("", first_pair(folder)[0], **options).images)

    return job


class _Inception(nn.Module):
    num_features = 2048

    def __init__(self) -> None:
        import timm

        super().__init__()
        cap_hub_timeout()
        self.network = timm.create_model("inception_v3.tv_in1k", pretrained=True, num_classes=0)

    def forward(self, images: Tensor) -> Tensor:
        images = functional.interpolate(images, 299, mode="bicubic", antialias=True)
        return self.network(2 * images.clamp(0, 1) - 1)


def table_row() -> Job:
    """One row, in batches of ten. Later rows reuse the real pictures' features."""
    import lpips
    import timm
    from torchmetrics.image import FrechetInceptionDistance, KernelInceptionDistance

    inception, count = _Inception().eval(), len(list(Path("0/sources").iterdir()))
    metrics = [
        FrechetInceptionDistance(inception, reset_real_features=False).to(DEVICE),
        KernelInceptionDistance(inception, 1, count, reset_real_features=False).to(DEVICE),
    ]
    distance = lpips.LPIPS(net="vgg", pnet_rand=True).to(DEVICE)
    features = timm.create_model("vgg16.tv_in1k", True).get_submodule("features").state_dict()
    for part in distance.net.children():
        part.load_state_dict({name: features[name] for name in part.state_dict()})

    def batches(folder: Path) -> Any:
        return torch.cat([read(path) for path in sorted(folder.iterdir())]).split(10)

    @torch.no_grad()
    def job(folder: Path) -> None:
        for metric in metrics:
            metric.reset()
            for batch in batches(folder / "data/real") if folder.name == "0" else ():
                metric.update(batch, real=True)
            for batch in batches(folder / "rows/0"):
                metric.update(batch, real=False)
            print(metric.compute())
        pairs = zip(batches(folder / "rows/0"), batches(folder / "sources"), strict=True)
        print(torch.cat([distance(x, y, normalize=True) for x, y in pairs]).mean())

    return job
