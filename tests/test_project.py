"""What the repository ships fits together."""

import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml
from conftest import ROOT

from sys_core import checkpoint, registry
from sys_core.experiment.plan import plan
from sys_core.resolve import resolve


@pytest.mark.parametrize("component", registry.components(), ids=lambda c: f"{c.kind}-{c.name}")
def test_every_plugin_resolves_with_its_defaults(component):
    assert resolve([component.kind], component.name, "it", Path.cwd()).kind == component.kind


def test_another_package_adds_a_plugin_through_its_entry_point():
    Path("site/extra-1.dist-info").mkdir(parents=True)
    Path("site/extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    Path("site/extra-1.dist-info/entry_points.txt").write_text("[sys_run]\na = extra\nb = lost\n")
    Path("site/extra.py").write_text(
        "from sys_core import Component, hookimpl\n"
        "@hookimpl\n"
        "def sys_components(): return [Component('style_transfer', 'sepia', 'toys:Blend')]\n"
    )
    code = "import sys; sys.path.append('site'); import sys_core.cli as c; c.main()"
    listed = subprocess.run([sys.executable, "-c", code, "list", "--json"], capture_output=True)
    assert {"sepia", "styleverse"} <= {entry["name"] for entry in json.loads(listed.stdout)}
    assert b"lost failed to load" in listed.stderr


def test_the_default_experiment_runs_and_really_trains(rows):
    quick = ["train.steps=1", "data.size=64", "data.limit=2", "data.references=1"]
    table = rows(ROOT / "ablation.yaml", *quick, "data.targets=[photo]", "metrics=[lpips]")
    assert [row["training"]["steps"] for row in table.values()] == [0, 0, 1, 1]
    assert table["control"]["training"]["reused"] == 1
    assert 0.8 < table["dinov2"]["training"]["reused"] < 1
    assert len({row["metrics"]["lpips"]["value"] for row in table.values()}) == 4


@pytest.mark.parametrize(
    ("model", "recipes"),
    [
        ("adain", ["adain"]),
        ("adaattn", ["adaattn"]),
        ("sd_controlnet", ["sd_controlnet"]),
        (
            "styleverse",
            [
                "styleverse-1-patches",
                "styleverse-2-tones",
                "styleverse-3-faces",
                "styleverse-4-bolder",
            ],
        ),
    ],
)
def test_the_recipes_are_what_the_shipped_weights_record(noise_faces, model, recipes):
    record = checkpoint.read(ROOT / "plugins/pretrained" / model / checkpoint.MAIN)
    elsewhere = [("train.data", str(noise_faces)), ("train.extra", None), ("train.extra", {})]
    elsewhere += [("train.augment", None)]
    for recipe, stage in zip(recipes, record.history, strict=True):
        file = ROOT / f"experiments/recipes/{recipe}.yaml"
        (row,) = plan(file, [*elsewhere, ("train.init", "shipped")], measure=False)
        asked = row.model.job.schedule.model_dump(exclude_none=True)
        assert asked.items() <= stage.schedule.model_dump().items()
    assert checkpoint.Signature.of(row.model).options.items() >= record.component.options.items()


def test_facemeshs_recipes_are_what_its_weights_record():
    record = checkpoint.read(ROOT / "plugins/pretrained/facemesh" / checkpoint.MAIN)
    recipes = sorted((ROOT / "experiments/recipes").glob("facemesh-*.yaml"))
    for file, stage in zip(recipes, record.history, strict=True):
        train = yaml.safe_load(file.read_bytes())["train"]
        asked = {key: value for key, value in train.items() if key not in ("data", "extra", "init")}
        assert asked.items() <= stage.schedule.model_dump().items()


def test_the_shipped_weights_are_within_their_budget():
    assert sum(path.stat().st_size for path in ROOT.glob("plugins/pretrained/**/*")) < 55e6
    diffusion = [ROOT / "plugins/pretrained" / name for name in ("pocket", "sd_controlnet")]
    assert sum(path.stat().st_size for folder in diffusion for path in folder.rglob("*")) < 25e6


def test_a_wheel_holds_every_module_the_registry_and_the_weights(tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(".*", "runs", "build", "*.egg-info"))
    command = [sys.executable, "-m", "pip", "wheel", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*command, copy], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        names = set(wheel.namelist())
    wanted = {"sys_project/registry.yaml"}
    for folder, package in (("sys_core", "sys_core"), ("plugins", "sys_plugins")):
        files = (p for p in (copy / folder).rglob("*.*") if "__pycache__" not in p.parts)
        wanted |= {f"{package}/{path.relative_to(copy / folder).as_posix()}" for path in files}
    assert {name for name in names if ".dist-info" not in name} == wanted
