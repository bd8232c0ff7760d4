"""Times each feature by every route, beside its baseline. Run it on an idle Linux machine.

    python benchmarks/speed.py [CASE ...] [--faces FOLDER] [--driver VIDEO] [--peer LivePortrait]

A CASE is a name or a pattern, such as 'ada*'. Without one, all run but those at Stable
Diffusion's size, which take minutes each and 16 GB; `'*'` runs those too. Every route is a
process of its own, with an empty cache. Cold is from its start to the end of the job. Warm is the
same job on other pictures in that process; for a job that runs once, its time after loading;
and for an experiment, an unchanged rerun.
"""

import argparse
import itertools
import json
import os
import pkgutil
import shlex
import subprocess
import sys
import tempfile
import time
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple

from timing.cases import BASELINE, CASES, Call, Case, Route

HEADING = """\
| Case | Route | Cold, s | Warm, s | Peak, GB | Times as fast, cold | Warm |
| --- | --- | --: | --: | --: | --: | --: |"""


class Timing(NamedTuple):
    cold: float
    warm: float | None
    peak: float


def call(function: str, arguments: list[Any], rounds: int) -> None:
    """In the child: what `function` gives is the job, which takes a round's folder."""
    job, ends = pkgutil.resolve_name(f"timing.{function}")(*arguments), [time.time()]
    for number in range(rounds):
        job(Path(str(number)))
        ends.append(time.time())
    Path("ends.json").write_text(json.dumps(ends))


def child(work: Call | str, rounds: int, folder: Path, environment: dict[str, str]) -> Timing:
    if isinstance(work, str):
        command = shlex.split(work.replace("sys-run", "-m sys_core", 1))
    else:
        command = [__file__, "--call", json.dumps([work[0], work[1:], rounds])]
    with (folder / "log").open("w") as log:
        started = time.time()
        process = subprocess.Popen(
            [sys.executable, *command], cwd=folder, env=environment, stdout=log, stderr=log
        )
        # This process imports nothing large, since a child's peak begins at its parent's.
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{work} failed:\n{(folder / 'log').read_text()}")
    peak = usage.ru_maxrss * 1024 / 1e9
    if isinstance(work, str):
        return Timing(time.time() - started, None, peak)
    ends = json.loads((folder / "ends.json").read_text())
    first, *later = (end - start for start, end in itertools.pairwise(ends))
    return Timing(ends[1] - started, min(later or [first]), peak)


def timed(route: Route, case: Case, folder: Path, shared: dict[str, str]) -> Timing:
    with tempfile.TemporaryDirectory() as scratch:
        environment = shared | {"SYS_RUN_CACHE": scratch, "SYS_RUN_MODELS": f"{scratch}/models"}
        rounds = 1 if case.once and route.share == 1 else case.rounds
        cold, warm, peak = child(route.work, rounds, folder, environment)
        if route.reruns:
            warm = min(child(route.work, 1, folder, environment).cold for _ in range(3))
    return Timing(cold + (route.share - 1) * (warm or cold), warm and route.share * warm, peak)


def line(case: str, route: Route, own: Timing, baseline: Timing | None) -> str:
    ratios = [0.0, 0.0]
    if baseline and route.name != BASELINE:
        ratios[0] = baseline.cold / own.cold
        ratios[1] = (
            baseline.warm / own.warm if baseline.warm and own.warm and not route.reruns else 0
        )
    cells = [f"{x:.3g}" if x else "" for x in (*own, *ratios)]
    return f"| {' | '.join([case, route.name, *cells])} |"


def main(options: argparse.Namespace, weights: Path) -> None:
    shared = os.environ | {"SYS_RUN_WEIGHTS": str(weights)}
    for name in ("faces", "driver", "peer"):
        shared[f"BENCHMARK_{name.upper()}"] = (
            str(path.absolute()) if (path := getattr(options, name)) else ""
        )
    print(HEADING)
    for name, case in CASES.items():
        if not (any(fnmatch(name, x) for x in options.cases) if options.cases else case.rounds > 1):
            continue
        routes = [x for x in case.routes if any(fnmatch(x.name, y) for y in options.routes)]
        with tempfile.TemporaryDirectory() as scratch:
            for making in case.inputs:
                child(making, case.rounds, Path(scratch), shared)
            baseline = None
            for route in (x for x in routes if options.peer or not x.needs_peer):
                own = timed(route, case, Path(scratch), shared)
                baseline = own if route.name == BASELINE else baseline
                print(line(name, route, own, baseline), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"Cases: {', '.join(CASES)}")
    parser.add_argument("cases", nargs="*", metavar="CASE")
    parser.add_argument("--routes", nargs="+", default=["*"], help="names or patterns")
    parser.add_argument("--faces", type=Path, help="aligned faces; by default the samples")
    parser.add_argument(
        "--driver", type=Path, help="a talking head; by default a sample that laughs"
    )
    parser.add_argument("--peer", type=Path, help="a checkout of LivePortrait")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the seeded weights")
    parser.add_argument("--call", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.call:
        call(*json.loads(given.call))
    else:
        with tempfile.TemporaryDirectory() as temporary:
            main(given, (given.keep or Path(temporary)).absolute())
