import json
import shutil
from pathlib import Path

import pytest
import torch
from bases import save_stable_diffusion
from cachetools import LRUCache
from conftest import ROOT
from PIL import Image
from toys import calls

from sys_core import codes
from sys_core.faces import resize
from sys_core.media import read, read_batch
from sys_plugins.networks.diffusion.base import load_networks

PHOTO = ROOT / "samples/test/photo/collins.jpg"
PAINTING = ROOT / "samples/test/oil_painting/franklin.jpg"


class ByTheEquations:
    """StyleID as published: queries, keys and values are cached by time, and attention is plain."""

    def __init__(self, gamma):
        self.gamma, self.cache, self.role, self.time = gamma, {}, None, None

    def __call__(self, attn, hidden_states, **_):
        q, k, v = (x(hidden_states) for x in (attn.to_q, attn.to_k, attn.to_v))
        temperature = 1
        if self.role != "result":
            self.cache[self.role, attn, self.time] = q, k, v
        elif self.time != max(time for *_, time in self.cache):
            q = self.gamma * self.cache["content", attn, self.time][0] + (1 - self.gamma) * q
            (_, k, v), temperature = self.cache["style", attn, self.time], 1.5
        q, k, v = map(attn.head_to_batch_dim, (q, k, v))
        weights = (temperature * q @ k.mT / q.shape[2] ** 0.5).softmax(2)
        return attn.to_out[0](attn.batch_to_head_dim(weights @ v))


@torch.no_grad()
def by_the_equations(folder, content, style, gamma):
    """Three DDIM steps each way, written out."""
    from diffusers import StableDiffusionPipeline

    pipeline = StableDiffusionPipeline.from_pretrained(folder)
    context = pipeline.encode_prompt("", "cpu", 1, False)[0]
    processor, kept = ByTheEquations(gamma), pipeline.scheduler.alphas_cumprod
    for block in pipeline.unet.up_blocks[2:]:
        for layer in block.attentions:
            layer.transformer_blocks[0].attn1.set_processor(processor)

    def move(z, time, before, after):
        processor.time = time
        noise = pipeline.unet(z, time, context).sample
        clean = (z - (1 - kept[before]).sqrt() * noise) / kept[before].sqrt()
        return kept[after].sqrt() * clean + (1 - kept[after]).sqrt() * noise

    stages, ends = [(0, 1), (1, 334), (334, 667)], []
    for processor.role, image in (("content", content), ("style", style)):
        z = 0.18215 * pipeline.vae.encode(2 * image - 1).latent_dist.mean
        for low, high in stages:
            z = move(z, high, low, high)
        ends.append((z, *torch.std_mean(z, (2, 3), correction=0, keepdim=True)))
    (z, deviation, mean), (_, new_deviation, new_mean) = ends
    z, processor.role = new_deviation * (z - mean) / deviation + new_mean, "result"
    for low, high in reversed(stages):
        z = move(z, high, high, low)
    return (pipeline.vae.decode(z / 0.18215).sample / 2 + 0.5).clamp(0, 1)


