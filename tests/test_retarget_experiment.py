import json
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from films import film, pixels, tilted
from PIL import Image

from sys_core.experiment.plan import plan
from sys_core.media import from_pillow, read_batch

PHOTOS = sorted(ROOT.glob("samples/test/photo/*.jpg"))


@pytest.fixture
def subjects():
    """Five subjects with two clips of four frames; a subject is a shade of grey."""
    rng = np.random.default_rng(0)
    for subject, clip, frame in np.ndindex(5, 2, 4):
        (folder := Path(f"people/p{subject}")).mkdir(parents=True, exist_ok=True)
        noise = rng.integers(40 * subject, 40 * subject + 9, (64, 64, 3), dtype=np.uint8)
        Image.fromarray(noise).save(folder / f"take{clip}-{frame:06}.png")
    Path("trial.yaml").write_text(
        "task: retarget\ndata: {root: people, size: 64, frames: 2}\n"
        "model: toys:Swap\nmetrics: [psnr, toys:Change]\n"
    )
    return Path("trial.yaml")


def test_prepare_aligns_pictures_and_voxceleb_clips_and_does_nothing_twice(sys_run):
    for folder in ("raw/test/mp4/id10001/abc", "raw/photo"):
        Path(folder).mkdir(parents=True)
    whole = Image.open(ROOT / "samples/whole/collins.jpg")
    film("raw/test/mp4/id10001/abc/00001.mp4", [tilted(whole, x) for x in range(7)])
    tilted(whole, -20).save("raw/photo/turned.jpg")
    Image.new("RGB", (80, 80)).save("raw/photo/empty.png")
    assert "empty.png" in sys_run("prepare", "raw", "-o", "set").err
    made = sorted(Path("set").glob("*/*.png"))
    assert [path.as_posix() for path in made] == [
        "set/id10001/abc-00001-000000.png",
        "set/id10001/abc-00001-000005.png",
        "set/photo/turned.png",
    ]
    middle = np.s_[60:220, 60:200]
    for path in made:
        assert np.corrcoef(pixels(path)[middle].flat, pixels(PHOTOS[0])[middle].flat)[0, 1] > 0.93
    written = [path.stat().st_mtime_ns for path in made]
    sys_run("prepare", "raw", "-o", "set")
    assert written == [path.stat().st_mtime_ns for path in made]
    sys_run("prepare", "raw", "--every", 6, "-o", "set")
    assert [path.stem[-1] for path in sorted(Path("set/id10001").iterdir())] == ["0", "6"]
    Path("raw/photo/turned.jpg").rename("raw/test/turned.jpg")
    Path("raw/photo/a.mp4").touch()
    assert sys_run("prepare", "raw", "--every", 6, "-o", "set").status == 2
    assert list(Path("set").glob("*/turned.png")) == [Path("set/test/turned.png")]
    sys_run("prepare", "raw", "-o", "raw").refused("does not hold")


def test_self_and_cross_pairs_are_saved_and_measured_apart_above_the_floor(subjects, rows):
    table = rows(subjects)
    assert list(table) == ["toys:Swap", "still"]
    swap, still = (row["metrics"] for row in table.values())
    assert set(swap) == {"psnr", "toys:Change", "toys:Change_cross", "seconds"}
    assert swap["psnr"]["value"] == pytest.approx(80)
    # Two draws from nine levels differ by a variance of 2 (81 - 1) / 12.
    assert still["psnr"]["value"] == pytest.approx(10 * np.log10(255**2 / (40 / 3)), abs=0.1)
    assert swap["toys:Change"]["value"] < 0.02 < 0.15 < swap["toys:Change_cross"]["value"]

    pairs = json.loads(Path("out/pairs.json").read_bytes())["pairs"][
        table["still"]["data"]["digest"]
    ]
    assert len(pairs) == 5 * 2 * (2 + 2)
    for pair in pairs:
        same = 8 if pair["domain"] == "self" else 2
        assert (pair["source"][:same] == pair["reference"][:same]) == (pair["domain"] == "self")
        assert pair["source"].endswith("-000000.png") and pair["source"] != pair["reference"]
    assert "self PSNR" in Path("out/table.md").read_text()


def test_the_seed_decides_the_pairs_and_the_floor_is_not_doubled(subjects):
    first, again, other = (plan(subjects, [("seed", seed)])[0].protocol.pairs for seed in (0, 0, 1))
    assert first == again != other
    assert [row.name for row in plan(subjects, [("model", "still")])] == ["still"]


def test_training_never_meets_a_measured_subject(subjects):
    row, floor = plan(subjects, [("model", "toys:LearnedSwap"), ("data.holdout", 0.4)])
    measured = {path.parent.name for p in row.protocol.pairs for path in (p.source, p.reference)}
    assert len(measured) == 2 and len(row.training.domains) == 3
    assert measured.isdisjoint(row.training.domains) and floor.protocol == row.protocol


def test_warp_beats_the_floor_on_real_faces(rows):
    for path in PHOTOS[:2]:
        (folder := Path("people", path.stem)).mkdir(parents=True)
        for index in range(2):
            tilted(Image.open(path), 10 * index).save(folder / f"a-{index}.png")
    warp, still = (
        row["metrics"]
        for row in rows(
            ROOT / "experiments/retarget.yaml", "data.root=people", "precision=bf16"
        ).values()
    )
    assert still["pose"]["value"] == pytest.approx(10, abs=1.5) and warp["pose"]["value"] < 3
    assert warp["expression_cross"]["value"] < still["expression_cross"]["value"]
    assert still["cs_id"]["value"] == pytest.approx(1) and warp["cs_id"]["value"] > 0.8


@pytest.mark.parametrize("name", ["expression", "pose", "cs_id"])
def test_an_output_without_a_face_is_not_measured(build, name):
    faces = read_batch(PHOTOS[:2], 256)
    outputs = torch.stack([faces[0], from_pillow(Image.new("RGB", (256, 256), "grey")) / 255])
    assert build("metric", name).measure(outputs, faces, faces).isnan().tolist() == [False, True]
