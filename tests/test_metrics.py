import json
from pathlib import Path

import lpips
import pytest
import torch
import torchvision
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file
from skimage.metrics import peak_signal_noise_ratio, structural_similarity
from torch_fidelity import FeatureExtractorInceptionV3
from torch_fidelity.metric_fid import fid_features_to_statistics, fid_statistics_to_metric
from torch_fidelity.metric_kid import kid_features_to_metric

from sys_core.faces import resize
from sys_core.media import read
from sys_plugins.encoders.inception import WEIGHTS
from sys_plugins.metrics.distribution import frechet_distance, kernel_distance
from sys_plugins.networks.vgg import vgg_weights


def features(count, width, seed):
    rng = torch.Generator().manual_seed(seed)
    mixing = torch.rand(width, width, generator=rng)
    return (torch.randn(count, width, generator=rng) @ mixing / width**0.5).relu().double()


@pytest.mark.parametrize(("count", "width"), [(200, 16), (20, 64)])
def test_fid_and_kid_agree_with_torch_fidelity(count, width):
    x, y = features(count, width, 1), features(count, width, 2) + 0.1
    (fid,) = fid_statistics_to_metric(*map(fid_features_to_statistics, (x, y)), False).values()
    kid = kid_features_to_metric(x, y, kid_subsets=1, kid_subset_size=count, verbose=False)
    assert frechet_distance(x, y) == pytest.approx(fid, rel=1e-5)
    assert kernel_distance(x, y) == pytest.approx(kid["kernel_inception_distance_mean"], rel=1e-8)


@given(st.integers(2, 30), st.integers(1, 12), st.floats(-3, 3))
def test_fid_of_a_shifted_set_is_the_squared_shift(count, width, shift):
    x = features(count, width, 0)
    assert frechet_distance(x, x + shift) == pytest.approx(width * shift**2, abs=1e-7)


def test_kid_by_hand_on_sets_of_unequal_size():
    x, y = torch.tensor([[0.0], [1.0]]), torch.tensor([[1.0], [1.0], [2.0]])
    assert kernel_distance(x, y) == pytest.approx(1 + (8 + 27 + 27) / 3 - 2 * (3 + 8 + 8 + 27) / 6)


@pytest.mark.parametrize("name", ["fid", "kid"])
def test_batch_size_changes_nothing(build, faces, name):
    images = torch.cat([faces, faces.flip(3), faces.flip(2)])
    values = []
    for size in (1, 6):
        metric = build("metric", name)
        rows = torch.cat([metric.features(batch) for batch in images.split(size)])
        values.append(metric.reduce(rows[:3], rows[3:]))
    assert values[0] == values[1] != 0


def test_lpips_gives_the_calibration_values(build, shared):
    folder = shared / "calibration"
    examples = json.loads((folder / "expected.json").read_bytes())["lpips_examples"]
    metric, source = build("metric", "lpips"), read(folder / "lpips/ex_ref.png")[None]
    for name, expected in examples["lpips_vgg"].items():
        value = metric.measure(read(folder / f"lpips/{name}.png")[None], source, source)
        assert float(value) == pytest.approx(expected, abs=examples["absolute_tolerance"])


@pytest.fixture
def old_files_trusted(monkeypatch):
    """The authors' package cannot read its own heads under a new torch."""
    monkeypatch.setenv("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", "1")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lpips_agrees_with_the_authors_package(build, faces, old_files_trusted):
    theirs = lpips.LPIPS(net="vgg", pnet_rand=True, verbose=False).requires_grad_(False)
    with safe_open(vgg_weights("vgg16").path(), "pt") as file:
        for name, parameter in theirs.net.named_parameters():
            parameter.copy_(file.get_tensor(f"features.{name.partition('.')[2]}"))
    a, b = faces[..., 90:170, 80:176], faces.flip(0)[..., 90:170, 80:176]
    expected = theirs(a, b, normalize=True).flatten()
    torch.testing.assert_close(build("metric", "lpips").measure(a, b, a), expected)


def test_each_identity_distance_looks_at_its_own_picture(build, faces):
    person, stranger = faces.split(1)
    content, style = (build("metric", name) for name in ("id_content", "id_style"))
    assert float(content.measure(person, person, stranger)) == pytest.approx(0, abs=1e-5)
    assert float(style.measure(person, person, stranger)) > 0.2
    assert content.label == "DINOv2"


