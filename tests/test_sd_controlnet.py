import shutil
from pathlib import Path

import pytest
import torch
import yaml
from bases import save_stable_diffusion
from conftest import ROOT
from films import tilted
from PIL import Image
from safetensors.torch import load_file
from toys import calls

from sys_core import FaceSet, checkpoint
from sys_core.building import Builder
from sys_core.codes import stack
from sys_core.device import choose
from sys_core.faces.finding import largest_face
from sys_core.faces.pose import Pose
from sys_core.faces.topology import EXPRESSIONS, MOUTH, SKULL
from sys_core.matching import with_jobs
from sys_core.media import read, read_batch
from sys_core.resolve import resolve
from sys_core.settings import Schedule, Train
from sys_core.training.state import own_tensors
from sys_core.training.trainer import fit
from sys_plugins.generators.sd_controlnet import condition, denoising
from sys_plugins.networks.diffusion.base import noise_target

PHOTOS = sorted(ROOT.glob("samples/test/photo/*.jpg"))
SMILING = ROOT / "samples/test/photo/collins.jpg"
STERN = ROOT / "samples/test/oil_painting/washington.jpg"
TOYS = {"type": "sd_controlnet", "identity": "toys:Patches", "style": "toys:Patches"}


def untrained(**options):
    spec = resolve(["generator"], TOYS | options, "model", Path.cwd())
    return Builder().fresh(with_jobs(spec, Train(init="scratch"), []))


@pytest.fixture
def videos():
    for photo in PHOTOS:
        (folder := Path("videos", photo.stem)).mkdir(parents=True)
        for frame in range(3):
            tilted(Image.open(photo), 3 * frame).save(folder / f"take-{frame}.png")
    return Path("videos")


@torch.no_grad()
def test_with_equal_tokens_the_sampler_is_the_stock_pipeline(sd_folder):
    from diffusers import DDIMScheduler, StableDiffusionControlNetPipeline

    model = untrained(base=str(sd_folder)).eval()
    for weight in model.controlnet.parameters():
        if not weight.any():  # or the ControlNet would have no say
            weight.normal_(std=0.02)
    tokens, side = torch.randn(model.base.empty.shape), model.size // 8
    noise, picture = torch.randn(1, 4, side, side), 2 * read_batch([STERN], model.size) - 1

    def ours(controlnet_tokens):
        controls = denoising.Controls(picture, tokens, controlnet_tokens)
        return denoising.sample(model.base, model.controlnet, noise, controls, 2, 5.0)

    stock = StableDiffusionControlNetPipeline.from_pretrained(
        sd_folder, controlnet=model.controlnet
    )
    stock.scheduler = DDIMScheduler.from_config(
        stock.scheduler.config, timestep_spacing="trailing", clip_sample=False
    )
    wanted = stock(
        image=picture,
        prompt_embeds=tokens,
        negative_prompt="",
        latents=noise,
        num_inference_steps=2,
        guidance_scale=5.0,
        output_type="latent",
    ).images
    error, effect = (float((ours(x) - wanted).norm() / wanted.norm()) for x in (tokens, -tokens))
    print(f"relative error {error:.1e}; with other style tokens {effect:.1e}")
    assert error < min(1e-4, effect / 20)


def test_training_changes_the_projectors_the_controlnet_and_lora_alone(sd_folder, videos):
    model = untrained(base=str(sd_folder), checkpointing=True, dropout=0, style_dropout=0)
    model.prepare(faces := FaceSet.scan(videos, model.size), torch.Generator())

    def sums():
        return {name: float(x.double().sum()) for name, x in model.state_dict().items()}

    before, changes = sums(), []
    for steps in (1, 2):
        schedule = Schedule(steps=steps, batch=1, warmup=0, ema=0)
        fit(model, faces, schedule, seed=0, runtime=choose("cpu"), folder=Path("state"))
        changes.append([name for name, now in sums().items() if now != before[name]])
    # LoRA's layers lie in the UNet too. No gradient passes the ControlNet's zeros at first.
    first, second = ({n.split(".")[0] for n in own if ".lora_" not in n} for own in changes)
    assert first == second == {"projectors", "controlnet", "lora"}
    assert [any(n.startswith("projectors.style") for n in own) for own in changes] == [False, True]
    assert {name.split(".")[0] for name in own_tensors(model)} == first


