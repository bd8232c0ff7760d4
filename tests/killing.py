"""Stops a command at random moments, or fills its disk, and compares what the next run leaves.

python killing.py kill|fill COUNT ARGUMENT ...   # as for sys-run; `{}` is a trial's own folder
"""

import io
import json
import os
import random
import resource
import shutil
import signal
import sys
import time
from collections import Counter
from pathlib import Path

import matplotlib.figure  # noqa: F401
import torch._dynamo  # noqa: F401  # loaded once, so that a fork starts at its work

import sys_core.experiment.worker
import sys_core.training.jobs  # noqa: F401
from sys_core.cli import main
from sys_core.training import trainer

trainer.SAVE_EVERY_SECONDS, trainer.SAVING_SHARE = 0.02, 0.3
TRIAL = Path("trial").absolute()
KEPT = (".safetensors", ".jpg", ".png", ".mp4")


def started(arguments, room=None):
    if child := os.fork():
        return child
    sys.stdout = sys.stderr = log = io.StringIO()
    os.environ.update(SYS_RUN_CACHE=str(TRIAL / "cache"), SYS_RUN_MODELS=str(TRIAL / "store"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    if room:
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    status = 99
    try:
        status = main([word.replace("{}", str(TRIAL)) for word in arguments])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        Path("log").write_text(log.getvalue())
        os._exit(status)


def ended(child):
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def killed(child, seconds):
    time.sleep(seconds)
    os.kill(child, signal.SIGKILL)
    return ended(child)


def left():
    """All but times, which no two runs share."""
    assert not list(TRIAL.rglob(".sys-run-*")), list(TRIAL.rglob(".sys-run-*"))
    files = {x: x.read_bytes() for x in (TRIAL / "out").rglob("*") if x.suffix in KEPT}
    for path in TRIAL.glob("out/results.json"):
        rows = json.loads(path.read_bytes())["rows"]
        files[path] = [row | {"metrics": row["metrics"] | {"seconds": None}} for row in rows]
    return files


def stage():
    marks = {
        "writing": "out/results.json",
        "measuring": "cache/metrics/*.json",
        "generating": "store/*/model-*.safetensors",
        "training": "store/*/lock",
    }
    return next((name for name, mark in marks.items() if any(TRIAL.glob(mark))), "starting")


def trials(how, count, arguments):
    rng, stages = random.Random(0), Counter()
    for _ in range(2):  # the first is slower
        shutil.rmtree(TRIAL, ignore_errors=True)
        began = time.perf_counter()
        assert ended(started(arguments)) == 0, Path("log").read_text()
    seconds, wanted = time.perf_counter() - began, left()
    largest = max(path.stat().st_size for path in TRIAL.rglob("*"))
    assert wanted
    for index in range(count):
        shutil.rmtree(TRIAL)
        share = (index + rng.random()) / count
        if how == "kill":
            while killed(started(arguments), share * seconds) == 0:  # it had ended already
                seconds *= 0.97
                shutil.rmtree(TRIAL)
            stages[stage()] += 1
        else:
            status = ended(started(arguments, round(100 * (largest / 200) ** share)))
            said = Path("log").read_text()
            assert status == 1 and "File too large" in said.splitlines()[-1], said
            assert "Traceback" not in said, said
            stages[stage()] += 1
        assert ended(started(arguments)) == 0, Path("log").read_text()
        assert left() == wanted, f"trial {index} differs"
    return stages


if __name__ == "__main__":
    print(json.dumps(trials(sys.argv[1], int(sys.argv[2]), sys.argv[3:])))
