"""Bad input stops before any model is built, with one line and the remedy."""

from pathlib import Path

import pytest
import toys


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("modle=adain", ["trial.yaml", "modle", "Did you mean model?"]),
        ("data.rot=x", ["data.rot", "Did you mean root?"]),
        ("train.step=2", ["train.step", "Did you mean steps?"]),
        ("train.parts.lightcnn.step=2", ["Did you mean steps?"]),
        ("train.steps=many", ["train.steps", "integer"]),
        ("model=stylevers", ["Did you mean styleverse?"]),
        ("model.amont=1", ["model.amont", "Did you mean amount?"]),
        ("model.amount=much", ["model.amount", "number"]),
        ("model={type: styleverse, distinctive: dino}", ["distinctive", "Did you mean dinov2?"]),
        ("model={type: styleverse, content_size: 48}", ["content_size", "16, 32 or 64"]),
        ("model={type: styleverse, distinctive: null, diversity: null}", ["needs an encoder"]),
        ("model={type: styleverse, psu: 'toys:Colour'}", ["model.psu", "gradients"]),
        ("model={type: styleverse, psu_text: vgg}", ["model.psu_text", "text"]),
        ("model={type: styleverse, psu: arcface, crop: 64}", ["whole faces", "crop: null"]),
        ("model={type: adain, weights: lost}", ["lost", "sys-run train"]),
        ("model=toys:Change", ["must be a subclass of Generator or StyleTransfer"]),
        ("model=nowhere:Thing", ["cannot be imported"]),
        ("metrics=[kidd]", ["metrics.0", "Did you mean kid?"]),
        (
            "metrics=[{type: id_content, encoder: {type: arcface, model: lost.onnx}}]",
            ["lost.onnx", "SYS_RUN_WEIGHTS"],
        ),
        ("metrics=[{type: id_style, encoder: lightcnn}]", ["AlfredXiangWu", "SYS_RUN_WEIGHTS"]),
        ("data.root=absent", ["absent", "does not exist"]),
        ("data.root=faces/dark", ["one folder of pictures for each domain"]),
        ("data.sources=[drak]", ["Did you mean dark?"]),
        ("vars.x=1", ["vars.x is unknown"]),
        ("sweep.seed=3", ["must be a list"]),
        ("model", ["key=value"]),
        ("--dryrun", ["--help"]),
    ],
)
def test_bad_overrides(sys_run, experiment, override, words):
    toys.calls.clear()
    sys_run(experiment(), override).refused(*words)
    assert not toys.calls
    assert not Path("runs").exists()


def test_a_mistake_in_the_last_row_stops_the_first(sys_run, experiment):
    toys.calls.clear()
    sys_run(experiment(variants={"good": {}, "bad": {"model.amont": 1}})).refused("row bad")
    assert not toys.calls


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("seed: 1\nseed: 2\n", "duplicate key"),
        ("data:\n\troot: x\n", "line 2"),
        ("- a\n", "keys and values"),
        ("format: 2\n", "format 1"),
        ("seed: ${nothing}\n", "nothing"),
    ],
)
def test_bad_files(sys_run, text, word):
    Path("e.yaml").write_text(text)
    sys_run("e.yaml").refused("e.yaml", word)


def test_a_misspelt_command(sys_run):
    sys_run("stylise").refused("Did you mean stylize?")


def test_an_unreadable_picture_is_named(sys_run, experiment, noise_faces):
    (noise_faces / "dark/cut.png").write_bytes(b"\x89PNG")
    sys_run(experiment()).refused("cut.png")


def test_weights_that_cannot_be_downloaded(sys_run, experiment, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    file = experiment(metrics=[{"type": "id_style", "encoder": {"repository": "absent/model"}}])
    assert "download absent/model/model.safetensors" in sys_run(file, "--dry-run").out
    sys_run(file).refused("huggingface.co/absent/model", "SYS_RUN_WEIGHTS")


def test_results_do_not_replace_other_peoples_files(sys_run, experiment):
    Path("table.md").write_text("mine")
    sys_run(experiment(), "--out", ".").refused("table.md", "--force")
    assert Path("table.md").read_text() == "mine"
