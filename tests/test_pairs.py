import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from sys_core import SAMPLES, FaceSet
from sys_plugins.networks.pairs import developed, draw_pairs, framed, unframed


def drawn(faces, size, seed=3, **options):
    rng = torch.Generator().manual_seed(seed)
    return draw_pairs(faces, size, rng, **{"crop": None, "self_pairs": 0} | options)


@pytest.mark.parametrize("size", [1, 2, 3, 4, 7])
def test_pairs_differ_and_know_their_domains(noise_faces, size):
    batch = drawn(FaceSet.scan(noise_faces, 64), size, crop=32)
    pictures = developed(batch, 32).pictures
    assert pictures.shape[1:] == (3, 32, 32)
    assert len(set(zip(batch["source"].tolist(), batch["reference"].tolist(), strict=True))) == size
    assert (pictures.mean((1, 2, 3)) > 0.5).tolist() == (batch["domain"] == 1).tolist()


def test_one_domain_can_give_all_references_and_no_source(noise_faces):
    first, second = FaceSet.scan(noise_faces, 64).domains.values()
    batch = drawn(FaceSet({"photo": first, "none": second}, 64), 16, into="none")
    assert batch["has_face"][batch["source"]].all()
    assert not batch["has_face"][batch["reference"]].any()


def test_an_unscaled_picture_keeps_its_pixels():
    image = torch.rand(1, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    mirrored_corner = torch.tensor([[[-0.5, 0, 0.5], [0, 0.5, -0.5]]])
    torch.testing.assert_close(framed(image, mirrored_corner, 4)[0], image[..., :4, 4:].flip(3))


@given(st.integers(0, 1000))
def test_framing_can_be_undone(seed):
    batch = drawn(FaceSet.scan(SAMPLES / "test", 64), 2, seed)
    shown = developed(batch, None)
    errors = unframed(shown.pictures, batch["framing"]) - shown.originals
    assert errors[..., 20:44, 20:44].abs().mean() < 0.02
