import shutil
from pathlib import Path

import numpy as np
import pytest
from conftest import ROOT
from films import pixels
from PIL import ExifTags, Image, ImageCms

import sys_core

FACE = ROOT / "samples/test/photo/collins.jpg"
PAINTING = ROOT / "samples/test/oil_painting/mona_lisa.jpg"
WHOLE = ROOT / "samples/whole/collins.jpg"
TOY = ("--with", "toys:Blend", "--style", PAINTING)


def test_a_sketch_is_grey_and_light_and_follows_the_face(sys_run):
    assert sys_run("stylize", FACE, "--domain", "sketch", "-o", "out.png").status == 0
    source, sketch = pixels(FACE), pixels("out.png")
    assert np.ptp(sketch, axis=2).mean() < 8 < np.ptp(source, axis=2).mean()
    assert sketch.mean() > source.mean() + 20
    middle = np.s_[110:200, 85:170]
    assert np.corrcoef(source[middle].mean(2).flat, sketch[middle].mean(2).flat)[0, 1] > 0.4


@pytest.mark.parametrize("model", ["styleverse", "adain"])
def test_a_reference_gives_its_colours_at_the_sources_size(sys_run, model):
    Image.open(FACE).resize((301, 283)).save("odd.png")
    sys_run("stylize", "odd.png", "--style", PAINTING, "--with", model, "-o", "out.png")
    assert Image.open("out.png").size == (301, 283)
    made, style, source = (pixels(path).mean((0, 1)) for path in ("out.png", PAINTING, FACE))
    assert np.linalg.norm(made - style) < 0.5 * np.linalg.norm(source - style)


@pytest.mark.parametrize("model", ["styleverse", "adain"])
def test_bf16_keeps_the_picture(sys_run, model):
    for precision in ("fp32", "bf16"):
        look = ("--with", model, "--domain", "oil_painting", f"precision={precision}")
        sys_run("stylize", FACE, *look, "-o", f"{precision}.png")
    error = np.square(pixels("fp32.png") - pixels("bf16.png")).mean()
    assert 0 < error < 255**2 / 10**3.5  # 35 dB


def test_a_folder_keeps_its_stems(sys_run):
    Path("in").mkdir()
    for name in ("a b.JPG", "c.jpeg", ".hidden.jpg", "notes.txt"):
        shutil.copy(FACE, Path("in") / name)
    sys_run("stylize", "in", *TOY, "amount=0", "-o", "out")
    assert sorted(path.name for path in Path("out").iterdir()) == ["a b.png", "c.png"]
    assert np.array_equal(pixels("out/c.png"), pixels(FACE))
    shutil.copy(FACE, "in/c.webp")
    sys_run("stylize", "in", *TOY, "-o", "out").refused("same output name")


def test_a_whole_picture_is_covered_and_its_face_is_at_the_models_scale(sys_run):
    sys_run("stylize", WHOLE, "--domain", "sketch", "-o", "whole.png")
    sys_run("stylize", WHOLE, "--domain", "sketch", "--crop", "-o", "crop.png")
    sys_run("stylize", FACE, "--domain", "sketch", "-o", "aligned.png")
    whole = pixels("whole.png")
    assert whole.shape == pixels(WHOLE).shape
    assert np.ptp(whole[400:, :200], axis=2).mean() < 8  # the orange suit, far from the face
    assert np.corrcoef(pixels("crop.png").flat, pixels("aligned.png").flat)[0, 1] > 0.8


def test_a_small_face_in_a_large_picture_is_restyled_at_its_own_scale(sys_run, monkeypatch):
    sys_run("stylize", WHOLE, "--domain", "sketch", "-o", "sharp.png")
    monkeypatch.setattr("sys_core.commands.stylize.MOST_PIXELS", 128**2)
    sys_run("stylize", WHOLE, "--domain", "sketch", "-o", "capped.png")
    face = np.s_[90:170, 190:260]
    assert np.corrcoef(pixels("sharp.png")[face].flat, pixels("capped.png")[face].flat)[0, 1] > 0.85


def test_strength_mixes_with_the_input(sys_run):
    for strength in (1, 0.25):
        sys_run("stylize", FACE, *TOY, "--strength", strength, "-o", f"{strength}.png")
    assert np.abs(0.25 * pixels("1.png") + 0.75 * pixels(FACE) - pixels("0.25.png")).max() <= 1