@torch.no_grad()
def test_injection_matches_equations_1_to_3(sd_folder, build):
    node = {"type": "styleinject", "base": str(sd_folder), "steps": 3, "gamma": 0.6}
    model = build("style_transfer", node)
    content, style = read_batch([PHOTO, PAINTING], model.size).split(1)
    source, reference = model.encode_source(content), model.encode_reference(style)
    ours = model.generate(source, reference, ())
    wanted = by_the_equations(sd_folder, content, style, 0.6)
    for layer in model.layers.values():
        layer.temperature = 1
    error, effect = (
        float((x - wanted).abs().mean()) for x in (ours, model.generate(source, reference, ()))
    )
    print(f"mean error {error:.1e}; without the temperature {effect:.1e}")
    assert error < effect / 10

    # Three layers at each of the two finest levels, in half precision, for all steps but one.
    places, widths = (model.size // 8) ** 2, model.base.unet.config.block_out_channels
    expected = 2 * 2 * 3 * (places * widths[0] + places // 4 * widths[1])
    assert sum(source[name].nbytes for name in model.layers) == expected


@pytest.fixture
def pocket(build):
    return lambda **options: build(
        "style_transfer", {"type": "styleinject", "base": "pocket"} | options
    )


@torch.no_grad()
def test_on_pocket_inverting_and_sampling_return_the_picture(pocket, faces):
    model = pocket(temperature=1)
    code = model.encode_source(faces[:1])
    own = model.base.decode(model.base.encode(faces[:1])).clamp(0, 1)
    assert -10 * (own - faces[:1]).square().mean().log10() > 28
    assert -10 * (model.generate(code, code, ()) - own).square().mean().log10() > 28


@torch.no_grad()
def test_on_pocket_a_larger_gamma_keeps_more_content(pocket, build):
    content, style = read_batch([PHOTO, PAINTING], 256).split(1)
    outputs = [pocket(gamma=x, steps=10).transfer(content, style) for x in (0, 1)]
    low, high = (build("metric", "ssim").measure(x, content, style) for x in outputs)
    assert high > low
    colours = [x.mean((0, 2, 3)) for x in (outputs[1], style, content)]
    assert (colours[0] - colours[1]).norm() < (colours[0] - colours[2]).norm()


def test_the_command_keeps_an_odd_size(sys_run):
    Image.open(PHOTO).resize((301, 203)).save("in.png")
    options = "--with", "styleinject", "base=pocket", "steps=4"
    assert sys_run("stylize", "in.png", "--style", PAINTING, *options, "-o", "out.png").status == 0
    assert read(Path("out.png")).shape == (3, 203, 301)


def test_pocket_is_an_ordinary_pipeline():
    from diffusers import DiffusionPipeline

    pipeline = DiffusionPipeline.from_pretrained(ROOT / "plugins/pretrained/pocket")
    pictures = pipeline.to(torch.float32)(
        ["sketch", "photo"],
        num_inference_steps=25,  # fewer start below the noise at which the colours are settled
        guidance_scale=2,
        generator=torch.Generator().manual_seed(0),
        output_type="pt",
    ).images
    assert pictures.shape == (2, 3, 256, 256)
    sketch, photo = pictures.std(1).mean((1, 2))
    assert sketch < photo / 2


@torch.no_grad()
def test_version_2_in_half_precision_files_and_a_repositorys_copy_load(build, faces, monkeypatch):
    folder = save_stable_diffusion(Path("weights/someone/v2"), second=True, variant="fp16")
    node = {"type": "styleinject", "steps": 2}
    small = resize(faces, 128)
    made = build("style_transfer", node | {"base": str(folder)}).transfer(small[:1], small[1:])
    monkeypatch.setenv("SYS_RUN_WEIGHTS", str(Path("weights").absolute()))
    again = build("style_transfer", node | {"base": "someone/v2"}).transfer(small[:1], small[1:])
    assert torch.equal(made, again)
    assert load_networks("someone/v2")["scheduler"].config.prediction_type == "v_prediction"


def test_what_is_no_base_is_refused_by_name(sys_run):
    def stylize(base):
        options = "--with", "styleinject", f"base={base}"
        return sys_run("stylize", PHOTO, "--style", PAINTING, *options, "-o", "out.png")

    stylize("model.ckpt").refused("model.ckpt", "model_index.json")
    config = shutil.copytree(ROOT / "plugins/pretrained/pocket", Path("paint")) / "unet/config.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"in_channels": 33}))
    stylize("paint").refused("paint", "inpainting")
    Path("paint/unet/diffusion_pytorch_model.safetensors").unlink()
    stylize("paint").refused("diffusion_pytorch_model.safetensors", "missing")


@pytest.mark.parametrize(("room", "encodings"), [(5, 13), (2, 40)])
def test_a_grid_encodes_each_picture_once_within_the_limit(
    experiment, noise_faces, rows, monkeypatch, room, encodings
):
    for path in sorted(noise_faces.glob("dark/*"))[3:]:
        path.unlink()
    store = LRUCache(room, lambda code: 1)
    monkeypatch.setattr(codes, "_large_codes", lambda: store)
    data = {"root": "faces", "size": 64, "sources": ["dark"], "targets": ["light"]}
    calls.clear()
    table = rows(experiment(model="toys:Bulky", data=data | {"references": 10}))
    assert calls["encoded"] == 13 if room == 5 else 13 < calls["encoded"] <= encodings
    assert len(store) == room
    dark, light = (read_batch(sorted(noise_faces.glob(f"{x}/*")), 64) for x in ("dark", "light"))
    wanted = float(light.mean() - dark.mean()) / 2
    assert table["toys:Bulky"]["metrics"]["toys:Change"]["value"] == pytest.approx(wanted, 0.01)
