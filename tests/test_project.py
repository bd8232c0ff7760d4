"""What the repository ships fits together."""

import runpy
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


def test_the_reference_and_the_listed_facts_are_those_of_the_code():
    for path, text in runpy.run_path(ROOT / "docs/make_reference.py")["files"]().items():
        assert path.read_text(encoding="utf-8") == text, "run `make reference`"
        assert str(ROOT) not in text


@pytest.mark.parametrize(
    ("model", "recipes"),
    [
        ("adain", ["adain-1", "adain-2"]),
        ("adaattn", ["adaattn"]),
        ("sd_controlnet", ["sd_controlnet"]),
        (
            "styleverse",
            [
                "styleverse-1-patches",
                "styleverse-2-tones",
                "styleverse-3-faces",
                "styleverse-4-bolder",
                "styleverse-5-surroundings",
                "styleverse-6-hair",
                "styleverse-7-even",
                "styleverse-8-polish",
                "styleverse-9-critic",
                "styleverse-10-firm",
            ],
        ),
    ],
)
def test_the_recipes_are_what_the_shipped_weights_record(noise_faces, model, recipes):
    Path("sface.onnx").write_text("Planning only looks for it.")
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
