"""`stylize`: a picture or a folder of them, in the style of a reference or a stored domain."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from tqdm import tqdm

from sys_core import checkpoint, device, matching
from sys_core.building import Builder, as_generator, stored_codes
from sys_core.config import merge
from sys_core.data import pictures_in
from sys_core.errors import UserError, suggest
from sys_core.experiment.plan import check_model
from sys_core.faces import resize
from sys_core.hashing import seed_for
from sys_core.interfaces import Code, Generator
from sys_core.media import read, write
from sys_core.outputs import claim_picture
from sys_core.pictures import open_picture
from sys_core.settings import Machine
from sys_core.spec import Spec

STYLE_SIZE = 256
SIDES = (32, 1024)
"""Limits on the shorter side that a network sees, which bound its memory."""


def stylize(
    source: Path,
    out: Path,
    *,
    style: Path | None = None,
    domain: str | None = None,
    model: str | None = None,
    overrides: Sequence[tuple[str, Any]] = (),
    force: bool = False,
) -> list[Path]:
    """Returns the files written. `model` is a plugin's name or a trained model's folder."""
    if (style is None) == (domain is None):
        raise UserError("Give either a style picture or a domain.")
    spec, machine = _choose_model(model, overrides)
    outputs = _outputs(source, out)
    inputs = [*outputs, *([style] if style else [])]
    taken = {path.resolve() for path in inputs}
    for path in inputs:
        open_picture(path)
    for path in outputs.values():
        claim_picture(path, taken, force)
    stored = _domain_code(spec, domain) if domain is not None else {}
    runtime = device.choose(machine.device, machine.precision)
    device.reuse_freed_memory()

    generator = as_generator(Builder(runtime.device)(spec))
    trained_at = (
        checkpoint.read(spec.checkpoint).history[-1].size if spec.checkpoint else STYLE_SIZE
    )
    with torch.no_grad(), runtime.autocast():
        if style:
            reference = generator.encode_reference(read(style, trained_at)[None].to(runtime.device))
        else:
            reference = {name: tensor.to(runtime.device) for name, tensor in stored.items()}
        sides = SIDES if generator.takes_any_scale else (trained_at, trained_at)
        for path, target in tqdm(outputs.items(), disable=len(outputs) == 1 or None):
            image = read(path)[None].to(runtime.device)
            write(_restyle(generator, image, reference, sides, machine.seed)[0], target)
    return list(outputs.values())


def _restyle(
    generator: Generator, image: Tensor, reference: Code, sides: tuple[int, int], seed: int
) -> Tensor:
    height, width = image.shape[2:]
    short = min(height, width)
    scale = min(max(short, sides[0]), sides[1]) / short
    source = generator.encode_source(resize(image, (round(height * scale), round(width * scale))))
    rng = torch.Generator().manual_seed(seed_for(seed, "stylize"))
    return resize(generator.generate(source, reference, [rng]), (height, width))


def _choose_model(model: str | None, overrides: Sequence[tuple[str, Any]]) -> tuple[Spec, Machine]:
    """Options may be given bare, or as `model.option` like an experiment's."""
    is_path = model and (Path(model).name != model or (Path(model) / checkpoint.MAIN).is_file())
    node: Any = {"weights": model} if is_path or str(model).endswith(".safetensors") else model
    machine = {}
    for key, value in overrides:
        if key in Machine.model_fields:
            machine[key] = value
        else:
            node = merge(node, value if key == "model" else {key.removeprefix("model."): value})
    try:
        spec = matching.with_weights(check_model(node, "stylize", Path.cwd()))
    except matching.Untrained as error:
        raise UserError(
            f"{error} Train it with `sys-run train data.root=FOLDER model=NAME "
            "model.OPTION=VALUE`, then give the folder that it prints to --with."
        ) from error
    for part in spec.walk():
        for weights in part.needs:
            weights.path()
    return spec, Machine.parse(machine)


def _outputs(source: Path, out: Path) -> dict[Path, Path]:
    if not source.is_dir():
        return {source: out}
    if out.is_file():
        raise UserError(f"{source} is a folder, so the output {out} must be one too.")
    owners: dict[str, Path] = {}
    for path in pictures_in(source):
        if (other := owners.setdefault(path.stem.lower(), path)) != path:
            raise UserError(f"{other} and {path} would get the same output name. Rename one.")
    if not owners:
        raise UserError(f"The folder {source} has no pictures.")
    return {path: out / f"{path.stem}.png" for path in owners.values()}


def _domain_code(spec: Spec, domain: str) -> Code:
    codes = stored_codes(spec.checkpoint) if spec.checkpoint else {}
    if not codes:
        raise UserError(f"{spec.name} has no stored domains. Give a picture with --style.")
    if domain not in codes:
        raise UserError(f"{spec.name} has no domain {domain}. {suggest(domain, codes)}")
    return codes[domain]
