import json
import shutil
from pathlib import Path

import pytest
import torch
from conftest import ROOT
from PIL import Image, ImageOps
from safetensors.torch import load, save_file

from sys_core import SAMPLES, checkpoint, domains, learn, stylize

PHOTO = SAMPLES / "test/photo/collins.jpg"


@pytest.fixture
def blue():
    """Portraits in white on blue, which no shipped domain is like."""
    (folder := Path("blue prints")).mkdir()
    for path in sorted((SAMPLES / "train/oil_painting").iterdir())[1:4]:
        ImageOps.colorize(Image.open(path).convert("L"), "navy", "white").save(folder / path.name)
    return folder


@pytest.fixture
def small():
    """The shipped model as if trained at 128 px, where a step takes a quarter of the time."""
    folder = shutil.copytree(ROOT / "plugins/pretrained/styleverse", Path("small"))
    record = checkpoint.read(path := folder / checkpoint.MAIN).model_dump(mode="json")
    record["history"][-1]["size"] = 128
    save_file(load(path.read_bytes()), path, {checkpoint.METADATA_KEY: json.dumps(record)})
    return str(folder)


def blueness(picture):
    red, _, blue = picture.image.float().mean((1, 2))
    return float(blue - red)


def test_a_folder_becomes_a_domain_and_the_others_stay_as_they_were(sys_run, blue, small):
    assert sys_run("learn", blue, "--with", small, "--steps", 20, "-o", "mine").status == 0
    assert domains("mine") == sorted([*domains(), "blue prints"])
    assert blueness(stylize(PHOTO, model="mine", domain="blue prints")) > 30
    before, after = (stylize(PHOTO, model=model, domain="sketch") for model in (small, "mine"))
    assert torch.equal(before.image, after.image)


def test_steps_change_the_code_and_a_model_takes_more_domains(blue, small):
    learn(blue, "mine", domain="short", steps=1, model=small)
    first = stylize(PHOTO, model="mine", domain="short").image
    learn(blue, "mine", domain="longer", steps=3, model="mine")
    assert torch.equal(stylize(PHOTO, model="mine", domain="short").image, first)
    assert not torch.equal(stylize(PHOTO, model="mine", domain="longer").image, first)


def test_pictures_without_faces_are_a_style_too(noise_faces):
    learn(noise_faces / "dark", "mine", model="adain")
    made = stylize(PHOTO, model="mine", domain="dark")
    assert (
        made.image.float().mean()
        < stylize(PHOTO, model="mine", domain="sketch").image.float().mean() - 60
    )


def test_a_stray_picture_without_a_face_is_named(sys_run, blue, noise_faces):
    shutil.copy(noise_faces / "dark/0.png", blue / "stray.png")
    finished = sys_run("learn", blue, "--with", "adain", "-o", "mine")
    assert finished.status == 0
    assert "stray.png, so it is left out" in finished.err


def test_refusals_lose_nothing(sys_run, blue):
    sys_run("learn", blue, "--domain", "sketch", "-o", "mine").refused("has a domain sketch")
    sys_run("learn", blue, "--domain", "a/b", "-o", "mine").refused("cannot name a domain")
    sys_run("learn", blue, "--with", "adaattn", "-o", "mine").refused("stores no domains")
    sys_run("learn", "nowhere", "-o", "mine").refused("nowhere does not exist")
    assert not Path("mine").exists()
    Path("mine").mkdir()
    (theirs := Path("mine/model.safetensors")).write_text("someone's")
    sys_run("learn", blue, "-o", "mine").refused("holds a model")
    assert theirs.read_text() == "someone's"
