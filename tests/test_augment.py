import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from films import tilted
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from toys import calls

from sys_core import FaceSet
from sys_core.clips import clips_of, spread, unstyled
from sys_core.media import read
from sys_core.provenance import is_synthetic
from sys_core.training.sampling import FramePairs

BLEND = "--styles", "styles", "--with", "toys:Blend", "amount=0.3"


@pytest.fixture(autouse=True)
def videos(isolated):
    """Three subjects with a clip of four frames, and two flat styles."""
    for photo in ROOT.glob("samples/test/photo/*.jpg"):
        (folder := Path("set", photo.stem)).mkdir(parents=True)
        for frame in range(4):
            picture = tilted(Image.open(photo), 2 * frame).resize((128, 128))
            picture.save(folder / f"take-{frame}.png")
    Path("styles").mkdir()
    for colour in ("red", "blue"):
        Image.new("RGB", (50, 60), colour).save(f"styles/{colour}.png")
    calls.clear()


def made(folder="out"):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*.png")}


def test_each_frame_gets_each_style_and_keeps_its_twin(sys_run):
    Image.new("RGB", (128, 128), "grey").save("set/collins/take-2.png")
    finished = sys_run("augment", "set", *BLEND, "--frames", 2, "-o", "out")
    assert "12 pictures to make from 6 frames" in finished.err
    assert finished.out == "blue: kept 5 of 6 frames (83%)\nred: kept 5 of 6 frames (83%)\n"
    faces = FaceSet.scan(Path("out"))
    assert [path.name for path in faces.domains["collins"]] == ["blue@take-0.png", "red@take-0.png"]
    assert [len(clip) for clip in clips_of(faces.domains["hopper"])] == [2, 2]
    styled, frame = Path("out/hopper/red@take-2.png"), read(Path("set/hopper/take-2.png"))
    wanted = 0.7 * frame + 0.3 * torch.tensor([1, 0, 0])[:, None, None]
    assert (read(styled) - wanted).abs().max() < 0.51 / 255
    assert torch.equal(read(unstyled(styled)), frame)
    assert (is_synthetic(styled), is_synthetic(unstyled(styled))) == (True, False)


def test_shards_add_up_and_a_rerun_does_only_what_changed(sys_run):
    assert "MB" in sys_run("augment", "set", *BLEND, "--dry-run", "-o", "out").err
    assert not Path("out").exists()
    sys_run("augment", "set", *BLEND, "-o", "whole")
    for shard, count in (("2/2", 12), ("1/2", 36)):
        sys_run("augment", "set", *BLEND, "--shard", shard, "-o", "out")
        assert len(made()) == count
    assert made() == made("whole")
    calls.clear()
    assert "kept 12 of 12" in sys_run("augment", "set", *BLEND, "-o", "out").out
    assert not calls
    Path("out/hopper/red@take-1.png").unlink()
    assert "1 pictures" in sys_run("augment", "set", *BLEND, "-o", "out").err
    assert made() == made("whole")
    Image.new("RGB", (9, 9), "green").save("styles/red.png")
    assert "12 pictures" in sys_run("augment", "set", *BLEND, "-o", "out").err
    assert "kept 0 of 12" in sys_run("augment", "set", *BLEND, "amount=1", "-o", "out").out
    assert not list(Path("out").rglob("*@*"))


def test_bad_input_is_refused_and_nothing_is_lost(sys_run, monkeypatch):
    sys_run("augment", "set", *BLEND, "-o", "set/more").refused("apart from")
    sys_run("augment", "set", *BLEND, "--shard", "0/2", "-o", "out").refused("shard 0")
    sys_run("augment", "set", "--styles", "set", "-o", "out").refused("no style pictures")
    sys_run("augment", "set", *BLEND[:3], "warp", "-o", "out").refused("warp", "retarget")
    Path("out/hopper").mkdir(parents=True)
    shutil.copy("styles/red.png", "out/hopper/red@take-3.png")
    sys_run("augment", "set", *BLEND, "-o", "out").refused("red@take-3.png", "--force")
    full = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: full)
    sys_run("augment", "set", *BLEND, "-o", "other").refused("MB free")
    assert len(made()) == 1


def test_training_pairs_share_their_clip_and_their_style(sys_run):
    sys_run("augment", "set", *BLEND, "--per-clip", 1, "-o", "out")
    faces, rng = FaceSet.scan(Path("out")), torch.Generator().manual_seed(0)
    assert len(faces.paths) == 12
    pairs = [FramePairs(faces, 2, 0.5).draw(rng) for _ in range(50)]
    assert all(a != b and str(a)[:-5] == str(b)[:-5] and a.stem[-1] in "02" for a, b in pairs)
    assert 15 < sum(source.parent.name == "unstyled" for source, _ in pairs) < 35


@given(st.integers(1, 60), st.integers(1, 80))
def test_a_cap_takes_distinct_frames_evenly(length, most):
    taken = spread(range(length), most)
    gaps = np.diff([*taken, length])
    assert (taken[0], len(taken)) == (0, min(length, most))
    assert 1 <= gaps.min() >= gaps.max() - 1


def test_as_a_stage_the_augmenter_is_ablated_on_one_test_set(rows):
    Path("trial.yaml").write_text(
        """
        task: retarget
        data: {root: set, size: 128, holdout: 0.5, augment: {model: toys:Blend, styles: styles}}
        model: toys:LearnedSwap
        train: {steps: 1, augment: {model: toys:Blend, styles: styles, frames: 2}}
        metrics: [{type: artfid, encoder: toys:Colour, content: toys:Change, minimum: 2}]
        variants:
          weak: {train.augment.model.amount: 0.1}
          strong: {train.augment.model.amount: 0.4}
          true_frame: {model: toys:Swap}
        """
    )
    table = rows("trial.yaml")
    assert len({row["data"]["digest"] for row in table.values()}) == 1
    assert table["weak"]["yields"]["train"] == {"blue": [2, 2], "red": [2, 2]}
    models = [Path(f"out/models/{name}/model.safetensors") for name in ("weak", "strong")]
    assert models[0].read_bytes() != models[1].read_bytes()
    (pairs,) = json.loads(Path("out/pairs.json").read_bytes())["pairs"].values()
    styles = [[Path(p[key]).name.split("@")[0] for key in ("source", "reference")] for p in pairs]
    assert len(pairs) == 24 and all(first == second for first, second in styles)

    # The true styled frame has no FID, so ArtFID is one more than its distance from the unstyled.
    frames = [Path(pair["reference"]) for pair in pairs if pair["domain"] == "self"]
    distances = [
        (read(Path("set", x.parent, name)) - read(Path("styles", f"{style}.png"), 128)).abs().mean()
        for x in frames
        for style, name in [x.name.split("@")]
    ]
    wanted = 1 + float(torch.stack(distances).mean()) / 2
    assert table["true_frame"]["metrics"]["artfid"]["value"] == pytest.approx(wanted, abs=2e-3)
    calls.clear()
    assert rows("trial.yaml") == table
    assert not calls


def test_a_table_says_when_identity_is_scored_by_the_models_own_network(rows):
    Path("trial.yaml").write_text(
        """
        task: retarget
        data: {root: set, size: 128, frames: 1, holdout: 0.5}
        model: {type: toys:LearnedSwap, encoder: toys:Patches}
        train: {steps: 1}
        metrics: [{type: cs_id, encoder: toys:Patches}]
        variants: {same: {}, other: {model.encoder: toys:Colour}}
        """
    )
    rows("trial.yaml")
    notes = Path("out/table.md").read_text()
    assert "not independent for same: Patches" in notes
    assert notes.count("not independent") == 1
