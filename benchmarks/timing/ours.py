"""The jobs that sys-run does from Python: through its API, or with a bare network."""

import itertools
from pathlib import Path
from typing import Any

import torch
import yaml

import sys_core
from sys_core import device
from sys_core.api.models import chosen
from sys_core.building import Builder
from sys_core.codes import generate_from
from sys_core.media import read_batch, write
from sys_core.resolve import resolve
from sys_core.settings import MODEL_KINDS
from sys_core.training.state import trainable_parameters
from timing.cases import AUTHORS_SIZES, Job


def _pictures(folder: Path) -> tuple[list[Path], list[Path]]:
    return sorted((folder / "sources").iterdir()), sorted((folder / "styles").iterdir())


def _load(task: str, model: str, options: dict[str, Any]) -> None:
    """As the first call would. Baselines also load before their job begins."""
    assert chosen(task, model, options).generator


def stylize(model: str, options: dict[str, Any]) -> Job:
    _load("stylize", model, options)

    def job(folder: Path) -> None:
        for source, style in itertools.product(*_pictures(folder)):
            sys_core.stylize(source, style=style, model=model, **options).save("out.png")

    return job


def retarget(model: str, options: dict[str, Any]) -> Job:
    _load("retarget", model, options)

    def job(folder: Path) -> None:
        (source,), (driver,) = _pictures(folder)
        sys_core.retarget(source, driver=driver, model=model, out="out.png", **options)

    return job


def animate(driver: str, out: str) -> Job:
    return lambda folder: sys_core.retarget(
        folder / "portrait.png", driver=folder / driver, out=out
    )


def stylize_video() -> Job:
    return lambda at: sys_core.stylize(at / "driver.mp4", style=at / "styles/0.png", out="out.mp4")


def score(metrics: list[Any]) -> Job:
    def job(folder: Path) -> None:
        rows, real = sorted((folder / "rows").iterdir()), folder / "data/real"
        assert sys_core.score(*rows, sources=folder / "sources", real=real, metrics=metrics).ok

    return job


def _fresh(name: str, authors_size: bool) -> Any:
    """Untrained, since weights change no timing."""
    node = {"type": name, **(AUTHORS_SIZES[name] if authors_size else {})}
    if authors_size and name == "styleverse":
        recipe = Path(__file__).parents[2] / "experiments/paper-recipe.yaml"
        node = yaml.safe_load(recipe.read_bytes())["model"]
    device.reuse_freed_memory()
    runtime = device.choose()
    return Builder(runtime.device).fresh(resolve(MODEL_KINDS, node, "model", Path())), runtime


def network(name: str, authors_size: bool) -> Job:
    """The loop of an experiment, with both pictures at the baseline's size."""
    model, runtime = _fresh(name, authors_size)
    model.eval()

    @torch.no_grad()
    def job(folder: Path) -> None:
        sides = (
            [read_batch([x], None).to(runtime.device) for x in own] for own in _pictures(folder)
        )
        for source, style in itertools.product(*sides):
            with runtime.autocast():
                write(generate_from(model, source, style, [torch.Generator()])[0], Path("out.png"))

    return job


def training_step(authors_size: bool) -> Job:
    """Four pairs, with the losses of the paper's recipe or of the shipped one."""
    (model, runtime), rng = _fresh("styleverse", authors_size), torch.Generator()
    model.prepare(sys_core.FaceSet.scan(Path("0"), 256), rng)
    optimizer = model.optimizer(trainable_parameters(model.to(runtime.device)).values())

    def job(folder: Path) -> None:
        batch = model.batch(sys_core.FaceSet.scan(folder, 256), 4, rng)
        with runtime.autocast():
            terms = model.loss({name: x.to(runtime.device) for name, x in batch.items()}, 0, rng)
        torch.stack([*terms.values()]).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        runtime.wait()

    return job
