"""Every file in experiments/ plans at every scale, on data laid out as docs/papers.md says."""

import shutil
from pathlib import Path

import pytest
from conftest import ROOT
from PIL import Image

from sys_core.config import read_rows
from sys_core.experiment.plan import plan
from sys_plugins.encoders.inception import WEIGHTS
from sys_plugins.networks.alexnet import ALEXNET

FILES = sorted(x.relative_to(ROOT).as_posix() for x in ROOT.glob("experiments/**/*.yaml"))
DOMAINS = ["anime", "photo", "sketch"]
ART = ["ancient_portrait", "caricature", "engraving", "oil_painting", "sculpture", "vintage_photo"]
LAYOUT = {
    "faces": [*DOMAINS, *ART],
    "faces_test": DOMAINS,
    "pocket_faces": DOMAINS,
    "tracker_faces": [*DOMAINS, "none"],
    "style_transfer": ["content", "style"],
    "style_transfer_train": ["content", "style"],
    "subjects": ["anna", "ben"],
    "test_subjects": ["anna", "ben"],
    "train_subjects": ["carl", "dora"],
    "styled_subjects": ["carl", "dora"],
    ".": ["faces_wild", "no_faces", "objects", "train_styles", "test_styles"],
}
EARLIER_STAGES = {
    "styleverse-1-patches/models/styleverse": "styleverse",
    "styleverse-2-tones/models/styleverse": "styleverse",
    "styleverse-3-faces/models/styleverse": "styleverse",
    "styleverse-4-bolder/models/styleverse": "styleverse",
    "styleverse-5-surroundings/models/styleverse": "styleverse",
    "styleverse-6-hair/models/styleverse": "styleverse",
    "styleverse-7-even/models/styleverse": "styleverse",
    "styleverse-average": "styleverse",
    "styleverse-9-critic/models/styleverse": "styleverse",
    "adain-1/models/adain": "adain",
    "facemesh-1/models/facemesh": "facemesh",
    "warp-1/models/warp": "warp",
}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    root = tmp_path_factory.mktemp("project")
    shutil.copytree(ROOT / "experiments", root / "experiments")
    folders = [root / "data" / top / name for top, names in LAYOUT.items() for name in names]
    for number, folder in enumerate(folders):
        folder.mkdir(parents=True)
        for frame in range(4):
            Image.new("RGB", (64, 64), (number, frame, 0)).save(folder / f"take-{frame}.png")
    for stage, model in EARLIER_STAGES.items():
        shutil.copytree(ROOT / "plugins/pretrained" / model, root / "runs" / stage)
    # Planning only looks for these files, and reads none.
    files = ["buffalo_l/w600k_r50.onnx", "antelopev2/glintr100.onnx", "sface.onnx", ALEXNET.file]
    for name in [*files, WEIGHTS["standard"].file, "face_landmarker.task", "mediapipe-0.10.21.whl"]:
        (root / "weights" / name).parent.mkdir(parents=True, exist_ok=True)
        (root / "weights" / name).write_text(name)
    return root


@pytest.fixture(autouse=True)
def weights(isolated, project, monkeypatch):
    monkeypatch.setenv("SYS_RUN_WEIGHTS", str(project / "weights"))
    monkeypatch.setenv("SYS_RUN_CACHE", str(project / "cache"))


@pytest.mark.parametrize("name", FILES)
def test_it_passes_a_dry_run(sys_run, project, name):
    if "recipes" in name:
        # `pocket`'s first stage is not shipped.
        first = ["train.init=scratch"] * ("pocket-2" in name)
        trials = [["train", project / name, *first]]
    elif name.endswith(("paper-recipe.yaml", "retarget.yaml")):
        trials = [[project / name, *[f"data.root={project}/data/faces"] * ("paper" in name)]]
    else:
        scales = ["null", "quick"]
        scales += ["[quick,judged]"] * (not name.endswith(BENCHMARK))
        trials = [[project / name, f"scale={scale}"] for scale in scales]
    for arguments in trials:
        finished = sys_run(*arguments, "--dry-run")
        assert finished.status == 0, finished.err
        assert "model " in finished.out


BENCHMARK = ("benchmark.yaml", "smile-table4.yaml", "smile-figure8.yaml")


@pytest.mark.parametrize("name", [x for x in FILES if "-table" in x or "-figure" in x])
def test_a_quick_table_needs_no_file_of_the_users_and_trains_rows_equally(
    project, monkeypatch, name
):
    monkeypatch.delenv("SYS_RUN_WEIGHTS")
    rows = plan(project / name, [("scale", "quick")])
    jobs = [row.model.job for row in rows if row.model.job]
    assert len({(job.schedule.steps, job.schedule.batch, bool(job.start)) for job in jobs}) <= 1
    assert not any("vgg19" in x.name or "stable" in x.name for row in rows for x in row.needs)


def test_the_paper_scale_has_the_papers_networks(project):
    first, *_ = plan(project / "experiments/styleyoursmile-table3.yaml", [])
    assert [first.model.parts[slot].name for slot in ("identity", "style")] == ["arcface", "clip"]
    assert (first.model.parts["guide"], first.model.job.schedule.steps) == (None, 40000)
    rows = plan(project / "experiments/styleverse-table5.yaml", [])
    assert len(rows) == 9
    assert {row.model.options["backbone"] for row in rows} == {"vgg19"}


def test_a_file_extends_others_and_a_scale_lies_below_overrides(sys_run):
    Path("base.yaml").write_text(
        "seed: 1\ntrain: {steps: 9, batch: 8}\nvariants: {a: {}}\nscales: {small: {train.steps: 2}}"
    )
    Path("left.yaml").write_text("extends: base.yaml\nseed: 2\nvariants: {b: {seed: 3}}")
    Path("right.yaml").write_text("extends: base.yaml\nscales: {small: {train.batch: 1}}")
    (file := Path("both.yaml")).write_text("extends: [left.yaml, right.yaml]")
    assert [(row.name, row.tree["seed"]) for row in read_rows(file)] == [("a", 2), ("b", 3)]
    small, _ = read_rows(file, [("train.batch", 5), ("scale", "small")])
    assert (small.tree["train"], small.discarded) == ({"steps": 2, "batch": 5}, [])
    sys_run(file, "scale=smal").refused("Did you mean small?")
    Path("base.yaml").write_text("extends: both.yaml")
    sys_run(file).refused("both.yaml extends itself")
    Path("base.yaml").write_text("extends: ../other.yaml")
    sys_run(file).refused("base.yaml", "no file in this folder")