@torch.no_grad()
@pytest.mark.parametrize("style_to", ["controlnet", "unet"])
def test_each_token_set_reaches_its_own_network(faces, style_to):
    model = untrained(guide=None, style_to=style_to, lora_rank=0, steps=1, guidance=2).eval()
    seen = {}
    for name, network in (("unet", model.base.unet), ("controlnet", model.controlnet)):
        network.register_forward_pre_hook(lambda _, x, name=name: seen.update({name: x[2]}))
    source = model.encode_source(faces[:1])
    output = model.generate(source, model.encode_reference(faces[1:]), [torch.Generator()])
    identity = model.projectors["identity"](source["identity"])
    style, empty = model.projectors["style"](source["vector"], source["tokens"]), model.base.empty
    wanted = {"unet": ([empty], [identity]), "controlnet": ([empty], [style])}
    if style_to == "unet":
        wanted = {"unet": ([empty, empty], [identity, style]), "controlnet": ([empty], [empty])}
    for name, halves in wanted.items():
        assert torch.equal(seen[name], torch.cat([torch.cat(half, 1) for half in halves]))
    assert not any("lora" in name for name in model.state_dict())
    assert (output != faces[:1])[..., 100:150, 100:150].any()
    assert torch.equal(output[..., :4, :4], faces[:1, :, :4, :4])


@torch.no_grad()
def test_the_condition_has_the_sources_shape_and_the_drivers_motion(tracker):
    source, driver = (condition.read_faces(tracker, read_batch([x], 256)) for x in (STERN, SMILING))
    made = condition.retargeted(source, driver)
    ours, theirs = source["landmarks"], driver["landmarks"]
    assert (Pose.of(made).degrees() - Pose.of(theirs).degrees()).abs().max() < 3
    skull, own, other = (Pose.of(x).remove(x)[0, SKULL] for x in (made, ours, theirs))
    assert (skull - own).norm() < (skull - other).norm() / 2
    smile = EXPRESSIONS.index("mouthSmileLeft")
    assert source["expression"][0, smile] < 0.2 < 0.5 < tracker.expression(256 * made)[0, smile]
    x, y = (256 * made[0, [MOUTH.upper[5], MOUTH.lower[5]], :2].mean(0)).int()
    assert condition.drawings(made, 256)[0, :, y, x].tolist() == [0, 1, 1]


def test_guided_training_meets_what_guided_sampling_starts_from():
    base = untrained().base
    noise, target, guide = torch.randn(3, 1, 16, 4, 4)
    first = base.scheduler(8, "trailing").timesteps[-2:-1]
    shifted = denoising.noise_towards(base, noise, target, guide, 0.25)
    torch.testing.assert_close(
        base.noise.add_noise(target, shifted, first), base.noise.add_noise(guide, noise, first)
    )


@pytest.mark.parametrize(("start", "steps"), [(0.15, 1), (0.7, 1), (0.15, 34), (1, 61), (0.01, 50)])
def test_sampling_starts_where_training_does_and_a_true_prediction_gives_the_target(
    monkeypatch, start, steps
):
    base, seen = untrained().base, []
    noise, target, guide = torch.randn(3, 1, 16, 4, 4)
    wanted = denoising.noise_towards(base, noise, target, guide, start)

    def oracle(base, controlnet, noisy, time, controls):
        seen.append(int(time))
        torch.testing.assert_close(
            noisy, base.noise.add_noise(target, wanted, time), atol=1e-3, rtol=0
        )
        return noise_target(base.noise, target, wanted, time)

    monkeypatch.setattr(denoising, "predict", oracle)
    made = denoising.sample(
        base, None, noise, denoising.Controls(*[None] * 3, guide), steps, 1, start
    )
    assert seen[0] == round(1000 * start) - 1 and seen == sorted(set(seen), reverse=True)
    assert seen[-1] >= 0 and (made - target).abs().mean() < 0.05


