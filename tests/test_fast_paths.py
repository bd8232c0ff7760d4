"""Each shortcut against the plain way of doing the same. Nothing here is timed."""

import copy
import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn import functional

import sys_core
from sys_core import device
from sys_core.building import Builder
from sys_core.matching import with_weights
from sys_core.media import read_batch
from sys_core.resolve import resolve
from sys_plugins.generators.sd_controlnet import denoising
from sys_plugins.generators.warp import sampling
from sys_plugins.networks import kernels, winograd
from sys_plugins.networks.attention import attend
from sys_plugins.networks.diffusion.inversion import invert, resample
from sys_plugins.networks.diffusion.shortcuts import Reuse
from sys_plugins.networks.mirror import convolution
from sys_plugins.networks.moments import moments
from sys_plugins.networks.vgg import Vgg
from sys_plugins.trackers.facemesh.layers import Conv

PHOTO = ROOT / "samples/test/photo/collins.jpg"
PAINTING = ROOT / "samples/test/oil_painting/franklin.jpg"
sides, seeds = st.integers(2, 9), st.integers(0, 1000)
needs_bf16 = pytest.mark.skipif(
    device.choose("cpu").precision != "bf16", reason="emulated bf16 would take minutes"
)


def decibels(first, second):
    return float(-10 * (first.float() - second.float()).square().mean().log10())


def small_network():
    torch.manual_seed(0)
    layers = nn.Conv2d(3, 16, 3, 2, 1), nn.Conv2d(16, 8, (1, 3), padding=(0, 1), bias=False)
    pooled = nn.AdaptiveAvgPool2d(2), nn.Flatten(), nn.Linear(32, 5)
    return nn.Sequential(*layers, nn.Conv2d(8, 8, 3, padding="same"), *pooled).requires_grad_(False)


@pytest.mark.parametrize("for_good", [False, True])
def test_a_quickened_network_gives_the_same_at_every_size(for_good):
    quick = copy.deepcopy(plain := small_network())
    kernels.quicken(quick, for_good)
    for shape in [(1, 3, 8, 8), (3, 3, 21, 5), (1, 3, 8, 8)]:
        torch.testing.assert_close(quick(x := torch.randn(shape)), plain(x))


def test_a_quickened_network_passes_gradients_and_follows_its_weights():
    quick = copy.deepcopy(plain := small_network())
    kernels.quicken(quick)
    quick(x := torch.randn(2, 3, 8, 8))
    for change in (lambda x: x.weight[1].neg_(), lambda x: x.weight.data.mul_(2)):
        for network in (plain, quick):
            change(network[0])
        torch.testing.assert_close(copy.deepcopy(quick)(x), plain(x))
        torch.testing.assert_close(quick(x), plain(x))
    x.requires_grad_(True)
    torch.testing.assert_close(*(torch.autograd.grad(f(x).sum(), x) for f in (quick, plain)))


def test_vgg_is_the_same_with_and_without_gradients_at_odd_sizes():
    vgg, images = Vgg("vgg16", "relu3_1"), torch.rand(2, 3, 23, 30)
    quick, plain = (vgg(x, ["relu3_1"]) for x in (images, images.clone().requires_grad_()))
    torch.testing.assert_close(quick, plain, atol=1e-3, rtol=1e-4)


@given(st.integers(3, 22), st.integers(3, 22), st.integers(0, 2), st.booleans(), seeds)
def test_a_convolution_by_tiles_and_its_gradient_are_torchs(height, width, border, bias, seed):
    torch.manual_seed(seed)
    layer = nn.Conv2d(12, 7, 3, padding=border, bias=bias).requires_grad_(False)
    x = torch.randn(2, 12, height, width, requires_grad=True)
    both = winograd.convolve(x, layer.weight, layer.bias, border), layer(x)
    torch.testing.assert_close(*both, atol=5e-5, rtol=0)
    slope = torch.randn_like(both[1])
    torch.testing.assert_close(*(torch.autograd.grad(y, x, slope) for y in both), atol=5e-5, rtol=0)


def test_a_wide_layer_takes_tiles_only_while_frozen_and_follows_its_weights(monkeypatch):
    monkeypatch.setattr(winograd, "PAYS", True)
    torch.manual_seed(0)
    layer, x = convolution(128, 128), torch.randn(1, 128, 12, 13)
    optimizer = torch.optim.SGD(layer.parameters(), 1.0)
    for _ in range(2):
        plain = layer(x)
        with torch.no_grad():
            assert 0 < (layer(x) - plain).abs().max() < 1e-3
        plain.square().mean().backward()
        assert layer.weight.grad.any()
        optimizer.step()


