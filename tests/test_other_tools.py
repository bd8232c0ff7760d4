"""Pictures that sys-run did not make: `--export`, `precomputed` and `score`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image


def other_tool(exported, folder, amount=0.5):
    """toys:Blend, from the manifest alone."""
    Path(folder).mkdir(exist_ok=True)
    for pair in json.loads(Path(exported, "manifest.json").read_bytes())["pairs"]:
        source, style = (
            np.array(Image.open(Path(exported, pair[x]))) for x in ("source", "reference")
        )
        made = (1 - amount) * source + amount * style.mean((0, 1))
        Image.fromarray(made.round().astype(np.uint8)).save(Path(folder, pair["output"]))


def change(row):
    return row["metrics"]["toys:Change"]


def scored(sys_run, *arguments):
    finished = sys_run("score", *arguments)
    assert finished.status == 0, finished.err
    return json.loads(Path("runs/score/results.json").read_bytes())["rows"]


@pytest.fixture
def file(experiment, sys_run):
    file = experiment(variants={"ours": {}, "theirs": {"precomputed": "theirs"}})
    sys_run(file).refused("theirs", "does not exist")
    assert sys_run(file, "--export", "pairs").status == 0
    other_tool("pairs", "theirs")
    return file


def test_the_same_method_outside_gets_the_same_figures(file, rows):
    ours, theirs = rows(file).values()
    assert change(theirs)["value"] == pytest.approx(change(ours)["value"], abs=1e-5)
    assert change(theirs)["measured"] == 40
    assert "seconds" not in theirs["metrics"]
    assert "| theirs | precomputed |" in Path("out/table.md").read_text("utf-8")
    other_tool("pairs", "theirs", 0.25)
    assert change(rows(file)["theirs"])["value"] == pytest.approx(change(ours)["value"] / 2, 0.01)


def test_missing_outputs_are_counted_and_wrong_ones_refused(file, rows, sys_run):
    pairs = json.loads(Path("pairs/manifest.json").read_bytes())["pairs"]
    first, second, *_ = (Path("theirs", pair["output"]) for pair in pairs if pair["measured"])
    first.unlink()
    Image.open(second).resize((128, 128)).save(second.with_suffix(".jpg"))
    assert "have the same name" in sys_run(file).out
    second.unlink()
    assert change(rows(file)["theirs"])["unmeasured"] == 1
    Image.new("RGB", (192, 64)).save(first)
    assert "192 by 64 px" in sys_run(file).out
    shutil.rmtree("theirs")
    shutil.copytree("faces/dark", "theirs")
    finished = sys_run(file)
    assert finished.status == 1
    assert "--export" in finished.out


def test_score_gives_the_published_psnr_ssim_and_niqe(sys_run, shared):
    expected = json.loads((shared / "calibration/expected.json").read_bytes())["tid2013"]
    for side in ("dist", "ref"):
        for name in expected["images"]:  # a domain each, to get each picture's own figures
            Path(side, name).mkdir(parents=True)
            shutil.copy(shared / f"calibration/tid2013/{side}/{name}.png", Path(side, name))
    (row,) = scored(sys_run, "dist", "--sources", "ref", "metrics=[psnr,ssim,niqe]")
    for metric, key in (("psnr", "psnr_rgb"), ("ssim", "ssim_grey"), ("niqe", "niqe_of_dist")):
        ours = [row["metrics"][metric]["domains"][name]["value"] for name in expected["images"]]
        gaps = np.abs(np.array(ours) - expected["published"][key])
        assert (gaps <= expected["absolute_tolerance"][key]).all(), (metric, ours)


def test_a_metric_that_takes_no_real_pictures_does_not_ask_for_them(sys_run, noise_faces):
    notes = sys_run("score", noise_faces / "dark", "metrics=[niqe]").out  # too small for NIQE
    assert "NIQE has no value" in notes
    assert "NIQE could not measure" in notes
    assert "real pictures" not in notes


def test_score_pairs_by_name_and_compares_folders(sys_run, noise_faces):
    for name, step in (("near", 10), ("far", 20)):
        Path(name).mkdir()
        for path in (noise_faces / "dark").iterdir():
            Image.open(path).point(lambda x, step=step: x + step).save(f"{name}/{path.stem}.bmp")
    Path("far/3.bmp").unlink()
    kid = "{type: kid, encoder: 'toys:Colour'}"
    inputs = "--sources", "faces/dark", "--real", "faces/dark"
    near, far = (
        x["metrics"] for x in scored(sys_run, "near", "far", *inputs, f"metrics=[psnr,{kid}]")
    )
    assert near["psnr"]["value"] == pytest.approx(20 * np.log10(255 / 10), abs=1e-3)
    assert far["psnr"]["difference"]["value"] == pytest.approx(-20 * np.log10(2), abs=1e-3)
    assert (far["psnr"]["measured"], far["psnr"]["unmeasured"]) == (9, 1)
    assert far["kid"]["value"] > near["kid"]["value"]
    assert near["kid"]["floor"]["sizes"] == [[5, 5]]
    assert list(scored(sys_run, "near")[0]["metrics"]) == ["niqe"]

    sys_run("score", "near", "metrics=[psnr]").refused("psnr needs --sources")
    sys_run("score", "near", "metrics=[id_style]").refused("needs --references")
    sys_run("score", "near", "--sources", "far").refused("far has no picture called 3")
    sys_run("score", "near", "--real", "faces").refused("faces has no pictures of its own")
    sys_run("score", "nowhere").refused("nowhere")
    Image.new("RGB", (80, 70)).save("near/0.bmp")
    sys_run("score", "near", *inputs).refused("0.bmp", "differ in size", "--size")
    assert scored(sys_run, "near", *inputs, "--size", 32, "metrics=[psnr]")[0]["status"] == "ok"
