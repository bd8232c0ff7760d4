"""Times `sys-run retarget` as a whole process, with its peak memory, on Linux.

    python benchmarks/video_speed.py DRIVER.mp4 [--peer LivePortrait]

The driver is resized and played to and fro. `--peer` is a checkout of LivePortrait, whose three
networks for each frame are timed with random weights, without its tracking or encoding.
"""

import argparse
import importlib
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
import yaml

from sys_core.faces import resize
from sys_core.media import as_bytes, as_float, read, write
from sys_core.video.reading import USUAL_RATE, Clip, Frame
from sys_core.video.writing import write_video

PORTRAIT = Path(__file__).parent.parent / "samples/test/oil_painting/franklin.jpg"
# The peak is read by the process itself: a child's figure would start at its parent's size.
SYS_RUN = """
import sys, sys_core.cli
status = sys_core.cli.main()
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1])
sys.exit(status)
"""


def ours(driver: Path, size: int, count: int, folder: Path) -> float:
    frames = itertools.islice(Clip(driver), 100)
    images = [as_bytes(resize(as_float(frame.image)[None], size)[0]) for frame in frames]
    played = itertools.islice(itertools.cycle(images + images[::-1]), count)
    write_video(
        (Frame(x, i / USUAL_RATE, 1 / USUAL_RATE) for i, x in enumerate(played)), folder / "in.mp4"
    )
    write(read(PORTRAIT, size), folder / "in.png")
    command = [
        sys.executable,
        "-c",
        SYS_RUN,
        "retarget",
        "in.png",
        "--driver",
        "in.mp4",
        "-o",
        "out.mp4",
    ]
    started = time.perf_counter()
    output = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
    seconds, peak = time.perf_counter() - started, int(output.split()[-1]) / 1024
    print(f"{count} frames, {size} px: {seconds:.1f} s, {count / seconds:.1f} fps, {peak:.0f} MB")
    return count / seconds


@torch.no_grad()
def liveportrait(checkout: Path) -> float:
    sys.path.insert(0, str(checkout))
    sizes = yaml.safe_load((checkout / "src/config/models.yaml").read_bytes())["model_params"]

    def network(module: str, name: str, key: str) -> torch.nn.Module:
        cls = getattr(importlib.import_module(f"src.modules.{module}"), name)
        return cls(**sizes[f"{key}_params"]).eval()

    motion = network("motion_extractor", "MotionExtractor", "motion_extractor")
    warp = network("warping_network", "WarpingNetwork", "warping_module")
    decode = network("spade_generator", "SPADEDecoder", "spade_generator")
    features, points, times = torch.randn(1, 32, 16, 64, 64), 0.2 * torch.randn(1, 21, 3), []
    for _ in range(3):
        started = time.perf_counter()
        motion(torch.rand(1, 3, 256, 256))
        decode(warp(features, points, points + 0.01)["out"])
        times.append(time.perf_counter() - started)
    print(f"LivePortrait's networks at 512 px: {min(times):.1f} s a frame")
    return 1 / min(times)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("driver", type=Path)
    parser.add_argument("--peer", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        jobs = ((512, 300), (512, 3000), (1080, 300))
        rates = [ours(options.driver, size, count, Path(scratch)) for size, count in jobs]
    if options.peer:
        print(f"{rates[0] / liveportrait(options.peer):.0f} times as fast, on 300 frames")
