"""A picture as people really save it gives the result of its clean twin."""

import shutil
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from conftest import ROOT
from films import film, pixels
from PIL import ExifTags, Image, ImageCms, ImageOps
from skimage.color import rgb2lab

from sys_core import UserError, as_picture, plugins, retarget, stylize
from sys_core.pictures import open_picture

FACE, STYLE = (ROOT / f"samples/test/{x}.jpg" for x in ("photo/hopper", "oil_painting/franklin"))
CLEAN = Image.open(FACE).resize((96, 64))
RGB = np.array(CLEAN)
# How a camera stores an upright picture under each tag, from the EXIF standard's table.
STORED = {
    1: RGB,
    2: RGB[:, ::-1],
    3: RGB[::-1, ::-1],
    4: RGB[::-1],
    5: RGB.swapaxes(0, 1),
    6: RGB.swapaxes(0, 1)[::-1],
    7: RGB.swapaxes(0, 1)[::-1, ::-1],
    8: RGB.swapaxes(0, 1)[:, ::-1],
}


def gap(path, wanted=RGB):
    return np.abs(pixels(open_picture(Path(path))) - wanted).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff", "avif", "heic"])
def test_every_format_is_read_upright_in_all_eight_orientations(suffix):
    for tag, stored in STORED.items():
        (exif := Image.Exif())[ExifTags.Base.Orientation] = tag
        options = {} if suffix == "tiff" else {"quality": 98}
        Image.fromarray(stored).save(path := f"{tag}.{suffix}", exif=exif.tobytes(), **options)
        assert gap(path) < (1e-9 if suffix in ("png", "tiff") else 6), tag
        assert np.array_equal(as_picture(Image.open(path)), open_picture(Path(path)))


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
def test_a_cameras_broken_tags_do_not_hide_its_orientation():
    entries = [(0x0112, 3, 1, b"\x06\0\0\0"), (0x011A, 2, 4, b"abc\0"), (0x8825, 4, 1, b"\xff" * 4)]
    tags = b"".join(struct.pack("<HHI4s", *entry) for entry in entries)
    exif = b"Exif\0\0II*\0\x08\0\0\0\x03\0" + tags + bytes(4)
    Image.fromarray(STORED[6]).save("odd.jpg", exif=exif, quality=98)
    assert gap("odd.jpg") < 6


def test_grey_palette_cmyk_and_deep_pictures_equal_their_twins():
    grey, palette = np.array(CLEAN.convert("L")), CLEAN.quantize(64)
    greys = {
        "grey.png": grey,
        "deep.png": grey.astype(np.uint16) * 257,
        "whole.tif": grey.astype(np.int32) * 257,
        "float.tif": grey.astype(np.float32) / 255,
    }
    for name, values in greys.items():
        Image.fromarray(values).save(name)
        assert gap(name, grey[..., None]) == 0, name
    tifffile.imwrite("big-endian.tif", greys["deep.png"], byteorder=">")
    assert gap("big-endian.tif", grey[..., None]) == 0
    tifffile.imwrite("deep.tif", RGB.astype(np.uint16) * 257, photometric="rgb")
    CLEAN.convert("CMYK").save("cmyk.tif")
    assert gap("deep.tif") == gap("cmyk.tif") == 0
    CLEAN.convert("CMYK").save("cmyk.jpg", quality=98)
    lab = (rgb2lab(RGB) * [2.55, 1, 1]).round().astype(int).astype(np.uint8)
    tifffile.imwrite("lab.tif", lab, photometric="cielab")
    assert gap("cmyk.jpg") < 2 and gap("lab.tif") < 3
    for name in ("palette.png", "palette.gif"):
        palette.save(name)
        assert gap(name, np.reshape(palette.getpalette(), (-1, 3))[np.array(palette)]) == 0


def test_a_profile_is_judged_by_what_it_does_and_not_by_its_name():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    CLEAN.save("tagged.png", icc_profile=srgb)
    assert gap("tagged.png") == 0
    start = srgb.index(b"para")  # its curve becomes a plain power of 1
    linear = srgb[: start + 8] + struct.pack(">HHi", 0, 0, 1 << 16) + srgb[start + 16 :]
    Image.new("RGB", (8, 8), (55, 55, 55)).save("linear.png", icc_profile=linear)
    assert gap("linear.png", 128) <= 1  # sRGB's 128 is 21.6% of white


def test_any_extension_and_any_name_give_the_same_result(sys_run):
    (folder := Path("a b [1] ${x} 顔 %d/in")).mkdir(parents=True)
    names = ["UPPER.PNG", "wrong.jpg", "wrong 2.HEIC", "${...} [a].webp", "Ωμέγα.jfif"]
    for name in names:
        CLEAN.save(folder / name, "png")
    for stray in (".hidden.png", "._UPPER.PNG", "notes.txt", "Thumbs.db"):
        (folder / stray).write_text("no picture")
    (folder / "folder.jpg").mkdir()
    words = ["--style", folder / names[3], "--with", "toys:Blend", "-o"]
    assert sys_run("stylize", folder, *words, out := folder.with_name("out")).status == 0
    wanted = stylize(CLEAN, style=CLEAN, model="toys:Blend")
    assert [np.array_equal(pixels(x), wanted) for x in out.iterdir()] == [True] * len(names)
    CLEAN.save("still.gif", "png")
    for name in ("one.png", "one.gif"):
        assert sys_run("stylize", "still.gif", *words, name).status == 0
    assert np.array_equal(pixels("one.png"), wanted)
    film(clip := folder / "clip %d.mp4", [CLEAN] * 2)
    assert sys_run("stylize", clip, *words, out / "clip %03d.mp4").status == 0


