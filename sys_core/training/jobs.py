"""Runs a Spec's training jobs, parts first, and stores each result under what it depends on."""

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from accelerate import PartialState
from filelock import FileLock
from torch import Tensor

from sys_core import checkpoint
from sys_core.building import CODES, Builder, as_generator, read_tensors, without_scaffold
from sys_core.codes import stack
from sys_core.data import NO_FACES, FaceSet
from sys_core.device import Runtime
from sys_core.hashing import digest, file_digest, seed_for
from sys_core.interfaces import Code, Generator, StyleTransfer, Trainable
from sys_core.media import read_batch, write
from sys_core.options import Role
from sys_core.outputs import file_names
from sys_core.seals import is_sound
from sys_core.spec import Job, Spec
from sys_core.storage import models_folder
from sys_core.training import team
from sys_core.training.state import assign, fitting, own_tensors, write_tensors
from sys_core.training.trainer import fit

PICTURES_FOR_A_CODE = 64
log = logging.getLogger(__name__)


def train(
    spec: Spec, faces: FaceSet, seed: int, runtime: Runtime, title: str, logs: Path | None = None
) -> Spec:
    """The same Spec, for inference, with a checkpoint in place of every job."""
    parts = {s: p and train(p, faces, seed, runtime, title, logs) for s, p in spec.parts.items()}
    spec, job = spec.but(parts=parts, job=None), spec.job
    if not job:
        return spec
    # The budget is left out, so that a longer run goes on from a shorter one.
    course = digest(
        spec.key(without=Role.INFERENCE),
        job.schedule.model_dump(exclude={"steps", "minutes"}),
        job.start and file_digest(job.start),
        faces.digest(),
        seed,
        runtime.precision,
    )
    folder = models_folder() / course
    minutes = f"-{job.schedule.minutes:g}min" if job.schedule.minutes else ""
    path = folder / f"model-{job.schedule.steps}{minutes}.safetensors"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not is_sound(path):
            title, logs = (
                f"{title}: training {spec.name}",
                logs and logs / file_names([spec.name])[0],
            )
            team.together(partial(_run, spec, job, faces, seed, runtime, path, title, logs))
    return spec.but(checkpoint=path).for_inference()


def _run(
    spec: Spec, job: Job, faces: FaceSet, seed: int, runtime: Runtime,
    path: Path, title: str, logs: Path | None,
) -> None:  # fmt: skip
    model: Trainable = Builder(runtime.device).fresh(spec, seed_for(seed, "init"))
    torch.manual_seed(seed_for(seed, "scaffold"))
    model.prepare(faces, torch.Generator().manual_seed(seed_for(seed, "prepare")))
    model.to(runtime.device)
    reused = _start_from(job.start, model, spec) if job.start else 0.0
    history = checkpoint.read(job.start).history if job.start and reused else []

    def show(step: int) -> Tensor | None:
        if not isinstance(model, Generator | StyleTransfer):
            return None
        grid = _sample_grid(as_generator(model), faces, runtime)
        write(grid, path.parent / "samples" / f"{step:06}.jpg")
        return grid

    log.info("%s; its state and sample grids go to %s", title, path.parent)
    steps = fit(
        model, faces, job.schedule,
        seed=seed, runtime=runtime, folder=path.parent, title=title, on_save=show, logs=logs,
    )  # fmt: skip
    if team.size() > 1 and not PartialState().is_main_process:
        return
    done = {
        "steps": steps,
        "batch": job.schedule.batch or model.batch_size,
        "learning_rate": job.schedule.learning_rate or model.learning_rate,
    }
    stage = checkpoint.Stage(
        schedule=job.schedule.model_copy(update=done),
        size=faces.size,
        pictures={domain: len(paths) for domain, paths in faces.domains.items()},
        reused=reused,
    )
    record = checkpoint.Record(component=checkpoint.Signature.of(spec), history=[*history, stage])
    save(model, record, faces, runtime.device, path)


@torch.no_grad()
def save(
    model: Trainable, record: checkpoint.Record, faces: FaceSet, device: str, path: Path
) -> None:
    # Matrices and kernels are nearly all of the size, and lose nothing visible in half precision.
    tensors = {
        name: tensor.half() if tensor.ndim > 1 and tensor.is_floating_point() else tensor
        for name, tensor in own_tensors(model).items()
    }
    if isinstance(model, Generator) and model.averages_references:
        for domain, paths in faces.domains.items():
            if domain != NO_FACES:
                tensors |= as_stored(domain, mean_code(model, paths, faces.size, device))
    write_tensors(tensors, path, {checkpoint.METADATA_KEY: record.model_dump_json()})


@torch.no_grad()
def mean_code(model: Generator, paths: Sequence[Path], size: int, device: str) -> Code:
    some = paths[:: -(-len(paths) // PICTURES_FOR_A_CODE)]
    codes = stack([model.encode_reference(read_batch([x], size).to(device)) for x in some])
    return {name: values.float().mean(0, keepdim=True) for name, values in codes.items()}


def as_stored(domain: str, code: Code) -> dict[str, Tensor]:
    return {f"{CODES}{domain}/{name}": values for name, values in code.items()}


def _start_from(path: Path, model: Trainable, spec: Spec) -> float:
    """Loads the tensors that still fit, and returns their share of the model.

    A layer named after a slot is left out if that slot now holds another component.
    """
    before = checkpoint.read(path).component
    swapped = {slot for slot, part in spec.children().items() if before.slot_difference(slot, part)}
    wanted, stored = own_tensors(model), read_tensors(path)
    reused = {k: x for k, x in fitting(wanted, stored).items() if swapped.isdisjoint(k.split("."))}
    assign(reused, stored)
    kept, whole = (sum(map(Tensor.numel, without_scaffold(t).values())) for t in (reused, wanted))
    return kept / whole


@torch.no_grad()
def _sample_grid(model: Generator, faces: FaceSet, runtime: Runtime) -> Tensor:
    """References along the top, and a face of the largest domain under each."""
    domains = list(faces.domains.values())
    source = read_batch(max(domains, key=len)[:1], faces.size).to(runtime.device)
    references = read_batch([paths[-1] for paths in domains[:9]], faces.size).to(runtime.device)
    with runtime.autocast():
        code = model.encode_source(source)
        outputs = [
            model.generate(code, model.encode_reference(reference), [torch.Generator()]).float()
            for reference in references.split(1)
        ]
    top = torch.cat([torch.ones_like(source), *references.split(1)], 3)
    return torch.cat([top, torch.cat([source, *outputs], 3)], 2)[0]