def test_training_times_are_even_or_crowd_below_the_start():
    base, times = untrained().base, torch.arange(1000)
    assert torch.equal(denoising.crowded_below(base, times, 1, 1), times)
    crowded = denoising.crowded_below(base, times, 0.2, 4)
    assert crowded[[0, 333, 999]].tolist() == [0, round(199 * (1 - (2 / 3) ** 4)), 199]


def test_the_shipped_adapter_moves_a_whole_picture(sys_run, tracker):
    portrait = ROOT / "samples/whole/mona_lisa.jpg"
    arguments = "--driver", SMILING, "--with", "sd_controlnet", "-o", "out.png"
    assert sys_run("retarget", portrait, *arguments).status == 0
    before, after, driver = map(read, (portrait, Path("out.png"), SMILING))
    assert torch.equal(before[:, -50:], after[:, -50:])
    was, now, wanted = (largest_face(tracker, x).expression for x in (before, after, driver))
    assert (now - wanted).norm() < 0.7 * (was - wanted).norm()


def test_an_adapter_trains_moves_and_refuses_what_it_was_not_made_for(sys_run, videos, monkeypatch):
    save_stable_diffusion(Path("study/one"))
    save_stable_diffusion(Path("elsewhere/one"), seed=1)
    train = {"data": "../videos", "steps": 1, "batch": 1}
    tree = {"task": "retarget", "model": TOYS | {"base": "one", "steps": 1}, "train": train}
    Path("study/trial.yaml").write_text(yaml.safe_dump(tree))
    assert sys_run("train", "study/trial.yaml", "-o", "out").status == 0
    stored = load_file(path := Path("out/models/sd_controlnet/model.safetensors"))
    assert {name.split(".")[0] for name in stored} == {"projectors", "controlnet", "lora"}
    assert str(Path.cwd()) not in checkpoint.read(path).model_dump_json()
    shutil.move("study", "moved")

    def retarget(model, *options):
        arguments = "--driver", SMILING, "--with", model, "steps=1", *options, "-o", "a.png"
        return sys_run("retarget", STERN, *arguments)

    assert retarget(path, "base=moved/one").status == 0
    monkeypatch.setattr(Builder, "fresh", None)  # nothing may load from here on
    retarget(path, "base=pocket").refused("base is pocket, not one")
    retarget(path, "base=elsewhere/one").refused("base", "other weights")
    retarget(path, "base=moved/one", "identity=dinov2").refused("identity", "dinov2", "Patches")
    retarget("sd_controlnet", "base=someone/large").refused("base is someone/large, not pocket")
    retarget("sd_controlnet", "style=inception").refused("style", "tokens")
    retarget("sd_controlnet", "guide=styleverse").refused("guide", "does not retarget")


def test_frozen_networks_read_each_training_picture_once(videos):
    batches = []
    for cache in (True, True, False):
        model = untrained(cache=cache)
        calls.clear()
        model.base.vae.encoder.register_forward_hook(lambda *_: calls.update(["encoded"]))
        model.prepare(faces := FaceSet.scan(videos), torch.Generator())
        batches.append((model.batch(faces, 2, torch.Generator().manual_seed(0)), calls["encoded"]))
    (cold, first), (warm, second), (plain, third) = batches
    assert 0 == second < first <= third == 4
    torch.testing.assert_close(cold, warm, rtol=0, atol=0)
    torch.testing.assert_close(cold, plain)


def test_half_precision_codes_join_under_bf16():
    codes = [{"tokens": torch.full((1, 2), value, dtype=torch.half)} for value in (1 / 3, 2)]
    with torch.autocast("cpu"):
        joined = stack(codes)["tokens"]
    assert torch.equal(joined, torch.tensor([[1 / 3] * 2, [2] * 2], dtype=torch.half))
