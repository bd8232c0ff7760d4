import contextlib
import json
import os
import re
import signal
import socket
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from bases import save_stable_diffusion
from hypothesis import settings
from PIL import Image
from torch import nn

from sys_core.building import Builder
from sys_core.cli import main
from sys_core.commands.choosing import forget_models
from sys_core.matching import with_weights
from sys_core.media import read_batch
from sys_core.resolve import resolve
from sys_core.weights import cap_hub_timeout

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"

# A shell that starts the tests in the background makes them, and their children, deaf to Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")
cap_hub_timeout()  # for the libraries that we compare with, which download by themselves


def pytest_addoption(parser):
    parser.addoption(
        "--full-size", action="store_true", help="diffusion tests at Stable Diffusion 1.5's size"
    )
    parser.addoption("--screenshots", metavar="FOLDER", help="where the studio's tests leave them")


def free_port(count=1):
    """The first of `count` in a row."""
    for port in range(20000 + os.getpid() % 500 * 20, 32000):
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for offset in range(count):
                stack.enter_context(socket.socket()).bind(("127.0.0.1", port + offset))
            return port


def code_blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="session")
def sd_folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bases") / "seeded"
    return save_stable_diffusion(folder, request.config.getoption("--full-size"))


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.setenv("SYS_RUN_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("SYS_RUN_MODELS", str(tmp_path / "store"))
    monkeypatch.delenv("SYS_RUN_WEIGHTS", raising=False)
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    monkeypatch.chdir(tmp_path)
    forget_models()


@pytest.fixture
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the research data, which is not part of the repository")
    return SHARED


@pytest.fixture(scope="session")
def faces():
    return read_batch(sorted((ROOT / "samples/test/photo").glob("*.jpg"))[:2], 256)


@pytest.fixture(scope="session")
def tracker():
    return Builder()(with_weights(resolve(["tracker"], "facemesh", "tracker", Path.cwd())))


@pytest.fixture
def judge(shared, build):
    return build(
        "tracker", {"type": "mediapipe", "model": str(shared / "models/face_landmarker.task")}
    )


@pytest.fixture
def build():
    return lambda kind, node: Builder()(with_weights(resolve([kind], node, kind, Path.cwd())))


@dataclass
class Finished:
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Exit 2, and one line that has all of `words`."""
        assert (self.status, self.err.count("\n")) == (2, 1), self.err
        assert all(word in self.err for word in words), self.err


@pytest.fixture
def sys_run(capsys):
    def call(*arguments):
        capsys.readouterr()
        return Finished(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def noise_faces(tmp_path):
    """Ten dark and ten light pictures."""
    rng = np.random.default_rng(0)
    for domain, low in (("dark", 0), ("light", 128)):
        (folder := tmp_path / "faces" / domain).mkdir(parents=True)
        for index in range(10):
            pixels = rng.integers(low, low + 60 + 7 * index, (64, 64, 3), dtype=np.uint8)
            Image.fromarray(pixels).save(folder / f"{index}.png")
    return tmp_path / "faces"


@pytest.fixture
def experiment(tmp_path, noise_faces):
    """Writes an experiment on toy plugins, with some keys changed."""

    def write(**changes):
        tree = {
            "data": {"root": "faces", "size": 64},
            "model": "toys:Blend",
            "metrics": ["toys:Change"],
        }
        file = tmp_path / "trial.yaml"
        file.write_text(yaml.safe_dump(tree | changes, sort_keys=False))
        return file

    return write


@pytest.fixture
def rows(sys_run):
    """Runs an experiment that must succeed, and gives its rows by name."""

    def call(file, *overrides):
        finished = sys_run(file, *overrides, "--out", "out")
        assert finished.status == 0, finished.err
        results = json.loads(Path("out/results.json").read_bytes())
        return {row["variant"]: row for row in results["rows"]}

    return call


class MiniatureRecogniser(nn.Module):
    """The operators of insightface's IResNet."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 16, 16), nn.PReLU(8))
        self.branch = nn.Sequential(nn.BatchNorm2d(8), nn.Conv2d(8, 8, 3, padding=1))
        self.head = nn.Sequential(nn.Flatten(), nn.Linear(8 * 7 * 7, 16), nn.BatchNorm1d(16))

    def forward(self, x):
        x = self.stem(x)
        return self.head(x + self.branch(x))


@pytest.fixture
def onnx_pack(tmp_path, monkeypatch):
    """A seeded network where the pack buffalo_l is looked for."""
    (folder := tmp_path / "weights/buffalo_l").mkdir(parents=True)
    torch.manual_seed(0)
    network, example = MiniatureRecogniser().eval(), torch.zeros(1, 3, 112, 112)
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network, example, folder / "w600k_r50.onnx", opset_version=11, dynamo=False
        )
    monkeypatch.setenv("SYS_RUN_WEIGHTS", str(folder.parent))
    return folder / "w600k_r50.onnx"
