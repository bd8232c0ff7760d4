"""Every built-in keeps the public contract, and the contract catches what it should."""

import random

import pytest
import torch
import toys
from publishers import insightface_pack, published_lightcnn

from sys_core import Metric, Style, StyleEncoder, StyleTransfer, registry
from sys_core.testing import check

QUICK = {
    "styleinject": {"base": "pocket", "steps": 2},
    "diffstyle": {"base": "pocket", "steps": 2},
    "pocket": {"start": "pocket"},
}


@pytest.mark.parametrize("component", registry.components(), ids=lambda c: f"{c.kind}-{c.name}")
def test_every_built_in_keeps_the_contract(component, request, onnx_pack):
    node = {"type": component.name, **QUICK.get(component.name, {})}
    if component.name == "mediapipe":
        node["model"] = request.getfixturevalue("shared") / "models/face_landmarker.task"
    if component.name == "insightface":
        insightface_pack(onnx_pack.parent)
    if (component.kind, component.name) == ("identity_encoder", "lightcnn"):
        torch.save({"state_dict": published_lightcnn("29v2")}, "light.pth.tar")
        node["published"] = "light.pth.tar"
    # facemesh learns from a teacher that is no part of the repository; test_trackers.py tries that.
    kept = check(node, kind=component.kind, trains=component.name != "facemesh")
    assert {"loss"} <= set(kept) if component.kind == "base" else "determinism" in kept


class Faulty(StyleTransfer):
    def transfer(self, content, style):
        return Faulty.does(content)


class Leaky(StyleEncoder):
    width = 3

    def style(self, images):
        return Style((images - images.mean()).mean((2, 3)))


class Detached(StyleEncoder):
    width = 3

    def style(self, images):
        return Style(images.detach().mean((2, 3)))


class Stretched(toys.Patches):
    def identity(self, faces):
        return 2 * super().identity(faces)


class Peeking(Metric):
    takes_source = False

    def measure(self, output, source, reference):
        return (output - source).abs().mean((1, 2, 3))


class Clamped(toys.Tint):
    def generate(self, source, reference, rngs):
        return super().generate(source, reference, rngs).clamp(0, 1)


class Unseeded(Clamped):
    def batch(self, faces, size, rng):
        return {"images": super().batch(faces, size, rng)["images"] * random.random()}


class Indexed(Clamped):
    def batch(self, faces, size, rng):
        return super().batch(faces, size, rng) | {"order": torch.arange(size)}

    def loss(self, batch, step, rng):
        return super().loss({"images": batch["images"][batch["order"]]}, step, rng)


@pytest.mark.parametrize(
    ("does", "clause"),
    [
        (lambda x: 2 * x - 1, "shape and range"),
        (lambda x: x[:, :1], "shape and range"),
        (lambda x: x[..., : x.shape[2] // 8 * 8, :], "odd sizes"),
        (lambda x: x * random.random(), "determinism"),
        (lambda x: x.mul_(0.5), "inputs"),
        (lambda x: torch.from_numpy((x @ torch.eye(x.shape[3])).numpy()), "bf16"),
    ],
)
def test_a_faulty_transfer_is_caught(does, clause, monkeypatch):
    monkeypatch.setattr(Faulty, "does", does, raising=False)
    with pytest.raises(AssertionError, match=f"- {clause}: "):
        check(Faulty)


@pytest.mark.parametrize(
    ("cls", "kind", "clause"),
    [
        (Leaky, None, "batch independence"),
        (Detached, None, "gradients"),
        (Stretched, "identity_encoder", "unit length"),
        (Peeking, None, "takes_source and takes_reference"),
        (Unseeded, None, "seeded training"),
        (Indexed, None, "share"),
    ],
)
def test_a_fault_breaks_its_own_clause_and_no_other(cls, kind, clause):
    with pytest.raises(AssertionError) as caught:
        check(cls, kind=kind)
    assert [line.split(":")[0] for line in str(caught.value).splitlines()[1:]] == [f"- {clause}"]
