"""Components as objects: building one, and saving a trained one."""

import gc
import itertools
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from sys_core import checkpoint, device, registry
from sys_core.api.values import as_config, as_overrides
from sys_core.building import Builder, read_tensors, stored_codes
from sys_core.codes import forget_codes
from sys_core.commands import choosing
from sys_core.commands import learn as learning
from sys_core.commands.retarget import forget_portraits
from sys_core.errors import UserError, cause_of, suggest
from sys_core.experiment.plan import check, check_model
from sys_core.experiment.row import NO_MODEL
from sys_core.interfaces import Generator, Part, StyleTransfer
from sys_core.outputs import claim_folder
from sys_core.paths import Place, as_path
from sys_core.settings import HUB_PREFIX
from sys_core.spec import Spec
from sys_core.training.state import own_tensors
from sys_core.weights import cap_hub_timeout

type Named = Place | Mapping[str, Any] | type[Part]
"""A plugin's name, class or config; or a trained model's folder or Hugging Face repository."""
type Model = Named | Part

_specs: weakref.WeakKeyDictionary[Part, Spec] = weakref.WeakKeyDictionary()


def build(component: Named, *, kind: str | None = None, **options: Any) -> Any:
    """Any component as a frozen torch module with its weights, for the caller to keep.

    `kind` is needed only where two classes share a name. `device` is among the `options`.
    """
    machine, node = choosing.split(as_config(component), as_overrides(options), "model")
    spec = choosing.ready(check(kinds_for(node, kind), node, "model", Path.cwd()))
    part = Builder(device.choose(machine.device, machine.precision).device)(spec)
    _specs[part] = spec
    return part


def kinds_for(node: Any, kind: str | None) -> list[str]:
    if kind and kind not in registry.KINDS:
        raise UserError(f"There is no kind {kind}. {suggest(kind, registry.KINDS)}")
    name = node.get("type") if isinstance(node, Mapping) else node
    found = {c.target: c.kind for c in registry.components() if c.name == name}
    if not kind and len(set(found.values())) > 1:
        raise UserError(f"Which {name}? Give kind as {' or '.join(found.values())}.")
    return [kind] if kind else list(registry.KINDS)


def chosen(task: str, model: Model | None, options: Mapping[str, Any]) -> choosing.Choice:
    if not isinstance(model, Part):
        return choosing.choose_model(task, as_config(model), as_overrides(options))
    name = type(model).__name__
    if not isinstance(model, Generator | StyleTransfer) or model.task != task:
        raise UserError(f"{name} is not a model for `{task}`.")
    tracker, own = choosing.tracker_apart(as_overrides(options))
    machine, node = choosing.split(None, own, "model")
    if node:
        raise UserError(f"This {name} is built already. Give {', '.join(node)} to `build`.")
    if (tensor := next(itertools.chain(model.parameters(), model.buffers()), None)) is not None:
        machine = machine.model_copy(update={"device": tensor.device.type})
    traits = ["takes_autocast"] * model.takes_autocast
    spec = _specs.get(model) or NO_MODEL.but(name=name, traits=traits)
    return choosing.with_tools(spec, machine, tracker, model)


def domains(model: Model | None = None, **options: Any) -> list[str]:
    """The names that `stylize` takes as `domain` with this model. It is not loaded for this."""
    if isinstance(model, Part):
        path = _specs.get(model, NO_MODEL).checkpoint
    else:
        node = choosing.split(as_config(model), as_overrides(options), "model")[1]
        spec = check_model(node, "stylize", Path.cwd())
        path = spec.checkpoint or spec.shipped
    return sorted(stored_codes(path)) if path else []


def learn(
    pictures: Place, out: Place, *, domain: str | None = None, model: Named | None = None,
    photos: Place | None = None, steps: int | None = None, force: bool = False, **options: Any,
) -> Path:  # fmt: skip
    """Writes a copy of a model to `out`, with a folder of pictures as one more domain."""
    choice = choosing.choose_model("stylize", as_config(model), as_overrides(options))
    sources = None if photos is None else as_path(photos)
    with torch.random.fork_rng(devices=[]):
        return learning.learn(
            choice, as_path(pictures), as_path(out),
            domain=domain, photos=sources, steps=steps, force=force,
        )  # fmt: skip


def save(model: Model, to: Place, *, force: bool = False) -> Path | str:
    """Copies a trained model to a folder; or to `hf://OWNER/NAME`, which starts as private."""
    spec = _trained(model)
    if not str(to).startswith(HUB_PREFIX):
        folder = as_path(to)
        if (folder / checkpoint.MAIN).exists() and not force:
            raise UserError(f"{folder} holds a model already. Choose another, or give force=True.")
        claim_folder(folder, [path.name for path in folder.glob("*.safetensors")], force)
        checkpoint.export(spec, folder / checkpoint.MAIN)
        return folder
    if not (name := checkpoint.REPOSITORY.fullmatch(str(to))):
        raise UserError(f"{to} is no repository. Write it as {HUB_PREFIX}OWNER/NAME.")
    try:
        _upload(spec, name["repository"], force)
    except (OSError, ValueError) as error:  # the Hub's own errors are of these two
        raise UserError(f"{to} could not be written: {cause_of(error)}") from error
    return str(to)


def _upload(spec: Spec, repository: str, force: bool) -> None:
    from huggingface_hub import HfApi

    cap_hub_timeout()
    (hub := HfApi()).create_repo(repository, private=True, exist_ok=True)
    if not force and not hub.repo_info(repository).private:
        raise UserError(f"{repository} is public. To publish the model, give force=True.")
    # Not `file_exists`, whose timeout is fixed at import and so escapes the cap.
    if not force and checkpoint.MAIN in hub.list_repo_files(repository):
        raise UserError(f"{repository} holds a model already. Choose another, or give force=True.")
    with tempfile.TemporaryDirectory() as scratch:
        checkpoint.export(spec, Path(scratch, checkpoint.MAIN))
        hub.upload_folder(repo_id=repository, folder_path=scratch)
    hub.snapshot_download(repository, allow_patterns="*.safetensors")  # or an older copy would load


def _trained(model: Model) -> Spec:
    part = model if isinstance(model, Part) else build(model, device="cpu")
    if not ((spec := _specs.get(part)) and spec.checkpoint):
        raise UserError(f"{type(part).__name__} has no trained weights to save.")
    stored = read_tensors(spec.checkpoint)
    if not all(x.cpu().equal(stored[name].to(x.dtype)) for name, x in own_tensors(part).items()):
        raise UserError(
            f"{spec.name} has changed since it was built, so the record of its training no longer "
            "holds. Train it with `train`, or keep its state_dict."
        )
    return spec


def unload() -> None:
    """Frees the models and codes that `stylize` and `retarget` keep between calls."""
    choosing.forget_models()
    forget_portraits()
    forget_codes()
    gc.collect()
