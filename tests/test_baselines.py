"""Each style transfer's transform against its equation, written out the slow way."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from sys_core.building import Builder
from sys_core.experiment.plan import plan
from sys_core.faces import resize
from sys_core.media import read, read_batch
from sys_core.resolve import resolve
from sys_plugins.networks import attention, whitening
from sys_plugins.networks.moments import normalized
from sys_plugins.style_transfer import adaattn, adaconv, avatarnet, diffstyle, sanet

TRAINED = ["adain", "adaattn", "adaconv", "sanet", "wct", "avatarnet"]
seeds = st.integers(0, 1000)


def normal(seed, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed))


def untrained(name, **options):
    spec = resolve(["style_transfer"], {"type": name, "width": 8} | options, "model", Path.cwd())
    return Builder().fresh(spec).eval().requires_grad_(False)


def columns(features):
    """One picture's (C, places), in double precision."""
    return features[0].flatten(1).double()


def standard(x):
    return (x - x.mean(1, keepdim=True)) / (x.var(1, correction=0, keepdim=True) + 1e-5).sqrt()


def through(linear, x):
    return linear.weight.double() @ x + linear.bias.double()[:, None]


def close(ours, wanted, tolerance=1e-3):
    torch.testing.assert_close(ours.double(), wanted.double(), atol=tolerance, rtol=tolerance)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(attention, "MOST_WEIGHTS", 50)
    monkeypatch.setattr(avatarnet, "MOST_WEIGHTS", 50)
    monkeypatch.setattr(whitening, "BLOCK", 7)


@torch.no_grad()
def test_sanet_is_its_equation(small_blocks):
    layer, content, style = (
        sanet.StyleAttention(16),
        normal(0, 1, 512, 3, 5),
        normal(1, 1, 512, 4, 3),
    )
    layer.h.weight.normal_(std=0.05), layer.out.weight.normal_(std=0.05), layer.g.weight.mul_(-2)
    c, s = columns(content), columns(style)
    weights = (layer.scale * through(layer.f, standard(c)).T @ through(layer.g, standard(s))).exp()
    mixed = through(layer.h, s) @ (weights / weights.sum(1, keepdim=True)).T
    close(columns(layer(content, style)), c + through(layer.out, mixed))


def test_adaattn_is_its_equation(faces, small_blocks):
    model, images = untrained("adaattn"), resize(faces, (48, 32))
    given_to_decoder = {}
    model.decoder[3].register_forward_pre_hook(lambda _, x: given_to_decoder.update(skip=x[0]))
    model.decoder.register_forward_pre_hook(lambda _, x: given_to_decoder.update(main=x[0]))
    model.transfer(images[:1], images[1:])
    content, style = (list(model.vgg(x, model.layers).values()) for x in images.split(1))

    def at(level):
        own, size = model.attention[level - 3], content[level - 1].shape[2:]
        c, s = (
            torch.cat([standard(columns(functional.interpolate(x, size))) for x in side[:level]])
            for side in (content, style)
        )
        weights = (own.scale * through(own.f, c).T @ through(own.g, s)).softmax(1)
        values = through(own.h, columns(style[level - 1]) / 4)
        mean = values @ weights.T
        variance = (weights * (values[:, None] - mean[..., None]).square()).sum(2)
        made = (variance + 1e-5).sqrt() * standard(columns(content[level - 1])) + mean
        return made.unflatten(1, size)[None]

    close(given_to_decoder["skip"][:, -256:], at(3), 0.01)
    close(given_to_decoder["main"], at(4) + functional.interpolate(at(5), scale_factor=2), 0.01)


@given(seeds)
def test_adaattn_with_even_attention_is_adain(seed):
    content, values = normal(seed, 1, 4, 3, 3), normal(seed + 1, 1, 7, 4)
    made = adaattn.restyled(content, torch.zeros(1, 9, 2), normal(0, 1, 7, 2), values)
    close(made.mean((2, 3)), values.mean(1))
    close(made.std((2, 3), correction=0), values.std(1, correction=0))


