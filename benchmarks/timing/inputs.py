"""Each function gives a job that fills a round's folder. No two rounds share a picture."""

import itertools
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from PIL import Image, ImageEnhance, ImageOps
from safetensors.torch import save_file

import sys_core
from sys_core import checkpoint, cli
from sys_core.building import Builder
from sys_core.data import FaceSet
from sys_core.matching import with_weights
from sys_core.media import from_pillow, to_pillow
from sys_core.resolve import resolve
from sys_core.settings import Schedule
from sys_core.training.jobs import save
from sys_core.video.reading import USUAL_RATE, Clip, Frame
from sys_core.video.writing import write_video
from timing.cases import ROWS, SEEDED_BASE, Job

WEIGHTS = Path(os.environ["SYS_RUN_WEIGHTS"])
Path("empty.yaml").write_text("format: 1")


def _faces(size: int) -> Iterator[Image.Image]:
    """Without end; each pass is a little darker."""
    folder = Path(os.environ["BENCHMARK_FACES"] or sys_core.SAMPLES / "test")
    for done in itertools.count():
        for path in sorted(x for x in folder.rglob("*") if x.suffix in (".jpg", ".png")):
            face = ImageOps.fit(Image.open(path).convert("RGB"), (size, size))
            yield ImageEnhance.Brightness(face).enhance(0.995**done)


def _fill(folder: Path, faces: Iterator[Image.Image], count: int) -> None:
    folder.mkdir(parents=True)
    for index in range(count):
        next(faces).save(folder / f"{index}.png", compress_level=1)


def project() -> Job:
    return lambda _: cli.main(["init", "."])


def pairs(size: int, count: int) -> Job:
    faces = _faces(size)
    return lambda folder: [_fill(folder / x, faces, count) for x in ("sources", "styles")]  # type: ignore[func-returns-value]


def table(count: int, data: dict[str, Any]) -> Job:
    """Outputs have the names that the experiment gives its pairs, so that all routes share them."""
    faces = _faces(256)

    def job(folder: Path) -> None:
        for domain in ("photo", "real"):
            _fill(folder / "data" / domain, faces, count)
        settings = json.dumps(data | {"root": f"{folder}/data"})
        cli.main(["empty.yaml", f"data={settings}", "--export", str(exported := folder / "pairs")])
        for pair in json.loads((exported / "manifest.json").read_bytes())["pairs"]:
            for name in ["sources", *(f"rows/{row}" for row in range(ROWS))] * pair["measured"]:
                (folder / name).mkdir(parents=True, exist_ok=True)
                picture = (
                    Image.open(exported / pair["source"]) if name == "sources" else next(faces)
                )
                picture.save(folder / name / pair["output"], compress_level=1)

    return job


def video(width: int, height: int, count: int) -> Job:
    """The driver plays to and fro. Both it and the portrait fill the frame's height."""
    faces = _faces(height)
    driver = os.environ["BENCHMARK_DRIVER"] or sys_core.retarget(
        sys_core.SAMPLES / "test/photo/hopper.jpg", expression="laugh", out="laugh.mp4"
    )
    frames = (to_pillow(frame.image) for frame in itertools.islice(Clip(Path(driver)), 100))  # type: ignore[arg-type]
    shown = [ImageOps.pad(frame, (width, height), color="grey") for frame in frames]

    def job(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        ImageOps.pad(next(faces), (width, height), color="grey").save(folder / "portrait.png")
        shown[len(shown) // 2].save(folder / "driver.png")
        played = enumerate(itertools.islice(itertools.cycle(shown + shown[::-1]), count))
        timed = (Frame(from_pillow(x), i / USUAL_RATE, 1 / USUAL_RATE) for i, x in played)
        write_video(timed, folder / "driver.mp4")

    return job


def subjects() -> Job:
    def job(folder: Path) -> None:
        (own := folder / "clips/own").mkdir(parents=True)
        shutil.copy(folder / "driver.mp4", own)
        sys_core.retarget(
            folder / "portrait.png", driver=own / "driver.mp4", out=folder / "clips/other/a.mp4"
        )
        sys_core.prepare(folder / "clips", folder / "subjects")

    return job


def seeded_vgg19() -> Job:
    if not (path := WEIGHTS / "timm/vgg19.tv_in1k/model.safetensors").exists():
        from torchvision.models import vgg19

        path.parent.mkdir(parents=True)
        save_file(vgg19().features.state_dict(prefix="features."), path)
    return lambda _: None


def seeded_base() -> Job:
    if not (WEIGHTS / SEEDED_BASE).exists():
        sys.path.append(str(Path(__file__).parents[2] / "tests"))
        from bases import save_stable_diffusion

        save_stable_diffusion(WEIGHTS / SEEDED_BASE, full_size=True)
    return lambda _: None


def seeded_adapter(options: dict[str, Any]) -> Job:
    spec = resolve(["generator"], {"type": "sd_controlnet", **options}, "model", Path())
    spec = spec.but(parts={slot: part and with_weights(part) for slot, part in spec.parts.items()})
    model, stage = Builder().fresh(spec), {"schedule": Schedule(), "pictures": {}, "reused": 0}
    for weight in model.controlnet.parameters():
        if not weight.any():  # its outputs start at zero
            torch.nn.init.normal_(weight, std=0.01)
    history = [checkpoint.Stage(size=model.size, **stage)]  # type: ignore[arg-type]
    record = checkpoint.Record(component=checkpoint.Signature.of(spec), history=history)
    save(model, record, FaceSet({}, model.size), "cpu", path := Path("seeded.safetensors"))
    checkpoint.export(spec.but(checkpoint=path), Path("adapter", checkpoint.MAIN))
    return lambda _: None
