"""After a kill, a full disk or damage, the next run gives the unbroken result; nothing is lost."""

import hashlib
import json
import os
import random
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import toys
from accelerate import Accelerator
from accelerate.state import AcceleratorState
from conftest import ROOT
from films import film
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.torch import load_file, save, save_file

from sys_core import UserError, Weights, build
from sys_core.experiment.plan import check
from sys_core.hashing import digest
from sys_core.options import Role

FACE = ROOT / "samples/test/photo/hopper.jpg"
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="the trials are forks")


def trials(*words):
    done = subprocess.run(
        [sys.executable, ROOT / "tests/killing.py", *map(str, words)],
        env=os.environ | {"OMP_NUM_THREADS": "1"}, capture_output=True, text=True,
    )  # fmt: skip
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture
def learning(experiment):
    return experiment(model="toys:Tint", train={"steps": 30})


def figures(table):
    return {name: row["metrics"]["toys:Change"] for name, row in table.items()}


@needs_fork
def test_a_run_that_is_killed_at_50_random_moments_ends_as_an_unbroken_one(learning):
    assert trials("kill", 50, learning, "--out", "{}/out").keys() >= {"training", "generating"}


@needs_fork
def test_a_run_that_finds_no_room_says_so_and_goes_on_later(learning):
    assert len(trials("fill", 8, learning, "--out", "{}/out")) > 1


@needs_fork
def test_a_video_that_finds_no_room_leaves_no_part_of_itself():
    film("in.mp4", [Image.open(FACE).rotate(degrees) for degrees in range(12)])
    words = ["in.mp4", "--style", FACE, "--with", "toys:Blend", "-o", "{}/out/a.mp4"]
    assert trials("fill", 3, "stylize", *words)


