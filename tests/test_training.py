import shutil
from pathlib import Path

import pytest
import torch
import toys
from safetensors.torch import load_file

from sys_core import checkpoint
from sys_core.experiment.plan import plan

TINY_STYLEVERSE = {"type": "styleverse", "widths": [8, 8, 8, 8], "style_width": 8, "crop": 32}
TINY_STYLEVERSE |= {"distinctive": None, "diversity": {"type": "vgg", "size": 32}, "psu": None}


def weights(folder="out"):
    (path,) = Path(folder).glob("models/*/model.safetensors")
    return path


@pytest.mark.parametrize(
    "model",
    ["toys:Tint", {"type": "toys:MuonTint"}, TINY_STYLEVERSE],
    ids=["toy", "muon", "styleverse"],
)
def test_four_steps_equal_two_and_two_more(sys_run, experiment, model):
    file = experiment(model=model, train={"init": "scratch", "batch": 2, "warmup": 0})
    assert sys_run("train", file, "train.steps=4", "--out", "straight").status == 0
    straight = load_file(next(Path("store").glob("*/resume-4.safetensors")))
    straight = {name: tensor.clone() for name, tensor in straight.items()}
    shutil.rmtree("store")
    sys_run("train", file, "train.steps=2", "--out", "half")
    assert "2/4" in sys_run("train", file, "train.steps=4", "--out", "resumed").err.split("\r")[1]
    resumed = load_file(next(Path("store").glob("*/resume-4.safetensors")))
    torch.testing.assert_close(resumed, straight, rtol=0, atol=0)
    assert weights("resumed").read_bytes() == weights("straight").read_bytes()
    assert weights("half").read_bytes() != weights("straight").read_bytes()


def test_training_lowers_the_loss_and_leaves_sample_grids(experiment, rows):
    file = experiment(model="toys:Tint", train={"learning_rate": 0.03})
    untrained, trained = (
        rows(file, f"train.steps={steps}")["toys:Tint"]["metrics"]["toys:Change"]["value"]
        for steps in (1, 150)
    )
    # The toy learns to add 0.05 to every pixel, of which white ones can take none.
    assert trained == pytest.approx(0.05, abs=0.015)
    assert abs(untrained - 0.05) > 0.03
    assert list(Path("store").glob("*/samples/000150.jpg"))


def test_only_options_that_matter_to_training_retrain(experiment, rows):
    file = experiment(model="toys:Tint", train={"steps": 3})
    rows(file)
    for override, steps in [("model.gain=0.5", 0), ("model.penalty=2", 3), ("model.hidden=5", 3)]:
        toys.calls.clear()
        rows(file, override)
        assert toys.calls["steps"] == steps, override


def test_clearing_the_cache_loses_no_model(experiment, rows):
    file = experiment(model="toys:Tint", train={"steps": 3})
    rows(file)
    shutil.rmtree("cache")
    toys.calls.clear()
    rows(file)
    assert toys.calls["measured"]
    assert not toys.calls["steps"]


def test_no_row_trains_on_what_any_row_measures(sys_run, experiment):
    file = experiment(variants={"plain": {}, "taught": {"model": "toys:Tint"}})
    plain, taught = plan(file, [])
    assert plain.protocol == taught.protocol
    assert (len(taught.protocol.faces.paths), len(taught.training.paths)) == (4, 16)
    assert set(taught.training.paths).isdisjoint(taught.protocol.faces.paths)
    shutil.copytree("faces", "copy")
    sys_run(file, "train.data=copy").refused("also measured")


def test_a_time_budget_ends_training_and_the_table_gives_the_true_steps(experiment, rows):
    toys.calls.clear()
    (row,) = rows(experiment(model="toys:Tint", train={"steps": 10**9, "minutes": 0.002})).values()
    assert row["training"]["steps"] == toys.calls["steps"] > 0


def test_mixed_precision_trains_close_to_full(experiment, rows):
    file = experiment(model="toys:Tint", train={"steps": 5})
    full, mixed = (rows(file, f"precision={p}")["toys:Tint"] for p in ("fp32", "bf16"))
    full, mixed = (row["metrics"]["toys:Change"]["value"] for row in (full, mixed))
    assert mixed != full
    assert mixed == pytest.approx(full, abs=0.01)


@pytest.mark.parametrize(
    "model", [TINY_STYLEVERSE | {"psu": "lightcnn"}, {"type": "adain", "width": 2, "crop": 32}]
)
def test_the_built_in_losses_train_in_bf16(sys_run, experiment, model):
    file = experiment(
        model=model, train={"steps": 1, "batch": 1, "parts": {"lightcnn": {"steps": 1, "batch": 1}}}
    )
    assert sys_run("train", file, "precision=bf16", "--out", "out").status == 0
    assert all(tensor.isfinite().all() for tensor in load_file(weights()).values())


def test_a_diverged_loss_fails_its_row_and_saves_nothing(sys_run, experiment):
    file = experiment(model="toys:Tint", train={"steps": 9, "learning_rate": 1e30, "warmup": 0})
    finished = sys_run(file)
    assert finished.status == 1
    assert "diverged" in finished.out
    assert not list(Path("store").glob("*/*.safetensors"))


def test_parts_train_first_and_travel_with_the_model(sys_run, experiment):
    model = {"type": "toys:Tint", "encoder": "toys:Learned", "judge": "toys:Learned"}
    train = {"steps": 2, "parts": {"toys:Learned": {"steps": 5}}}
    finished = sys_run("train", experiment(model=model, train=train), "--out", "out")
    assert finished.err.count("its state and sample grids") == 2
    shutil.move(weights().parent, "moved")
    shutil.rmtree("store")
    assert sorted(path.stem for path in Path("moved").iterdir()) == ["encoder", "model"]
    assert checkpoint.read(Path("moved/encoder.safetensors")).history[-1].schedule.steps == 5

    command = ["stylize", "faces/dark/0.png", "--domain", "light", "--with", "moved", "-o", "o.png"]
    assert sys_run(*command, "gain=0.5").status == 0
    sys_run(*command, "encoder=toys:Colour").refused("encoder.type is toys:Colour")
    sys_run(*command, "hidden=9").refused("hidden is 9, not 4")


def test_a_second_stage_starts_from_the_first(sys_run, experiment, rows):
    file = experiment(model="toys:Tint", train={"steps": 3})
    sys_run("train", file, "--out", "first")
    (row,) = rows(file, f"train.init={weights('first')}", "train.learning_rate=1e-9").values()
    assert row["training"] == {"steps": 3, "from": "toys_Tint", "reused": 1.0} | {
        "seeds": [0],
        "checks": [],
    }
    torch.testing.assert_close(load_file(weights()), load_file(weights("first")))
    assert len(checkpoint.read(weights()).history) == 2