def test_only_a_model_of_faces_needs_one(sys_run):
    Image.open(WHOLE).crop((0, 300, 200, 512)).save("sleeve.png")
    sys_run("stylize", "sleeve.png", "--domain", "sketch", "-o", "a.png").refused(
        "No face", "--box"
    )
    assert not Path("a.png").exists()
    assert sys_run("stylize", "sleeve.png", *TOY, "-o", "b.png").status == 0
    box = ("--box", "-20,10,150,190")
    assert sys_run("stylize", "sleeve.png", "--domain", "sketch", *box, "-o", "a.png").status == 0


def test_pictures_are_read_as_they_are_shown(sys_run):
    grey = Image.open(FACE).convert("L")
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    grey.rotate(90).save("turned.png", exif=exif)
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save("deep.png")
    grey.convert("RGBA").save("alpha.png")
    for name in ("turned.png", "deep.png", "alpha.png"):
        assert sys_run("stylize", name, *TOY, "amount=0", "-o", "out.png").status == 0
        assert np.array_equal(pixels("out.png")[..., 1], np.asarray(grey)), name


def test_a_colour_profile_is_applied(sys_run):
    """Under this one, red and blue have changed places."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    swapped = swapped.replace("sRGB".encode("utf-16-be"), "sBGR".encode("utf-16-be"))
    for profile, wanted in ((srgb, [200, 90, 30]), (swapped, [30, 90, 200])):
        Image.new("RGB", (40, 40), (200, 90, 30)).save("in.png", icc_profile=profile)
        sys_run("stylize", "in.png", *TOY, "amount=0", "-o", "out.png")
        assert pixels("out.png")[0, 0] == pytest.approx(wanted, abs=1)


def test_a_folder_of_styles_gives_what_each_would(sys_run):
    for folder, names in (("in", ["a.jpg", "b.jpg"]), ("styles", ["x.jpg", "y.jpg"])):
        Path(folder).mkdir()
        for name, picture in zip(names, (FACE, PAINTING), strict=True):
            shutil.copy(picture, Path(folder, name))
    grid = "stylize", "in", *TOY[:3], "styles", "-o", "out"
    assert sys_run(*grid).status == 0
    names = ["x@a.png", "x@b.png", "y@a.png", "y@b.png"]
    assert sorted(path.name for path in Path("out").iterdir()) == names
    sys_run("stylize", FACE, *TOY, "-o", "one.png")
    assert (pixels("one.png") == pixels("out/y@a.png")).all()
    assert (pixels("one.png") != pixels("out/x@a.png")).any()
    series = sys_core.stylize("in/a.jpg", style="styles", model="toys:Blend")
    assert len(series) == 2 and (np.asarray(series[1]) == pixels("one.png")).all()

    Path("out/x@a.png").unlink()
    Image.open(FACE).save("out/y@b.png")
    sys_run(*grid).refused("y@b.png", "--force")
    assert not Path("out/x@a.png").exists()
    shutil.copy(FACE, "styles/X.jpeg")
    sys_run(*grid, "--force").refused("same output name")


@pytest.mark.parametrize("name", ["mine.jpg", "mine.png", "mine.webp"])
def test_only_our_own_outputs_are_replaced(sys_run, name):
    shutil.copy(FACE, name)
    sys_run("stylize", FACE, *TOY, "-o", name).refused("--force")
    assert Path(name).read_bytes() == FACE.read_bytes()
    assert sys_run("stylize", FACE, *TOY, "-o", name, "--force").status == 0
    assert sys_run("stylize", FACE, *TOY, "-o", name).status == 0
    sys_run("stylize", name, *TOY, "-o", name).refused("--force")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([FACE, "--domain", "skech"], ["Did you mean sketch?"]),
        ([FACE, "--domain", "sketch", "--with", "adaim"], ["Did you mean adain?"]),
        ([FACE, "--domain", "sketch", "--with", "toys:Blend"], ["--style"]),
        ([FACE, "--domain", "sketch", "distinctive=dinov2"], ["distinctive", "sys-run train"]),
        ([FACE, "--domain", "sketch", "ccx_weight=9"], ["ccx_weight", "sys-run train"]),
        (["absent.jpg", "--domain", "sketch"], ["absent.jpg"]),
        ([FACE, "--domain", "sketch", "--strength", "2"], ["--strength"]),
        ([FACE, "--domain", "sketch", "--with", "warp"], ["warp", "retarget"]),
        ([FACE], ["--style", "--domain"]),
    ],
)
def test_bad_requests(sys_run, arguments, words):
    sys_run("stylize", *arguments, "-o", "out.png").refused(*words)
    assert not Path("out.png").exists()
