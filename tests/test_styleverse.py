import itertools
import math
from pathlib import Path

import numpy as np
import pytest
import scipy
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from sys_core import FaceSet
from sys_core.building import Builder
from sys_core.matching import with_jobs
from sys_core.resolve import resolve
from sys_core.settings import Train
from sys_plugins.generators.styleverse import anatomy, losses
from sys_plugins.generators.styleverse.critic import Critic
from sys_plugins.generators.styleverse.layers import Usm, modulated_convolution, with_scaled_maps
from sys_plugins.networks.colours import colour_loss, palette_loss, regraded
from sys_plugins.networks.moments import adain, moments
from sys_plugins.networks.pairs import reconstruction_loss

TINY = {"type": "styleverse", "widths": [8, 8, 8, 8], "style_width": 8}
ONLY_PSU = {f"{name}_weight": 0 for name in ("rec", "scx", "ccx", "moment", "colour", "layout")}
ONLY_PSU |= {"tone_weight": 0, "blotch_weight": 0, "adversarial_weight": 0}


def seeded(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def one_step(noise_faces, **options):
    """A new tiny model after one backward pass, and its loss terms."""
    faces, rng = FaceSet.scan(noise_faces, 64), torch.Generator().manual_seed(0)
    spec = resolve(["generator"], TINY | options, "model", Path.cwd())
    model = Builder().fresh(with_jobs(spec, Train(), []))
    model.prepare(FaceSet({d: paths[:1] for d, paths in faces.domains.items()}, 64), rng)
    terms = model.loss(model.batch(faces, 2, rng), 0, rng)
    sum(terms.values()).backward()
    return model, terms


def test_contextual_loss_is_the_papers_loop():
    x, y = seeded(5, 4).numpy(), seeded(7, 4, seed=1).numpy()
    a, b = ((f - y.mean(0)) / np.linalg.norm(f - y.mean(0), axis=1, keepdims=True) for f in (x, y))
    affinity = []
    for point in a:
        distances = np.array([(1 - point @ other) / 2 for other in b])
        weights = np.exp((1 - distances / (distances.min() + 1e-5)) / 0.5)
        affinity.append(weights / weights.sum())
    expected = -math.log(np.max(affinity, axis=0).mean())
    ours = losses.contextual_loss(torch.tensor(x)[None], torch.tensor(y)[None])
    assert float(ours) == pytest.approx(expected, rel=1e-4)


@given(st.integers(0, 1000))
def test_contextual_loss_ignores_position(seed):
    x = seeded(2, 12, 16, seed=seed)
    assert float(losses.contextual_loss(x, x.flip(1))) == pytest.approx(0, abs=1e-4)


def test_psu_and_reconstruction_by_hand():
    assert float(losses.psu_loss(torch.tensor([[3.0, 4]]), torch.tensor([[2.0, 0]]))) == (
        pytest.approx(1 - 3 / 5)
    )
    outputs, sources = torch.full((2, 3, 4, 4), 0.5), torch.full((2, 3, 4, 4), 0.1)
    loss = reconstruction_loss(outputs, sources, torch.tensor([True, False]))
    assert float(loss) == pytest.approx(0.5 * 0.4**2 / 2)


@pytest.mark.parametrize("convolution", [modulated_convolution, with_scaled_maps])
def test_modulation_is_stylegans(convolution):
    x, weight, scale = seeded(2, 3, 6, 6), seeded(4, 3, 3, 3, seed=1), seeded(2, 3, seed=2)
    bias, energy = seeded(2, 4, seed=3), scale.square() @ weight.square().sum((2, 3)).T
    scaled = functional.conv2d(x * scale[..., None, None], weight, padding=1)
    expected = scaled / energy.sqrt()[..., None, None] + bias[..., None, None]
    torch.testing.assert_close(convolution(x, weight, scale, bias), expected)


@given(st.integers(0, 1000))
def test_adain_is_instance_norm_with_the_styles_moments(seed):
    content, style = seeded(2, 3, 6, 5, seed=seed), 3 * seeded(2, 3, 4, 4, seed=seed + 1) + 1
    deviation, mean = torch.std_mean(style, (2, 3), correction=0, keepdim=True)
    expected = functional.instance_norm(content) * deviation + mean
    torch.testing.assert_close(adain(content, moments(style)), expected, atol=1e-4, rtol=1e-4)


def test_generator_and_critic_learn_only_from_their_own_loss():
    shapes = {"relu3_1": (2, 256, 4, 4), "relu4_2": (2, 512, 2, 2), "pixels": (2, 3, 16, 16)}
    made = {name: seeded(*shape).requires_grad_() for name, shape in shapes.items()}
    real = {name: seeded(*shape, seed=1) for name, shape in shapes.items()}
    critic = Critic(3)
    fooled, judged = critic.losses(made, real, torch.tensor([0, 2]), torch.ones(2))
    leaves = [made["pixels"], next(critic.parameters())]
    reached = [
        [gradient is not None for gradient in torch.autograd.grad(loss, leaves, allow_unused=True)]
        for loss in (fooled, judged)
    ]
    assert reached == [[True, False], [False, True]]


def test_a_pair_without_a_face_is_not_asked_for_one():
    shapes = {"relu3_1": (2, 256, 4, 4), "relu4_2": (2, 512, 2, 2), "pixels": (2, 3, 16, 16)}
    made = {name: seeded(*shape).requires_grad_() for name, shape in shapes.items()}
    real = {name: seeded(*shape, seed=1) for name, shape in shapes.items()}
    Critic(3).losses(made, real, torch.tensor([0, 2]), torch.tensor([True, False]))[0].backward()
    reached = {name: x.grad.flatten(1).any(1).tolist() for name, x in made.items()}
    assert reached == {"relu3_1": [True, True], "relu4_2": [True, False], "pixels": [True, True]}


@given(st.integers(0, 1000))
def test_layout_ignores_a_channels_moments_but_not_its_place(seed):
    source, weights = seeded(2, 32, 6, 6, seed=seed), torch.ones(2, 1, 12, 12)
    restyled = source * seeded(2, 32, 1, 1, seed=1).exp() + seeded(2, 32, 1, 1, seed=2)
    assert float(losses.layout_loss(restyled, source, weights)) == pytest.approx(0, abs=1e-4)
    assert float(losses.layout_loss(source.flip(3), source, weights)) > 0.8


def test_a_blotch_costs_only_where_the_source_is_even_and_grain_is_free():
    even, stained, grainy = torch.zeros(3, 1, 3, 16, 16)
    stained[..., 8:], grainy[..., ::2] = 0.5, 0.5
    assert float(losses.blotch_loss(stained, even)) == pytest.approx(0.5)
    assert float(losses.blotch_loss(stained, stained)) == pytest.approx(0, abs=1e-6)
    assert float(losses.blotch_loss(grainy, even)) == 0


def test_a_plain_picture_need_not_have_its_references_hues_but_must_not_add_any():
    plain = torch.full((1, 3, 2, 2), 0.5)
    # Two opposite tints of the same luma.
    tint = torch.tensor([0.587, -0.299, 0]).view(1, 3, 1, 1) * torch.tensor([0.5, -0.5])
    both_ways = colour_loss(plain, plain + tint)
    assert both_ways == pytest.approx((0.587 + 0.299) / 8, abs=0.002)
    assert colour_loss(plain, plain + tint, may_be_plain=True) == pytest.approx(0, abs=1e-4)
    assert colour_loss(plain + tint, plain, may_be_plain=True) == both_ways


def test_the_palette_loss_is_scipys_wasserstein_distance_along_13_directions():
    made, wanted = seeded(2, 1, 3, 12, 12).sigmoid()
    steps = [x for x in itertools.product((-1, 0, 1), repeat=3) if x > (0, 0, 0)]
    directions = np.array(steps) / np.linalg.norm(steps, axis=1, keepdims=True)
    ours, theirs = (directions @ x[0, :, ::4, ::4].flatten(1).numpy() for x in (made, wanted))
    expected = np.mean(list(map(scipy.stats.wasserstein_distance, ours, theirs, strict=True)))
    assert float(palette_loss(made, wanted)) == pytest.approx(expected, rel=1e-5)


def test_a_table_of_colours_is_read_as_scipy_interpolates_it():
    image, changes = seeded(1, 3, 4, 5).sigmoid(), seeded(1, 3, 3, 3, 3, seed=1)
    table = scipy.interpolate.RegularGridInterpolator(
        [[0, 0.5, 1]] * 3, changes[0].permute(3, 2, 1, 0).numpy()
    )
    added = (regraded(image, changes) - image)[0].permute(1, 2, 0)
    assert added.numpy() == pytest.approx(table(image[0].permute(1, 2, 0).numpy()), abs=1e-5)


def test_shading_may_change_its_contrast_but_not_its_sign():
    source = seeded(2, 3, 32, 32).sigmoid()
    assert float(losses.shading_loss(0.3 * source + 0.5, source)) == pytest.approx(0, abs=1e-4)
    assert float(losses.shading_loss(1 - source, source)) == pytest.approx(2, abs=1e-4)


def test_steadiness_by_hand():
    outputs = seeded(1, 3, 64, 64)
    moved = outputs.roll((3, 5), (2, 3))
    assert float(losses.steadiness_loss(outputs, moved + 0.1, (3, 5))) == pytest.approx(0.1)


def test_dark_skin_stays_darker_and_a_dim_room_does_not_count():
    def factor(skin, white):
        picture = torch.full((1, 3, 8, 8), skin)
        picture[..., :4, :4] = white
        return float(anatomy.complexion(picture, torch.full((1, 3, 1, 1), skin)))

    assert factor(0.64, 1.0) == pytest.approx(1) == pytest.approx(factor(0.384, 0.6))
    assert factor(0.32, 1.0) == pytest.approx(0.5**0.7)


def test_black_hair_may_lighten_but_not_turn_blue():
    def error(*colour):
        hair, black = torch.tensor(colour).view(1, 3, 1, 1), torch.zeros(1, 3, 1, 1)
        return float(anatomy.tone_error(hair, torch.full((1, 1, 1, 1), 1e6), black, luma=False))

    assert error(0.4, 0.4, 0.4) == pytest.approx(0, abs=1e-6)
    # Chroma is twice each channel's distance from the luma, here 0.114.
    assert error(0.0, 0.0, 1.0) == pytest.approx(2 * (0.114 + 0.114 + 0.886) / 3, rel=1e-4)


def test_the_identity_loss_is_a_hinge(noise_faces, onnx_pack):
    alone = ONLY_PSU | {"psu": None, "identity": "arcface"}
    model, terms = one_step(noise_faces, **alone, likeness=1)
    assert terms.keys() == {"identity"}
    assert model.decoder.levels["8"].enter.weight.grad.any()
    assert one_step(noise_faces, **alone, likeness=0)[1]["identity"] < terms["identity"]


@pytest.mark.parametrize(
    ("options", "usms"),
    [
        ({}, 8),
        ({"widths": [8, 8, 8, 8, 8], "steady_weight": 1}, 12),
        ({"content_size": 16, "distinctive": None}, 10),
        ({"content_size": 64, "diversity": None}, 6),
        ({"modulation": "adain", "detail": False}, 8),
        ({"distinctive": "dinov2", "diversity": "arcface"}, 8),
        ({"distinctive": "vgg", "diversity": "lightcnn"}, 8),
    ],
)
def test_every_variant_learns_and_generates_at_odd_sizes(noise_faces, onnx_pack, options, usms):
    model, terms = one_step(noise_faces, ccx_weight=0.5, **options)
    assert {"rec", "psu", "scx", "ccx"} <= terms.keys()
    assert sum(isinstance(module, Usm) for module in model.modules()) == usms
    for parameter in (*model.inputs.parameters(), *model.decoder.parameters()):
        assert parameter.grad.isfinite().all()
    assert all(entry.project.weight.grad.any() for entry in model.inputs.values())
    images = torch.rand(1, 3, 37, 50)
    codes = model.encode_source(images), model.encode_reference(images)
    assert model.generate(*codes, [torch.Generator()]).shape == images.shape


@pytest.mark.parametrize(
    "judge", [{"psu": "arcface"}, {"psu": "vgg"}, {"psu": None, "psu_text": "clip"}]
)
def test_the_psu_loss_reaches_the_generator_through_any_encoder(noise_faces, onnx_pack, judge):
    model, _ = one_step(noise_faces, **ONLY_PSU, **judge)
    assert model.decoder.levels["8"].enter.weight.grad.any()


def test_arcface_domains_trains_and_fills_a_slot(experiment, rows, onnx_pack):
    model = TINY | {"distinctive": "arcface_domains", "diversity": None, "psu": "arcface_domains"}
    train = {"steps": 1, "batch": 1, "parts": {"arcface_domains": {"steps": 3}}}
    (row,) = rows(experiment(model=model, train=train), "data.limit=1").values()
    assert row["model"]["parts"]["distinctive"]["type"] == "arcface_domains"
    assert Path("out/models/styleverse/distinctive.safetensors").is_file()