def test_adaconv_is_its_equation():
    x, spatial = normal(0, 2, 4, 3, 4), normal(1, 2, 4, 2, 3, 3)
    pointwise, bias = normal(2, 2, 4, 2, 1, 1), normal(3, 2, 4)
    padded = np.pad(normalized(x).numpy(), [(0, 0), (0, 0), (1, 1), (1, 1)], "reflect")
    wanted = torch.zeros_like(x)
    for b, c, i, j in itertools.product(*map(range, x.shape)):
        group = [c // 2 * 2, c // 2 * 2 + 1]
        patch = torch.tensor(padded[b, group, i : i + 3, j : j + 3])
        first = torch.stack([(spatial[b, own] * patch).sum() for own in group])
        wanted[b, c, i, j] = pointwise[b, c].flatten() @ first + bias[b, c]
    close(adaconv.adaptive_convolution(x, spatial, pointwise, bias), wanted)


@pytest.mark.parametrize("seed", range(3))
def test_wct_is_its_equation(seed, small_blocks):
    content, style = normal(seed, 1, 5, 6, 7).cumsum(1), 3 + normal(seed + 9, 1, 5, 8, 4).cumsum(1)
    c, s = columns(content).numpy(), columns(style).numpy()
    white = np.linalg.solve(scipy.linalg.sqrtm(np.cov(c)), c - c.mean(1, keepdims=True))
    wanted = scipy.linalg.sqrtm(np.cov(s)) @ white + s.mean(1, keepdims=True)
    made = whitening.coloured(whitening.whitened(content), *whitening.covariance_power(style, 0.5))
    close(columns(made), torch.tensor(wanted))


def test_whitening_passes_over_directions_that_a_picture_lacks():
    white = columns(whitening.whitened(normal(0, 1, 8, 2, 2)))
    close(torch.linalg.eigvalsh(white.cov()), torch.tensor([0.0] * 5 + [1] * 3))


def test_avatarnets_swap_is_a_search_over_patches(small_blocks):
    content, style = normal(0, 3, 5, 4), normal(1, 3, 4, 6)
    padded, offered = (functional.pad(x, (1,) * 4, "replicate") for x in (content, style))
    patches = [offered[:, i : i + 3, j : j + 3] for i in range(4) for j in range(6)]
    total, count = torch.zeros(2, *padded.shape)
    for i, j in itertools.product(range(5), range(4)):
        own = padded[:, i : i + 3, j : j + 3]
        total[:, i : i + 3, j : j + 3] += max(
            patches, key=lambda x, y=own: (x * y).sum() / x.norm()
        )
        count[:, i : i + 3, j : j + 3] += 1
    close(avatarnet.swapped(content, style, 3), (total / count)[:, 1:-1, 1:-1])


@given(seeds, st.floats(0, 1))
def test_slerp_is_shoemakes_formula_at_the_first_length(seed, share):
    x, y = normal(seed, 2, 12).double()
    y = y * x.norm() / y.norm()
    angle = (x @ y / (x @ x)).acos()
    wanted = (((1 - share) * angle).sin() * x + (share * angle).sin() * y) / angle.sin()
    close(diffstyle.slerp(x[None], 5 * y[None], share)[0], wanted)


@torch.no_grad()
def test_diffstyle_turns_the_styles_bottleneck_to_the_contents_under_much_noise(build, faces):
    model = build("style_transfer", {"type": "diffstyle", "base": "pocket", "steps": 4, "ratio": 1})
    source, reference = (model.encode_source(x) for x in faces[..., :200, :].split(1))
    seen = []
    model.base.unet.mid_block.register_forward_hook(lambda *x: seen.append(x[2].flatten()))
    assert model.generate(source, reference, ()).shape == (1, 3, 200, 256)
    theirs = source["bottlenecks"][0].flip(0).flatten(1).float()
    assert (torch.cosine_similarity(torch.stack(seen), theirs) > 0.9999).tolist() == [1, 1, 0, 0]


def test_diffstyle_runs_from_the_command_in_bf16(sys_run, noise_faces):
    command = "stylize", "faces/dark/0.png", "--style", "faces/light/0.png", "-o", "a.png", "--with"
    assert sys_run(*command, "diffstyle", "base=pocket", "steps=4", "precision=bf16").status == 0
    assert read(Path("a.png")).mean() > 0.4  # it is the style picture that is sampled again


@pytest.mark.parametrize("name", TRAINED)
def test_any_size_in_the_same_size_out_whatever_the_batch(faces, name):
    model = untrained(name)
    for size in ((37, 53), (3, 9)):
        content, style = (
            resize(faces, size).clamp(0, 1),
            resize(faces.flip(0), (45, 30)).clamp(0, 1),
        )
        made = model.transfer(content, style)
        assert made.shape == content.shape
        assert made.isfinite().all()
    content = resize(faces, 48).clamp(0, 1)
    close(model.transfer(content, style)[1:], model.transfer(content[1:], style[1:]), 0.02)


class LargestTensor(TorchFunctionMode):
    most = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        made = function(*args, **(kwargs or {}))
        self.most = max(self.most, made.numel() if torch.is_tensor(made) else 0)
        return made


def test_attention_at_2048_px_never_holds_all_its_weights():
    points = torch.empty(1, (2048 // 8) ** 2, 64, device="meta")
    with LargestTensor() as watch, pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "autocast", lambda *_, **__: torch.no_grad())
        assert attention.attend(points, points, points).shape == points.shape
    assert watch.most <= 1 << 24


@pytest.mark.parametrize("name", TRAINED[1:])
def test_an_experiment_trains_it_and_stylize_takes_the_result(sys_run, experiment, name):
    model = {"type": name, "width": 8, "crop": 32}
    model |= {"copy_steps": 1, "self_pairs": 0.5} if name in TRAINED[1:4] else {}
    file = experiment(model=model, train={"steps": 2, "batch": 2, "init": "scratch"})
    assert sys_run("train", file, "precision=bf16", "-o", "out").status == 0
    command = "stylize", "faces/dark/0.png", "--style", "faces/light/0.png", "-o", "a.png", "--with"
    assert sys_run(*command, f"out/models/{name}").status == 0
    assert read(Path("a.png")).shape == (3, 64, 64)
    if name != "adaattn":
        sys_run(*command, name).refused("no shipped weights", "sys-run train")


def test_wct_rebuilds_a_picture_from_each_of_five_levels():
    model = untrained("wct", levels=5)
    copies = model.rebuild(model.vgg(torch.rand(1, 3, 32, 48), model.layers))
    assert [x.shape for x in copies.values()] == [(1, 3, 32, 48)] * 5


def test_on_first_use_a_baseline_trains_from_adains_decoder(experiment):
    (row,) = plan(experiment(model="wct"), [])
    assert row.model.job.start.parent.name == "adain"
    (row,) = plan(experiment(model={"type": "wct", "backbone": "vgg19"}), [])
    assert row.model.job.start is None


@pytest.mark.parametrize("name", ["adain", "adaattn"])
def test_shipped_weights_follow_the_styles_tone_and_keep_the_layout(build, faces, name):
    painting = read_batch([ROOT / "samples/test/oil_painting/washington.jpg"], 256)
    content, pale = faces[:1], 0.6 + 0.4 * painting.mean(1, keepdim=True).expand(-1, 3, -1, -1)
    model, ssim = build("style_transfer", name), build("metric", "ssim")
    dark, light = (model.transfer(content, style) for style in (painting, pale))
    assert light.mean() - dark.mean() > (pale.mean() - painting.mean()) / 2
    assert light.std(1).mean() < dark.std(1).mean() / 2
    assert ssim.measure(dark, content, content) > ssim.measure(dark, painting, painting)