def test_an_experiment_on_odd_files_gives_the_figures_of_their_twins(experiment, rows, noise_faces):
    shutil.copytree(noise_faces, odd := Path("odd ${faces} [é]"))
    for index, path in enumerate(sorted(odd.glob("*/*.png"))):
        (exif := Image.Exif())[ExifTags.Base.Orientation] = 3
        turned = Image.open(path).rotate(180).convert(["RGBA", "CMYK"][index % 2])
        turned.save(path.with_suffix([".PNG", ".tif"][index % 2]), exif=exif)
        path.unlink()
    (odd / "dark/README.txt").write_text("stray")
    data = {"size": 64, "references": 10}  # all pairs, since which are drawn follows the bytes
    clean, twin = (
        rows(experiment(data=data | {"root": root}))["toys:Blend"]["metrics"]["toys:Change"]
        for root in ("faces", str(odd))
    )
    assert twin["value"] == pytest.approx(clean["value"], rel=1e-9)


def cut_out(hidden):
    """The head and shoulders, with a soft edge."""
    y, x = np.ogrid[:256, :256]
    alpha = np.clip(12 * (95 - np.hypot(x - 128, 0.8 * (y - 150))), 0, 255).astype(np.uint8)
    colours = np.where(alpha[..., None] > 0, np.array(Image.open(FACE)), hidden)
    return Image.fromarray(np.dstack([colours, alpha]).astype(np.uint8))


@pytest.mark.parametrize(
    "words",
    [["stylize", "--domain=sketch"], ["retarget", "--expression=wink"], ["faces"]],
    ids=lambda words: words[0],
)
def test_alpha_survives_into_png_and_hidden_colours_change_nothing(sys_run, words):
    noise = np.random.default_rng(0).integers(0, 256, (256, 256, 3))
    for name, hidden in (("black", 0), ("noise", noise)):
        cut_out(hidden).save(f"{name}.png")
        assert sys_run(words[0], f"{name}.png", *words[1:], "-o", f"out-{name}.png").status == 0
    assert np.array_equal(made := pixels("out-black.png"), pixels("out-noise.png"))
    assert np.abs(made[..., 3] - pixels("black.png")[..., 3]).mean() < 0.1
    sys_run(words[0], "noise.png", *words[1:], "-o", "flat.jpg")
    assert words[0] == "stylize" or pixels("flat.jpg")[:8, :8].min() > 250


def test_half_transparent_colours_are_kept_and_a_moving_head_takes_its_alpha_along():
    source = cut_out(255)
    assert np.array_equal(stylize(source, domain="sketch", strength=0), source)
    assert np.array_equal(retarget(source, expression="smile", strength=0), source)
    driver = Image.open(FACE).rotate(-15, fillcolor="grey")
    moved = retarget(source, driver=driver).pil()
    assert np.abs(pixels(moved)[..., 3] - pixels(source)[..., 3]).max() > 100
    # On any backdrop, it is what moving the picture on that backdrop shows: no white halo.
    light = pixels(moved)[..., :3].min(2) * (pixels(moved)[..., 3] > 128) > 250
    assert (
        light.sum()
        <= 1.2 * (pixels(source)[..., :3].min(2) * (pixels(source)[..., 3] > 128) > 250).sum()
    )
    assert stylize(source, domain="sketch", crop=True).pil().getpixel((2, 2))[3] == 0


MODELS = [x for x in plugins() if x.task and "training" not in x.status]


@pytest.mark.parametrize("plugin", MODELS, ids=lambda plugin: plugin.name)
def test_501_by_333_comes_back_so(plugin):
    """Those that need training first meet odd sizes in the contract suite."""
    source = ImageOps.pad(Image.open(FACE), (501, 333))
    options = {"base": "pocket", "steps": 2} if plugin.presets else {}
    if plugin.task == "stylize":
        assert stylize(source, style=STYLE, model=plugin.name, **options).size == (501, 333)
    else:
        assert retarget(source, driver=STYLE, model=plugin.name, **options).size == (501, 333)


def test_what_cannot_be_read_or_written_is_named(sys_run, experiment):
    Path("cut.jpg").write_bytes(FACE.read_bytes()[:3000])
    Path("program.png").write_text(
        "%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n%%EndComments\n"
    )
    for name in ("cut.jpg", "program.png"):
        sys_run("faces", name).refused(name)
    with pytest.raises(UserError, match="truncated"):
        as_picture(Image.open("cut.jpg"))
    with pytest.raises(UserError, match="Write a PNG"):
        as_picture(np.zeros((2, 17000, 3), np.uint8)).save("long.webp")
    Path("faces/dark/gone.png").symlink_to("nowhere.png")
    sys_run(experiment()).refused("gone.png", "link")
