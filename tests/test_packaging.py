"""A wheel and a git URL, each installed in an environment that cannot see the checkout."""

import json
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from conftest import ROOT
from environments import Environment
from packaging.requirements import Requirement
from PIL import Image

from sys_core.project import experiment_files


def wheel_of(environment, source):
    environment.pip("wheel", source, "--wheel-dir", environment.folder)
    with zipfile.ZipFile(wheel := next(environment.folder.glob("*.whl"))) as archive:
        names = {name for name in archive.namelist() if ".dist-info" not in name}
    wanted = {f"sys_project/{x.as_posix()}" for x in (*experiment_files(), Path("registry.yaml"))}
    for folder, package in (("sys_core", "sys_core"), ("plugins", "sys_plugins")):
        files = (source / folder).rglob("*.*")
        wanted |= {f"{package}/{path.relative_to(source / folder).as_posix()}" for path in files}
    assert names == wanted
    return wheel


def git_url_of(environment, source):
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "All"]):
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost", *words]
        subprocess.run(git, cwd=source, check=True, capture_output=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("package_of", [wheel_of, git_url_of])
def test_an_install_runs_the_default_experiment_stylize_and_retarget(package_of, tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("install"), with_checkout=False)
    environment.install(package_of(environment, environment.copy_of(ROOT)))
    environment.run("sys-run", "init")
    quick = "train.steps=1 data.size=64 data.limit=2 data.references=1 data.targets=[photo]"
    commands = [
        f"ablation.yaml {quick} metrics=[lpips]",
        "stylize samples/test/photo/hopper.jpg --domain sketch -o sketch.png",
        "retarget samples/test/photo/hopper.jpg --expression smile -o smile.png",
    ]
    code = f"""
import sys, sys_core.cli
assert not any(sys_core.cli.main(command.split()) for command in {commands})
ours = [module for name, module in sys.modules.items() if name.startswith("sys_")]
assert all(module.__file__.startswith(sys.prefix) for module in ours)
"""
    environment.run("python", "-c", code)
    assert Image.open("sketch.png").size == Image.open("smile.png").size == (256, 256)
    table = {
        x["variant"]: x for x in json.loads(Path("runs/ablation/results.json").read_bytes())["rows"]
    }
    assert [row["training"]["steps"] for row in table.values()] == [0, 0, 1, 1]
    assert table["control"]["training"]["reused"] == 1
    assert 0.8 < table["dinov2"]["training"]["reused"] < 1
    assert len({row["metrics"]["lpips"]["value"] for row in table.values()}) == 4


def test_init_is_named_where_it_is_missed_and_keeps_an_edited_file(sys_run):
    sys_run("ablation.yaml").refused("sys-run init")
    assert sys_run("init").status == sys_run("init").status == 0
    Path("ablation.yaml").write_text("mine")
    sys_run("init").refused("ablation.yaml", "would be lost")
    assert Path("ablation.yaml").read_text() == "mine"


def test_every_dependency_has_a_lower_bound_and_no_other():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for group in (project["dependencies"], *project["optional-dependencies"].values()):
        for line in group:
            assert [x.operator for x in Requirement(line).specifier] == [">="], line


def test_a_command_ends_quietly_after_torch_has_imported_triton():
    pytest.importorskip("triton")
    code = "import triton, sys_core.cli; sys_core.cli.main()"
    finished = subprocess.run([sys.executable, "-c", code, "--help"], capture_output=True)
    assert (finished.returncode, finished.stderr) == (0, b"")