@torch.no_grad()
def test_vgg_and_styleverse_by_tiles_are_the_plain_ones(build, faces, monkeypatch):
    model, features, pictures = build("generator", "styleverse"), [], []
    style = model.encode_reference(faces[1:])
    for pays in (False, True):
        monkeypatch.setattr(winograd, "PAYS", pays)
        features.append(model.encode_source(faces[:1, :, :200, :168]))
        pictures.append(model.generate(features[0], style, [torch.Generator().manual_seed(0)]))
    plain, tiled = (code["content"] for code in features)
    assert 0 < (plain - tiled).norm() / plain.norm() < 2e-5
    assert 80 < decibels(*pictures) < math.inf


@given(sides, sides, seeds)
def test_the_doubling_convolution_is_upsampling_then_reflection(height, width, seed):
    torch.manual_seed(seed)
    layer, x = convolution(3, 4), torch.randn(2, 3, height, width)
    padded = functional.pad(functional.interpolate(x, scale_factor=2), (1, 1, 1, 1), "reflect")
    expected = functional.conv2d(padded, layer.weight, layer.bias)
    torch.testing.assert_close(layer(x, doubled=True), expected)


@given(st.integers(1, 200), st.integers(1, 40), seeds)
def test_attention_in_blocks_is_torchs(count, keys, seed):
    torch.manual_seed(seed)
    parts = torch.randn(2, count, 6), torch.randn(2, keys, 6), torch.randn(2, keys, 6)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys_plugins.networks.attention.CACHED_WEIGHTS", 1)
        ours = attend(*parts)
    torch.testing.assert_close(ours, functional.scaled_dot_product_attention(*parts, scale=1))


def test_moments_and_their_gradients_are_torchs_on_a_map_of_many_blocks():
    torch.manual_seed(0)
    x, weights = torch.randn(2, 64, 100, 110, requires_grad=True), torch.randn(2, 2, 64)
    both = moments(x), torch.stack(torch.std_mean(x, (2, 3), correction=0)[::-1], 1)
    torch.testing.assert_close(*both, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(y, x, weights) for y in both)
    torch.testing.assert_close(*gradients, atol=1e-8, rtol=1e-3)


def test_video_frames_are_sampled_nearly_as_stills_are():
    image = read_batch([PHOTO], 256)[..., :200].contiguous()
    torch.manual_seed(0)
    shifts = functional.interpolate(12 * torch.randn(1, 2, 4, 4), (256, 200), mode="bilinear")[0]
    exact = sampling.resampled(image, shifts.clone()).clamp(0, 1)
    assert decibels(sampling.looked_up(image, shifts.clone()), exact) > 42
    assert sampling.looked_up(image, 0 * shifts).equal(image[0])
    image.neg_().add_(1)
    assert decibels(sampling.looked_up(image, shifts), 1 - exact) > 42


@needs_bf16
@pytest.mark.parametrize(
    "options",
    [
        {"model": "adain"},
        {"model": "adaattn"},
        {"model": "styleverse"},
        {"model": "styleinject", "base": "pocket", "steps": 6},
    ],
    ids=lambda options: options["model"],
)
def test_bf16_keeps_the_picture(options):
    fast, plain = (
        sys_core.stylize(PHOTO, style=PAINTING, precision=precision, **options).tensor()
        for precision in ("bf16", "fp32")
    )
    assert 35 < decibels(fast, plain) < 90


@torch.no_grad()
def test_an_adapter_built_only_to_infer_draws_what_the_whole_one_does():
    spec = with_weights(resolve(["generator"], "sd_controlnet", "model", ROOT))
    build, (source, driver) = Builder(), read_batch([PAINTING, PHOTO], 256).split(1)

    def drawn(model):
        codes = model.encode_source(source), model.encode_reference(driver)
        return model.generate(*codes, [torch.Generator().manual_seed(0)])

    whole, lean = build(spec), build(spec, "fp32")
    expected = drawn(whole)
    assert decibels(drawn(lean), expected) > 80 and decibels(drawn(lean), expected) > 80
    for weight in whole.lora.parameters():
        weight.zero_()
    assert decibels(drawn(whole), expected) < 60


