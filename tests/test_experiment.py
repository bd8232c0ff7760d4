import csv
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import toys
from PIL import Image

from sys_core.experiment.plan import plan


def change(row):
    return row["metrics"]["toys:Change"]


def pixels(path):
    return np.asarray(Image.open(path)) / 255


def in_new_process(*arguments):
    """Runs the command, and tells whether it imported torch."""
    code = "import sys, sys_core.cli as c; assert c.main() == 0; print('torch' in sys.modules)"
    command = [sys.executable, "-B", "-c", code, *map(str, arguments)]
    return subprocess.check_output(command, text=True).split()[-1] == "True"


def test_the_table_holds_what_numpy_gets(experiment, rows):
    file = experiment(sweep={"model.amount": [0.0, 1.0]})
    still, flat = rows(file).values()
    pairs = plan(file, [])[0].protocol.pairs
    expected = [np.abs(pixels(p.source) - pixels(p.reference).mean((0, 1))).mean() for p in pairs]
    assert len(pairs) == 40
    assert all(pair.source != pair.reference for pair in pairs)
    assert change(still)["value"] == 0
    assert change(flat)["value"] == pytest.approx(np.mean(expected), abs=1e-3)
    assert change(flat)["low"] < change(flat)["value"] < change(flat)["high"]
    assert flat["metrics"]["seconds"]["value"] > 0


def test_only_missing_work_is_done(experiment, rows):
    first = rows(experiment(variants={"a": {}}))
    toys.calls.clear()
    assert rows(experiment(variants={"renamed": {}}))["renamed"]["metrics"] == first["a"]["metrics"]
    assert not toys.calls
    rows(experiment(metrics=["toys:Change", {"type": "toys:Change", "blind_above": 0.9}]))
    assert toys.calls == {"measured": 40}


def test_an_edited_picture_is_measured_again(experiment, rows, noise_faces):
    (before,) = rows(experiment()).values()
    Image.new("RGB", (64, 64), "red").save(noise_faces / "dark/3.png")
    (after,) = rows(experiment()).values()
    assert change(after)["value"] != change(before)["value"]


def test_a_rerun_needs_no_torch_until_a_plugin_is_edited(experiment):
    Path("amounts.py").write_text("AMOUNT = 0.0\n")
    Path("local.py").write_text(
        "from amounts import AMOUNT\nfrom sys_core import StyleTransfer\n"
        "class Dim(StyleTransfer):\n"
        "    def transfer(self, content, style): return content * (1 - AMOUNT)\n"
    )
    file = experiment(model="local:Dim")

    def value():
        return change(json.loads(Path("runs/trial/results.json").read_bytes())["rows"][0])["value"]

    assert [in_new_process(file), in_new_process(file)] == [True, False]
    assert value() == 0
    Path("amounts.py").write_text("AMOUNT = 0.5\n")
    assert in_new_process(file)
    assert value() > 0.1


@pytest.mark.parametrize("arguments", [["--help"], ["list"], ["stylize", "--help"]])
def test_help_and_list_need_no_torch(arguments):
    code = "import atexit, sys, sys_core.cli as c; atexit.register(lambda: print(*sys.modules)); "
    output = subprocess.check_output([sys.executable, "-c", code + "c.main()", *arguments])
    assert b"sys_core.cli" in output.split()
    assert b"torch" not in output.split()


def test_noise_follows_the_sample_and_not_the_batch(experiment, rows, monkeypatch):
    file = experiment(model={"type": "toys:Blend", "noise": 0.2})
    (by_two,) = rows(file).values()
    shutil.rmtree("cache")
    monkeypatch.setattr("sys_core.device.Runtime.batch_size", lambda *_: 7)
    (by_seven,) = rows(file).values()
    (reseeded,) = rows(file, "seed=1").values()
    assert change(by_two)["value"] == pytest.approx(change(by_seven)["value"], abs=1e-8)
    assert change(by_two)["value"] != change(reseeded)["value"]


def test_a_failing_variant_is_shown_and_the_others_finish(sys_run, experiment):
    finished = sys_run(experiment(variants={"bad": {"model": "toys:Broken"}, "good": {}}))
    results = json.loads(Path("runs/trial/results.json").read_bytes())
    assert finished.status == 1
    assert [row["status"] for row in results["rows"]] == ["failed", "ok"]
    assert finished.err.index("bad: failed") < finished.err.index("good: done")
    assert "| bad | failed |" in Path("runs/trial/table.md").read_text("utf-8")
    assert "out of &lt;paint&gt;" in Path("runs/trial/report.html").read_text("utf-8")


def test_unmeasurable_samples_are_counted(experiment, rows):
    (row,) = rows(experiment(metrics=[{"type": "toys:Change", "blind_above": 0.5}])).values()
    assert (change(row)["measured"], change(row)["unmeasured"]) == (20, 20)
    assert "could not measure 20 pictures" in Path("out/table.md").read_text("utf-8")


def test_small_sets_get_no_number(experiment, rows, noise_faces):
    for path in sorted((noise_faces / "light").iterdir())[3:]:
        path.unlink()
    metrics = [{"type": name, "encoder": "toys:Colour"} for name in ("fid", "kid")]
    (row,) = rows(experiment(metrics=metrics)).values()
    fid, kid = row["metrics"]["fid"], row["metrics"]["kid"]
    assert fid["value"] is fid["low"] is kid["domains"]["light"]["value"] is None
    assert kid["value"] == kid["domains"]["dark"]["value"] > 0
    assert "KID leaves out light" in Path("out/table.md").read_text("utf-8")


def test_names_stay_text_and_inside_the_folder(experiment, rows):
    name = "=../<b>a|b_&"
    rows(experiment(variants={name: {}}))
    assert r"| =../\<b\>a\|b\_\& |" in Path("out/table.md").read_text("utf-8")
    assert r"b\textgreater{}a\textbar{}b\_\&" in Path("out/table.tex").read_text("utf-8")
    assert "<b>" not in Path("out/report.html").read_text("utf-8")
    with Path("out/results.csv").open(encoding="utf-8") as file:
        assert next(csv.DictReader(file))["variant"] == f"'{name}"
    assert len(list(Path("out/grids").iterdir())) == 3


def test_a_dry_run_tells_the_plan_and_builds_nothing(sys_run, experiment):
    toys.calls.clear()
    file = experiment(variants={"plain": {}, "taught": {"model": "toys:Tint", "train.steps": 7}})
    finished = sys_run(file, "--dry-run")
    assert "toys:Tint, 7 steps from scratch, on 16 pictures" in finished.out
    assert not toys.calls
    assert not Path("runs").exists()


def test_a_discarded_override_is_reported(sys_run, experiment):
    finished = sys_run(experiment(variants={"a": {}, "b": {"model.amount": 1}}), "model.amount=0")
    assert "b ignores the override of model.amount" in finished.out
    assert "a ignores" not in finished.out
