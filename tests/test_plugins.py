"""Other people's plugins: starting one, installing it, listing it and using it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from conftest import ROOT, code_blocks
from environments import Environment

from sys_core import registry
from sys_core.scaffolding import KINDS


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """With the example, and a new plugin of each kind."""
    from sys_core.cli import main

    made = Environment(folder := tmp_path_factory.mktemp("plugins"))
    for kind in KINDS:
        assert main(["new-plugin", f"my-{kind}", "--kind", kind, "-o", str(folder / kind)]) == 0
    made.install(made.copy_of(ROOT / "examples/sys-run-grade"), *(folder / kind for kind in KINDS))
    return made


def test_the_tests_of_new_plugins_and_of_the_example_pass(environment):
    assert len(KINDS) == 6
    tests = [environment.folder / name / "tests" for name in (*KINDS, "sys-run-grade")]
    done = environment.run("python", "-m", "pytest", "--import-mode=importlib", *tests)
    assert "10 passed" in done.stdout


def test_the_example_is_swapped_in_by_config_trains_and_resumes(environment, sys_run):
    assert "grade" not in {component.name for component in registry.components()}
    sys_run("init")
    tree = yaml.safe_load((ROOT / "examples/sys-run-grade/grading.yaml").read_bytes())
    tree["variants"] = {"grade": tree["variants"]["grade"], "still": {"model": "my-style_transfer"}}
    tree["variants"]["still"]["model.amount"] = 0
    Path("trial.yaml").write_text(yaml.safe_dump(tree | {"data": tree["data"] | {"size": 64}}))
    code = """
import os, sys_core
sys_core.run("trial.yaml", ["train.steps=40"], out="half")
sys_core.run("trial.yaml", ["train.steps=80"], out="resumed")
os.environ["SYS_RUN_MODELS"] = "elsewhere"
sys_core.run("trial.yaml", ["train.steps=80"], out="straight")
"""
    assert "| 40/80" in environment.run("python", "-c", code).stderr
    resumed, straight = (Path(x, "models/grade/model.safetensors") for x in ("resumed", "straight"))
    assert resumed.read_bytes() == straight.read_bytes()
    rows = json.loads(Path("resumed/results.json").read_bytes())["rows"]
    graded, still = (row["metrics"]["kid"]["value"] for row in rows)
    assert graded < still / 2


def test_the_tutorials_code_runs(sys_run, rows):
    sys_run("init")
    plugin, trainable, test, hook = code_blocks("docs/plugins.md", "python")
    Path("tint.py").write_text(f"{plugin}\n\n{trainable}")
    Path("tints.yaml").write_text(*code_blocks("docs/plugins.md", "yaml"))
    table = rows("tints.yaml")
    faint, plain, learned = (row["metrics"]["psnr"]["value"] for row in table.values())
    assert faint == pytest.approx(plain + 20 * 0.39794, abs=0.1)  # 0.2 against 0.5
    assert table["learned"]["training"]["steps"] == 100 and learned < faint
    exec(test + hook, scope := {})
    scope["test_contract"]()
    assert scope["sys_components"]()[0].name == "tint"


def test_a_local_class_that_is_edited_or_has_a_namesake_gets_its_own_results(experiment, rows):
    def value(folder, shift):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "shifts.py").write_text(f"SHIFT = {shift}\n")
        Path(folder, "lift.py").write_text(
            "from shifts import SHIFT\nfrom sys_core import StyleTransfer\n"
            "class Lift(StyleTransfer):\n def transfer(self, x, style): return x - SHIFT"
        )
        data = {"root": "../faces", "size": 64, "sources": ["light"]}
        file = experiment(model="lift:Lift", data=data).replace(Path(folder, "trial.yaml"))
        return rows(file)["lift:Lift"]["metrics"]["toys:Change"]["value"]

    found = [value("a", 0.1), value("a", 0.2), value("b", 0.3)]
    assert found == pytest.approx([0.1, 0.2, 0.3], abs=0.003)


def package(name, hook, **modules):
    (info := Path(f"site/{name}-1.2.dist-info")).mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text(f"[sys_run]\n{name} = {name}\n")
    start = "from sys_core import Component, hookimpl\n@hookimpl\ndef sys_components():\n "
    for module, code in (modules | {name: start + hook}).items():
        Path(f"site/{module}.py").write_text(code)


def command(*arguments, then=""):
    code = f"import sys, sys_core.cli; status = sys_core.cli.main(); {then}\nsys.exit(status)"
    places = {"PYTHONPATH": os.pathsep.join(["site", str(ROOT / "tests")])}
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | places, capture_output=True, text=True,
    )  # fmt: skip


def test_list_shows_faults_with_their_causes_and_they_harm_no_other(noise_faces):
    offers = {"sepia": "toys:Blend", "adain": "toys:Blend", "sick": "sick:X", "fatal": "fatal:X"}
    hook = f"return [Component('style_transfer', *x, terms='MIT') for x in {[*offers.items()]}]"
    package("extra", hook, sick="raise RuntimeError('no licence')", fatal="import os; os._exit(9)")
    package("raising", "raise KeyError('oops')")
    package("lost", "pass\nimport nowhere")
    listed = command("list", "--json", then="assert 'torch' not in sys.modules")
    assert (listed.returncode, listed.stderr) == (0, "")
    found = {(entry["name"], entry["origin"]): entry for entry in json.loads(listed.stdout)}
    sepia = found["sepia", "extra"]
    assert (sepia["ready"], sepia["version"], sepia["terms"]) == (True, "1.2", "MIT")
    assert {x["name"]: x["default"] for x in sepia["options"]} == {"amount": 0.5, "noise": 0}
    causes = {
        ("sick", "extra"): "RuntimeError: no licence",
        ("fatal", "extra"): "status 9",
        ("raising", "raising"): "KeyError: 'oops'",
        ("lost", "lost"): "No module named 'nowhere'",
        ("adain", "sys-run"): "sys-run and extra both have",
        ("arcface", "sys-run"): "needs buffalo_l/w600k_r50.onnx",
        ("sanet", "sys-run"): "needs training",
    }
    for key, cause in causes.items():
        assert not found[key]["ready"] and cause in found[key]["status"]
    assert found["warp", "sys-run"]["status"] == "ready"

    picture = noise_faces / "dark/0.png"
    words = ["stylize", picture, "--style", picture, "-o", "out.png", "--with"]
    clash = command(*words, "adain")
    assert (clash.returncode, clash.stderr.count("\n")) == (2, 1)
    assert "Choose adain@sys-run or adain@extra" in clash.stderr
    assert command(*words, "adain@extra", "amount=1").returncode == 0


def test_list_gives_one_plugin_in_full(sys_run):
    text = sys_run("list", "warp").out
    assert "strength=1.0  (float; inference)" in text and "research use only" in text
    assert "styleverse" not in text
    sys_run("list", "wrap").refused("Did you mean warp?")


def test_new_plugin_refuses_bad_names_and_replaces_nothing(sys_run):
    sys_run("new-plugin", "../up", "--kind", "metric").refused("cannot name a package")
    sys_run("new-plugin", "kid", "--kind", "metric").refused("sys-run has a metric called kid")
    assert sys_run("new-plugin", "metric", "--kind", "metric").status == 0
    mine = Path("metric/sys_run_metric/plugin.py")
    assert "class MetricPlugin(Metric)" in mine.read_text()
    mine.write_text("mine")
    sys_run("new-plugin", "metric", "--kind", "metric").refused("would be lost")
    assert mine.read_text() == "mine"