@pytest.mark.parametrize("harm", ["empty", "cut", "flip"])
def test_any_damage_to_the_cache_or_the_store_is_mended(learning, rows, harm):
    wanted, rng = figures(rows(learning)), random.Random(0)
    model = Path("out/models/toys_Tint/model.safetensors").read_bytes()
    kinds = ["cache/rows/*", "cache/metrics/*", "cache/pictures/*/*.png", "cache/**/*.json"]
    kinds += ["store/*/model-*.safetensors", "store/*/*.safetensors", "store/*/*.sha256"]
    for patterns in ([kinds[2]], *(kinds[: index + 1] for index in range(len(kinds)))):
        for path in {path for pattern in patterns for path in Path().glob(pattern)}:
            data = bytearray(path.read_bytes())
            if harm == "flip":  # in a figure or in a tensor, where the format cannot tell
                digits = [
                    i for i, x in enumerate(data) if chr(x).isdigit() and path.suffix == ".json"
                ]
                data[rng.choice(digits or range(len(data) - 60, len(data) - 20))] ^= 1
            path.write_bytes(data[: {"empty": 0, "cut": len(data) // 2}.get(harm)])
        assert figures(rows(learning)) == wanted, patterns
        assert Path("out/models/toys_Tint/model.safetensors").read_bytes() == model


def test_two_runs_share_a_cache_and_train_once(learning, rows):
    command = [sys.executable, "-m", "sys_core", learning, "train.steps=300", "--out"]
    runs = [subprocess.Popen([*command, x], stderr=subprocess.PIPE, text=True) for x in "ab"]
    logs = "".join(run.communicate()[1] for run in runs)
    assert [run.returncode for run in runs] == [0, 0] and logs.count("its state and sample") == 1
    shutil.rmtree("cache"), shutil.rmtree("store")
    wanted = figures(rows(learning, "train.steps=300"))
    for name in "ab":
        table = json.loads(Path(name, "results.json").read_bytes())["rows"]
        assert figures({row["variant"]: row for row in table}) == wanted


def test_a_cut_or_corrupt_download_is_fetched_again_or_named(monkeypatch):
    whole = save({"a": torch.arange(64.0)})
    root, sent = Path("hub/models--lab--net").absolute(), []
    (link := root / f"snapshots/{'c' * 40}/model.safetensors").parent.mkdir(parents=True)
    (blob := root / "blobs" / hashlib.sha256(whole).hexdigest()).parent.mkdir()
    (root / "refs").mkdir()
    (root / "refs/main").write_text("c" * 40)
    link.symlink_to(blob)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(root.parent))

    def download(repository, file, force_download):
        if force_download or not blob.exists():
            blob.write_bytes(sent.pop())
        return link

    monkeypatch.setattr("huggingface_hub.hf_hub_download", download)
    weights = Weights("model.safetensors", "lab/net")
    for damaged in (whole[:-9], whole[:-1] + b"?"):
        blob.unlink(missing_ok=True)
        sent.append(damaged)
        with pytest.raises(UserError, match="came damaged"):
            weights.path()
        with pytest.raises(UserError, match="damaged and the download failed"):
            weights.path()
        sent.append(whole)
        assert weights.path().read_bytes() == whole
    Path("mine.safetensors").write_bytes(whole[:-9])
    with pytest.raises(UserError, match="cut short"):
        Weights("mine.safetensors").path()


def test_an_edit_that_keeps_size_and_time_gets_no_stale_result(sys_run, experiment, rows):
    sys_run("train", experiment(model="toys:Tint", train={"steps": 1}), "--out", "first")
    file = experiment(
        model={"weights": "first/models/toys_Tint"}, data={"root": "faces", "size": 64}
    )
    before, path = figures(rows(file)), Path("first/models/toys_Tint/model.safetensors")
    times, data = path.stat(), path.read_bytes()
    path.write_bytes(data.replace(save({"": load_file(path)["layers.2.bias"]})[-12:], bytes(12)))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert figures(rows(file)) != before


def test_an_edit_to_what_a_local_plugin_imports_late_gets_no_stale_result(experiment, rows):
    Path("helpers").mkdir()
    Path("late.py").write_text(
        "from sys_core import StyleTransfer\nclass Late(StyleTransfer):\n"
        " def transfer(self, x, style):\n  from helpers.shift import SHIFT\n  return x - SHIFT"
    )
    file = experiment(model="late:Late", data={"root": "faces", "size": 64, "sources": ["light"]})
    for shift in (0.1, 0.3):
        Path("helpers/shift.py").write_text(f"SHIFT = {shift}")
        assert figures(rows(file))["late:Late"]["value"] == pytest.approx(shift, abs=0.003)


def test_a_loss_that_diverges_later_leaves_the_last_good_model_and_state(sys_run, experiment):
    file = experiment(model="toys:Doomed", train={"steps": 3})
    sys_run("train", file, "--out", "out")
    files = [*Path("out").rglob("*.safetensors"), *Path("store").rglob("*.safetensors")]
    before = [path.read_bytes() for path in files]
    finished = sys_run("train", file, "train.steps=9", "--out", "out")
    assert finished.status == 1 and "diverged at step 5" in finished.err
    assert len(files) == 3 and [path.read_bytes() for path in files] == before


def test_a_model_does_not_replace_the_one_that_it_starts_from(sys_run, learning):
    sys_run("train", learning, "--out", "out")
    again = ["train", learning, "train.init=out/models/toys_Tint", "--out", "out"]
    sys_run(*again).refused("is an input", "--force")
    assert sys_run(*again, "--force").status == 0
    sys_run(learning, "--out", "faces").refused("holds data")


def test_a_folder_that_we_wrote_to_may_still_hold_other_peoples_files(sys_run, learning):
    sys_run("train", learning, "--out", "out")
    Path("out/table.md").write_text("mine")
    sys_run(learning, "--out", "out").refused("table.md", "--force")
    Path("out/.sys-run").write_text("sys-run may replace its results in this folder.\n")  # 0.2's
    assert sys_run(learning, "--out", "out").status == 0


def test_an_output_replaces_no_input_under_another_name(sys_run):
    words = ["--style", FACE, "--with", "toys:Blend", "-o"]
    sys_run("stylize", FACE, *words, "ours.png")
    Path("here").symlink_to(".")
    sys_run("stylize", "ours.png", *words, "here/ours.png").refused("would be lost")


def test_with_weights_present_nothing_reaches_for_the_network(sys_run, monkeypatch):
    names = ["styleverse", "sd_controlnet", "clip", "lpips", "kid"]
    list(map(build, names))
    shutil.rmtree("cache")
    tries = []
    for name in ("getaddrinfo", "create_connection"):
        monkeypatch.setattr(socket, name, lambda *arguments, **_: tries.append(arguments))
    monkeypatch.setattr(socket.socket, "connect", lambda *arguments: tries.append(arguments))
    list(map(build, names))
    assert sys_run("stylize", FACE, "--domain", "sketch", "-o", "a.png").status == 0
    assert sys_run("list").status == sys_run(ROOT / "ablation.yaml", "--dry-run").status == 0
    assert not tries


def test_the_cache_is_sized_and_cleared_of_our_entries_alone(sys_run, learning, rows, monkeypatch):
    monkeypatch.setenv("SYS_RUN_MODELS", "cache/models")
    wanted = figures(rows(learning))
    (mine := Path("cache/pictures/holiday.png")).write_bytes(bytes(5_000_000))
    size = sum(x.stat().st_size for x in Path("cache").glob("pictures/*/*")) / 1e6
    assert f"{size:.1f} MB    pictures" in sys_run("cache").out and size > 0.1
    assert sys_run("cache", "--clear").status == 0
    assert [x for x in Path("cache").rglob("*.*") if "models" not in x.parts] == [mine]
    toys.calls.clear()
    assert figures(rows(learning)) == wanted and not toys.calls["steps"]


def test_training_leaves_the_callers_own_accelerator_as_it_was(sys_run, learning):
    try:
        mine = Accelerator(cpu=True, mixed_precision="bf16", gradient_accumulation_steps=4)
        assert sys_run("train", learning, "precision=fp32").status == 0
        assert (mine.mixed_precision, mine.gradient_accumulation_steps) == ("bf16", 4)
    finally:
        AcceleratorState._reset_state(reset_partial_state=True)


def test_a_base_that_lacks_a_part_is_refused():
    shutil.copytree(ROOT / "plugins/pretrained/pocket", "base")
    Path("base/tokenizer/tokenizer.json").unlink()
    with pytest.raises(UserError, match=r"vocab\.json"):
        build("styleinject", base="base")
    tensors = load_file(path := Path("base/text_encoder/model.safetensors"))
    save_file({name: x.clone() for name, x in list(tensors.items())[1:]}, path)
    with pytest.raises(UserError, match="it lacks"):
        build("styleinject", base="base")


OPTIONS = st.fixed_dictionaries(
    {},
    optional={
        "hidden": st.sampled_from([4, 5]),
        "penalty": st.sampled_from([1, 1.0, 2]),
        "gain": st.sampled_from([1, 0.5]),
    },
)


@given(OPTIONS, OPTIONS)
def test_keys_are_equal_exactly_when_the_options_that_count_are(first, second):
    defaults = {"hidden": 4, "penalty": 1, "gain": 1}
    a, b = (check(["generator"], {"type": "toys:Tint", **x}, "it", Path()) for x in (first, second))
    differing = {key for key in defaults if (defaults | first)[key] != (defaults | second)[key]}
    assert (a.key() == b.key()) == (not differing)
    assert (a.key(Role.INFERENCE) == b.key(Role.INFERENCE)) == (differing <= {"gain"})


@given(st.dictionaries(st.text(), st.integers() | st.text()), st.lists(st.text(), min_size=2))
def test_a_digest_ignores_the_order_of_keys_and_nothing_else(mapping, words):
    assert digest(mapping) == digest(dict(reversed(mapping.items())))
    assert digest(*words) != digest(words[0] + words[1], *words[2:])
    assert (digest(*words) == digest(*reversed(words))) == (words == words[::-1])
