"""`learn`: a folder of pictures becomes one more domain, in a copy of a model."""

import logging
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from filelock import FileLock
from safetensors.torch import load_file

from sys_core import checkpoint
from sys_core.building import CODES, Builder, as_generator, stored_codes
from sys_core.commands.choosing import Choice
from sys_core.commands.files import inputs_of
from sys_core.data import NO_FACES, FaceSet
from sys_core.errors import UserError
from sys_core.faces.crops import standard_crop
from sys_core.faces.finding import largest_face
from sys_core.hashing import digest, file_digest, seed_for
from sys_core.interfaces import Code
from sys_core.media import read, read_bytes, write
from sys_core.outputs import claim_folder, identity
from sys_core.project import SAMPLES
from sys_core.provenance import is_synthetic
from sys_core.settings import Schedule
from sys_core.storage import models_folder
from sys_core.training.jobs import as_stored, mean_code
from sys_core.training.state import assign, fitting, own_tensors, write_tensors
from sys_core.training.trainer import fit

STEPS, MINUTES = 600, 8.0
NAME = re.compile(r"[^/\x00-\x1f]+")
log = logging.getLogger(__name__)


def learn(
    choice: Choice, pictures: Path, out: Path, *, domain: str | None = None,
    photos: Path | None = None, steps: int | None = None, force: bool = False,
) -> Path:  # fmt: skip
    """Without `steps`, it stops after STEPS or MINUTES, whichever come first."""
    spec = choice.spec
    looks = inputs_of(pictures, videos=False)
    others = inputs_of(photos, videos=False) if photos else []
    name = (
        (pictures.resolve().name if pictures.is_dir() else pictures.stem)
        if domain is None
        else domain
    )
    if not NAME.fullmatch(name):
        raise UserError(f"{name!r} cannot name a domain. Give another with --domain.")
    if not (spec.checkpoint and choice.generator.averages_references):
        raise UserError(f"{spec.name} stores no domains. Give it a picture with `stylize --style`.")
    if name in stored_codes(spec.checkpoint) and not force:
        raise UserError(f"The model has a domain {name}. Give another --domain, or add --force.")
    target = out / checkpoint.MAIN
    adding = identity(target) == identity(spec.checkpoint)
    if target.exists() and not (adding or force):
        raise UserError(f"{out} holds a model. Add to it with --with {out}, or add --force.")
    budget = {"steps": STEPS, "minutes": MINUTES} if steps is None else {"steps": steps}
    schedule = Schedule.parse(budget | {"warmup": 10, "decay_after": 200, "ema": 0.98})
    claim_folder(out, [path.name for path in out.glob("*.safetensors")], adding or force)

    stored = load_file(spec.checkpoint)
    code, own = _fitted(choice, stored, looks, others, schedule), f"{CODES}{name}/"
    tensors = {key: x for key, x in stored.items() if not key.startswith(own)}
    record = {checkpoint.METADATA_KEY: checkpoint.read(spec.checkpoint).model_dump_json()}
    with tempfile.TemporaryDirectory() as scratch:
        write_tensors(tensors | as_stored(name, code), draft := Path(scratch, target.name), record)
        checkpoint.export(spec.but(checkpoint=draft), target)
    log.info("Use it with: sys-run stylize PICTURE --with %s --domain %s -o OUT", out, name)
    return out


def _fitted(
    choice: Choice, stored: Code, looks: Sequence[Path], others: Sequence[Path], schedule: Schedule
) -> Code:
    spec, runtime, seed = choice.spec, choice.tools.runtime, choice.tools.machine.seed
    contents = [list(map(file_digest, paths)) for paths in (looks, others)]
    course = digest(spec.key(), choice.tools.tracker_spec.key(), contents, seed, runtime.precision)
    (folder := models_folder() / course).mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        kind, crops = _aligned(choice, looks, folder / "style")
        sources = _aligned(choice, others, folder / "photos")[1] if others else _samples()
        faces = FaceSet({"sources": sources, kind: crops}, choice.size)
        # One of its own, since training leaves it in no state to be kept for `stylize`.
        model = as_generator(Builder(runtime.device)(spec))
        torch.manual_seed(seed_for(seed, "scaffold"))
        start = mean_code(model, crops, faces.size, runtime.device)
        if not (learner := model.learner(kind, start)):
            return start
        learner.prepare(faces, torch.Generator().manual_seed(seed_for(seed, "prepare")))
        # A critic that the model was trained against need not start from nothing.
        assign(fitting(own_tensors(learner.to(runtime.device)), stored), stored)
        fit(learner, faces, schedule, seed=seed, runtime=runtime, folder=folder, title="learning")
    return learner.code()


def _samples() -> list[Path]:
    return sorted(SAMPLES.glob("*/*/*.jpg"))


def _aligned(choice: Choice, paths: Sequence[Path], folder: Path) -> tuple[str, list[Path]]:
    """Crops of the faces; or, if most pictures have none, the middle of each, as NO_FACES."""
    tracker, size = choice.tools.tracker, choice.size
    found = {path: largest_face(tracker, read_bytes(path)) for path in paths}
    has_faces = 2 * sum(map(bool, found.values())) >= len(paths)
    crops = []
    for index, (path, face) in enumerate(found.items()):
        if has_faces and not face:
            log.warning("No face was found in %s, so it is left out.", path)
            continue
        crop = (
            standard_crop(read_bytes(path), face.landmarks, size)
            if has_faces and face
            else read(path, size)
        )
        crops.append(folder / f"{index}.png")
        write(crop, crops[-1], is_synthetic(path))
    return "style" if has_faces else NO_FACES, crops