def test_psnr_and_ssim_agree_with_scikit_image(build, faces):
    noise = torch.randn(faces.shape, generator=torch.Generator().manual_seed(0))
    noisy = (faces + 0.05 * noise).clamp(0, 1)
    psnr, ssim = (
        build("metric", name).measure(noisy, faces, faces)[0] for name in ("psnr", "ssim")
    )
    a, b = (x[0].permute(1, 2, 0).double().numpy() for x in (noisy, faces))
    assert psnr == pytest.approx(peak_signal_noise_ratio(b, a), abs=1e-3)
    a, b = ((255 * x @ [0.299, 0.587, 0.114]).round() for x in (a, b))
    wanted = structural_similarity(
        a, b, data_range=255, gaussian_weights=True, use_sample_covariance=False
    )
    assert ssim == pytest.approx(wanted, abs=1e-4)


def test_niqe_rises_with_noise_and_blur_and_needs_two_blocks(build, faces):
    niqe, face = build("metric", "niqe"), faces[:1]
    noise = torch.randn(face.shape, generator=torch.Generator().manual_seed(0))
    spoilt = [(face + 0.1 * noise).clamp(0, 1), resize(resize(face, 48), 256).clamp(0, 1)]
    clean, *others = niqe.measure(torch.cat([face, *spoilt]), face, face)
    assert clean < min(others)
    for image in (face[..., :100, :100], face[..., :50, :], torch.zeros_like(face)):
        assert niqe.measure(image, image, image).isnan()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_lpips_on_alexnet_agrees_with_the_authors_package(
    build, faces, monkeypatch, old_files_trusted
):
    network = torchvision.models.AlexNet(num_classes=1000)
    torch.save(network.state_dict(), "alexnet-owt-7be5be79.pth")
    monkeypatch.setattr(torchvision.models, "alexnet", lambda **_: network)
    theirs = lpips.LPIPS(net="alex", verbose=False).requires_grad_(False)
    ours = build("metric", {"type": "lpips", "backbone": "alex"})
    expected = theirs(faces, faces.flip(0), normalize=True).flatten()
    torch.testing.assert_close(ours.measure(faces, faces.flip(0), faces), expected)
    assert ours.label == "AlexNet"


@torch.no_grad()
def test_the_standard_and_the_art_inception_in_their_publishers_layouts(build, faces, monkeypatch):
    state = load_file(WEIGHTS["torchvision"].path())
    state = {k: v for k, v in state.items() if "fc." not in k and not k.startswith("Aux")}
    head = {"fc.weight": torch.zeros(1008, 2048), "fc.bias": torch.zeros(1008)}
    torch.save(state | head, WEIGHTS["standard"].file)
    theirs = FeatureExtractorInceptionV3("", ["2048"], WEIGHTS["standard"].file)
    pixels = (255 * resize(faces[:1], 299).clamp(0, 1)).round()
    ours = build("style_encoder", {"type": "inception", "trained": "standard"})
    same = ((pixels - 128) / 128 + 1) / 2
    torch.testing.assert_close(ours.style(same).vector, theirs(pixels.byte())[0], atol=1e-3, rtol=0)

    Path("matthias-wright/art_inception").mkdir(parents=True)
    torch.save(state | {"fc1.weight": torch.zeros(1)}, WEIGHTS["art"].name)
    monkeypatch.setenv("SYS_RUN_WEIGHTS", ".")
    fid = build("metric", {"type": "fid", "encoder": {"type": "inception", "trained": "art"}})
    plain = build("style_encoder", "inception").network
    torch.testing.assert_close(fid.features(faces[:1]), plain(faces[:1]), atol=1e-3, rtol=0)
    assert (ours.label, fid.label) == ("Inception 2015", "Art Inception")


def test_kid_in_blocks_is_the_whole_estimate_on_average_over_orders(monkeypatch):
    rng = torch.Generator().manual_seed(0)
    x, y = torch.randn(900, 8, generator=rng) + 0.5, torch.randn(500, 8, generator=rng)
    whole = kernel_distance(x, y)
    monkeypatch.setattr("sys_plugins.metrics.distribution.BLOCK", 128)
    orders = (
        [rows[torch.randperm(len(rows), generator=rng)] for rows in (x, y)] for _ in range(200)
    )
    values = torch.tensor([kernel_distance(*sets) for sets in orders])
    assert 0 < values.std() < 0.05 * whole
    assert abs(values.mean() - whole) < 3 * values.std() / len(values) ** 0.5
