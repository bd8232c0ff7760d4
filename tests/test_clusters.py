"""More than one process: ranks, rows side by side, Slurm, and signals."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
import torch
from conftest import ROOT, free_port
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from test_training import TINY_STYLEVERSE

from sys_core import SAMPLES, FaceSet
from sys_core.building import Builder
from sys_core.experiment.crews import seats
from sys_core.matching import with_weights
from sys_core.resolve import resolve

SYS_RUN = [sys.executable, "-m", "sys_core"]
BROKEN = {"broken": {"model": "toys:Broken"}}


def figures(folder):
    rows = json.loads(Path(folder, "results.json").read_bytes())["rows"]
    return {row["variant"]: row["metrics"].get("toys:Change") or row["error"] for row in rows}


def apart(name):
    return os.environ | {"SYS_RUN_CACHE": f"{name}-cache", "SYS_RUN_MODELS": f"{name}-store"}


def wait_for(condition):
    for _ in range(1200):
        if condition():
            return
        time.sleep(0.1)
    pytest.fail("it did not happen within two minutes")


def test_two_ranks_match_one_process_at_the_same_total_batch(sys_run, experiment):
    variants = {
        "styleverse": {"model": TINY_STYLEVERSE | {"copy_steps": 1}},
        "uneven": {"model": "toys:Tint", "train.batch": 3},
        "diverged": {"model": "toys:Tint", "train.learning_rate": 1e30},
        "adain": {"model": {"type": "adain", "width": 2, "crop": 32, "copy_steps": 1}},
    }
    train = {"steps": 3, "batch": 4, "init": "scratch", "warmup": 0}
    file = experiment(variants=variants, train=train, precision="fp32")
    sys_run(file, "--out", "one")
    launch = ["accelerate.commands.launch", "--multi_gpu", "--num_processes=2"]
    launch += [f"--main_process_port={free_port()}", "-m", "sys_core", file, "--out", "two"]
    done = subprocess.run([sys.executable, "-m", *launch], env=apart("two"), capture_output=True)
    one, two = figures("one"), figures("two")
    assert done.stdout.count(b"Report:") == 1, done.stderr
    assert "cannot be shared by 2 processes" in two["uneven"] and "diverged" in two["diverged"]
    for name in ("styleverse", "adain"):
        assert two[name]["value"] == pytest.approx(one[name]["value"], rel=0.002)
        a, b = (load_file(f"{x}/models/{name}/model.safetensors") for x in ("one", "two"))
        gaps = torch.cat([(a[key] - b[key]).abs().flatten().float() for key in a])
        assert gaps.mean() < 1e-5  # a step of Adam moves each weight by 7e-4 or more


@pytest.mark.parametrize(
    ("kind", "node"),
    [
        ("generator", "sd_controlnet"),
        ("base", {"type": "pocket", "start": "pocket"}),
        ("style_transfer", {"type": "sanet", "crop": 32, "copy_steps": 0}),
        ("style_transfer", {"type": "wct", "crop": 32}),
    ],
)
def test_the_shares_of_a_batch_average_to_its_loss(kind, node):
    spec = resolve([kind], node, "model", Path())
    model = Builder().fresh(
        spec.but(parts={k: x and with_weights(x) for k, x in spec.parts.items()})
    )
    model.prepare(faces := FaceSet.scan(SAMPLES / "train"), rng := torch.Generator().manual_seed(0))
    model.eval()  # dropout is each process's own
    batch = model.batch(faces, 4, rng)
    with torch.no_grad():
        batches = [batch, model.share(batch, 0, 2), model.share(batch, 1, 2)]
        whole, *halves = (float(sum(model.loss(x, 0, rng).values())) for x in batches)
    assert halves[0] != halves[1]
    assert sum(halves) / 2 == pytest.approx(whole, rel=1e-4)


def test_rows_side_by_side_give_the_table_of_one_process(sys_run, experiment, monkeypatch):
    variants = {"tint": {"model": "toys:Tint", "seeds": 2}, **BROKEN}
    file = experiment(variants=variants, train={"steps": 5})
    assert sys_run(file, "--out", "one").status == 1
    for name, value in apart("many").items():
        monkeypatch.setenv(name, value)
    assert sys_run(file, "--out", "many", "--jobs", "2").status == 1
    assert figures("many") == figures("one")
    assert "out of <paint>" in Path("many/logs/broken.log").read_text()


def test_each_process_gets_a_gpu_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert [seat["CUDA_VISIBLE_DEVICES"] for seat in seats(3)] == ["3", "5", "3"]


def test_tensorboard_gets_every_step_of_a_resumed_run_and_its_pictures(sys_run, experiment):
    file = experiment(model="toys:Tint", train={"learning_rate": 0.01, "warmup": 4})
    for steps in (2, 4):
        assert (
            sys_run("train", file, f"train.steps={steps}", "--tensorboard", "-o", "o").status == 0
        )
    events = EventAccumulator("o/tensorboard/toys_Tint/toys_Tint").Reload()
    rates = {event.step: event.value for event in events.Scalars("learning_rate")}
    assert rates == pytest.approx({1: 0.002, 2: 0.004, 3: 0.006, 4: 0.008})
    assert len(events.Scalars("loss/shift")) == 4 and events.Images("samples")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_the_step_that_it_came_in(experiment, number, monkeypatch):
    monkeypatch.setenv("TOY_SIGNAL", str(int(number)))
    command = [*SYS_RUN, "train", experiment(model="toys:Interrupted", train={"steps": 9})]
    done = subprocess.run(command, capture_output=True)
    assert done.returncode == (130 if number == signal.SIGINT else -number)
    assert [path.name for path in Path("store").glob("*/*.safetensors")] == ["resume-4.safetensors"]


@pytest.fixture
def slurm(monkeypatch):
    if not (shutil.which("sbatch") and shutil.which("slurmctld", path="/usr/sbin")):
        pytest.skip("needs Debian's slurmctld, slurmd, slurm-client and munge")
    # Not under tmp_path, which is too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("SLURM_CONF", f"{folder}/slurm.conf")
        monkeypatch.setenv("KILL_WAIT", "3")
        script = [ROOT / "examples/slurm/one-node.sh", folder, str(free_port(2))]
        with subprocess.Popen(script, stdout=subprocess.PIPE, text=True) as cluster:
            try:
                if "loopback address" in (said := cluster.stdout.readline()):
                    pytest.skip(said)
                assert "Slurm is up" in said
                yield
            finally:
                cluster.terminate()


def test_slurm_gives_the_local_table_though_a_job_is_pre_empted(sys_run, experiment, slurm):
    variants = {"waiting": {"model": "toys:Waiting"}, **BROKEN}
    file = experiment(variants=variants, train={"steps": 12})
    sys_run(file, "--slurm", "slurm.tiem=5").refused("Did you mean time?")
    refused = sys_run(file, "--slurm", "slurm.partition=nowhere")
    assert refused.status == 2 and "sys-run: Slurm refused" in refused.err
    sys_run(file, "--out", "local")
    Path("hold").touch()
    command = [*SYS_RUN, file, "--slurm", "--out", "cluster"]
    with subprocess.Popen(command, env=apart("slurm")) as run:
        try:
            wait_for(Path("held").exists)
            subprocess.run(["srun", "--partition=urgent", "--exclusive", "true"], check=True)
            assert run.wait(180) == 1
        finally:
            run.send_signal(signal.SIGINT)
    assert figures("cluster") == figures("local")
    log = next(Path("cluster/logs/waiting").glob("*_log.out")).read_text()
    assert "PREEMPTION" in log and re.search(r"\| 6/12 \[00:00<\?", log)