def test_the_api_works_under_inference_mode_and_after_it():
    def both():
        options = {"model": "styleinject", "base": "pocket", "steps": 2}
        return [sys_core.stylize(PHOTO, style=PAINTING, **x).image for x in ({}, options)]

    with torch.inference_mode():
        within = both()
        assert sampling.looked_up(torch.ones(1, 3, 4, 4), torch.zeros(2, 4, 4)).eq(1).all()
    assert all(map(torch.equal, within, both(), strict=True))


def test_the_dtype_keyword_is_no_option(sys_run):
    words = PHOTO, "--style", PAINTING, "--with", "styleinject", "base=pocket", "dtype=half"
    sys_run("stylize", *words, "-o", "out.png").refused("dtype", "not an option")


def test_reuse_repeats_outputs_between_whole_steps_and_not_after_the_loop():
    reuse = Reuse([block := nn.Identity()], 3)
    assert [int(block(time)) for _, time in reuse.steps(torch.arange(5))] == [0, 0, 0, 3, 3]
    assert block(9) == 9


def test_the_fast_preset_is_near_the_default_and_yields_to_given_options():
    def made(**options):
        own = {"model": "styleinject", "base": "pocket"} | options
        return sys_core.stylize(PHOTO, style=PAINTING, **own).tensor()

    fast = made(preset="fast")
    assert 25 < decibels(fast, made()) < 45
    assert made(preset="fast", steps=3, reuse=1).equal(made(steps=3))
    assert not made(steps=3, reuse=2).equal(made(steps=3))


def test_a_grid_through_the_api_encodes_each_picture_once(monkeypatch):
    seen, plain = [], Vgg.forward
    monkeypatch.setattr(Vgg, "forward", lambda *x: seen.append(len(x[1])) or plain(*x))
    pictures = np.random.default_rng(0).integers(0, 255, (5, 40, 40, 3), np.uint8)

    def grid():
        return [
            sys_core.stylize(x, style=y, model="adain") for x in pictures[:3] for y in pictures[3:]
        ]

    first, again = grid(), grid()
    assert sum(seen) == 5 and len({x.image.numpy().tobytes() for x in first}) == 6
    sys_core.unload()
    for own in (again, grid()):
        assert all(x.image.equal(y.image) for x, y in zip(first, own, strict=True))
    assert sum(seen) == 10


@torch.no_grad()
def test_sampling_loops_read_nothing_back_from_their_device():
    """The meta device has no values, so any trip to the host raises."""
    model = sys_core.build("sd_controlnet")
    base, controlnet = model.base.to("meta"), model.controlnet.to("meta")
    latents = torch.empty(1, base.unet.config.in_channels, 32, 32, device="meta")
    controls = denoising.Controls(
        latents.new_empty(1, 6, 256, 256), base.empty, base.empty, latents
    )
    ends = [
        invert(base, latents, 2, True, lambda *_: None),
        resample(base, latents, 2, lambda *_: None),
        denoising.sample(base, controlnet, latents, controls, 2, 5.0, 0.5),
    ]
    assert [(x.device.type, x.shape) for x in ends] == [("meta", latents.shape)] * 3


@pytest.mark.parametrize(("gigabytes", "side", "size"), [(4, 256, 8), (4, 1024, 1), (80, 512, 32)])
def test_a_gpus_batches_follow_its_memory(monkeypatch, gigabytes, side, size):
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (0, gigabytes << 30))
    assert device.Runtime("cuda", "bf16").batch_size(side) == size


@pytest.mark.parametrize("depthwise", [False, True])
@pytest.mark.parametrize(("stride", "padding"), [(1, None), (2, None), (2, 1)])
def test_the_trackers_layers_give_the_same_without_cudnn(depthwise, stride, padding):
    torch.manual_seed(0)
    layer, x = Conv(6, 6, 3, stride, depthwise=depthwise, padding=padding), torch.randn(2, 6, 8, 10)
    plain = functional.conv2d(x, layer.weight, layer.bias, stride, layer.padding, 1, layer.groups)
    torch.testing.assert_close(layer.without_cudnn(x, layer.weight), plain)


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads Linux's accounts")
def test_the_benchmark_prints_a_line_for_a_route():
    command = [sys.executable, ROOT / "benchmarks/speed.py", "retarget-picture", "--routes", "API"]
    lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
    case, route, cold, warm, peak = map(str.strip, lines[-1].split("|")[1:6])
    assert (case, route) == ("retarget-picture", "API") and min(map(float, (cold, warm, peak))) > 0
