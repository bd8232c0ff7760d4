"""Time and peak memory of whole commands, at two sizes of each kind of job. Linux or macOS.

python benchmarks/growth.py [photo] [clip] [pictures]
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from sys_core import SAMPLES

FACE = SAMPLES / "test/photo/hopper.jpg"
TINT = """
from sys_core import StyleTransfer
class Tint(StyleTransfer):
    def transfer(self, content, style): return content.lerp(style.mean((2, 3), True), 0.5)
"""
"""So quick that the core's own work shows."""


def photo(megapixels: int) -> list[str]:
    width = round((megapixels * 1e6 * 4 / 3) ** 0.5)
    picture = Image.open(SAMPLES / "whole/collins.jpg")
    ImageOps.pad(picture, (width, width * 3 // 4)).save("in.jpg", quality=92)
    return [
        "stylize in.jpg --domain sketch -o a.jpg",
        "retarget in.jpg --expression smile -o b.jpg",
    ]


def clip(minutes: int) -> list[str]:
    poses = [Image.open(FACE).rotate(8 * np.sin(i * np.pi / 25)) for i in range(50)]
    with av.open("in.mp4", "w") as file:
        video = file.add_stream("libx264", 25, {"preset": "ultrafast"})
        video.cctx.width = video.cctx.height = 256
        audio = file.add_stream("aac", 16000, layout="mono")
        for index in range(minutes * 1500):
            file.mux(video.encode(av.VideoFrame.from_image(poses[index % 50])))
            sound = av.AudioFrame.from_ndarray(np.zeros((1, 640), np.float32), "fltp", "mono")
            sound.sample_rate, sound.pts = 16000, 640 * index
            file.mux(audio.encode(sound))
        file.mux([*video.encode(None), *audio.encode(None)])
    Image.open(FACE).save("face.png")
    return [
        "retarget face.png --driver in.mp4 -o a.mp4",
        "stylize in.mp4 --style face.png --with tint:Tint -o b.mp4",
    ]


def pictures(count: int) -> list[str]:
    face, rng = np.array(Image.open(FACE).resize((64, 64))), np.random.default_rng(0)
    for index in range(count):
        (folder := Path("data", "ab"[index % 2])).mkdir(parents=True, exist_ok=True)
        Image.fromarray(face ^ rng.integers(0, 16, face.shape, np.uint8)).save(
            folder / f"{index}.jpg"
        )
    experiment = "{data: {root: data, size: 64, targets: [a]}, model: 'tint:Tint', metrics: [psnr]}"
    Path("e.yaml").write_text(experiment)
    return ["e.yaml", "stylize data/a --style data/b/1.jpg --with tint:Tint -o out"]


JOBS: dict[str, tuple[Callable[[int], list[str]], tuple[int, int]]] = {
    "photo": (photo, (12, 48)),
    "clip": (clip, (1, 10)),
    "pictures": (pictures, (2_000, 20_000)),
}


def measured(make: Callable[[int], list[str]], size: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("tint.py").write_text(TINT)
        with ProcessPoolExecutor(1) as pool:  # a child's peak begins at its parent's
            commands = pool.submit(make, size).result()
        for command in commands:
            started, quiet = time.perf_counter(), subprocess.DEVNULL
            child = subprocess.Popen(
                [sys.executable, "-m", "sys_core", *command.split()],
                env=os.environ | {"SYS_RUN_CACHE": "cache"}, stdout=quiet,
            )  # fmt: skip
            _, status, usage = os.wait4(child.pid, 0)
            assert not status, command
            peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
            yield f"{command}: {time.perf_counter() - started:.1f} s, {peak:.2f} GB"


if __name__ == "__main__":
    for name in sys.argv[1:] or JOBS:
        make, sizes = JOBS[name]
        for size in sizes:
            for line in measured(make, size):
                print(name, size, line, flush=True)
