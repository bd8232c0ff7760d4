"""All that a run needs to go on exactly where it stopped, kept without pickles."""

import json
import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from sys_core.interfaces import Borrowed, Trainable
from sys_core.seals import is_sound, seal, seal_of
from sys_core.storage import atomic

log = logging.getLogger(__name__)


def own_tensors(model: nn.Module) -> dict[str, Tensor]:
    """The live parameters and buffers of a model, without those of modules that it borrows."""
    borrowed = tuple(
        f"{name}."
        for name, module in model.named_modules(remove_duplicate=False)
        if name and isinstance(module, Borrowed)
    )
    tensors = model.state_dict(keep_vars=True)
    return {name: tensor for name, tensor in tensors.items() if not name.startswith(borrowed)}


def trainable_parameters(model: Trainable) -> dict[str, Tensor]:
    """Also puts the model in training mode, around frozen borrowed modules."""
    parameters = {name: p for name, p in own_tensors(model.train()).items() if p.requires_grad}
    for module in model.modules():
        if module is not model and isinstance(module, Borrowed):
            module.eval().requires_grad_(False)
    for parameter in parameters.values():  # LoRA's lie inside a borrowed network too
        parameter.requires_grad_(True)
    return parameters


@torch.no_grad()
def assign(targets: Mapping[str, Tensor], values: Mapping[str, Tensor]) -> None:
    for name, tensor in targets.items():
        tensor.copy_(values[name])


def fitting(wanted: Mapping[str, Tensor], stored: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Those of `wanted` that are stored under their name, in their shape."""
    return {k: x for k, x in wanted.items() if k in stored and stored[k].shape == x.shape}


def write_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    with atomic(path) as draft:
        flat = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
        try:
            save_file(flat, draft, metadata)
        except SafetensorError as error:  # it keeps only the words of the system's error
            if not (number := re.search(r"os error (\d+)", str(error))):
                raise
            raise OSError(int(number[1]), str(error), str(draft)) from error
        seal(draft, path)


class TrainingState:
    def __init__(self, model: Trainable, folder: Path, scaler: torch.GradScaler | None) -> None:
        self.model, self.folder, self.scaler = model, folder, scaler
        self.tensors, self.parameters = own_tensors(model), trainable_parameters(model)
        self.average = {name: tensor.detach().clone() for name, tensor in self.tensors.items()}
        self.optimizer = model.optimizer(self.parameters.values())
        self.step, self.seconds = 0, 0.0
        self.losses: dict[str, float] = {}
        self._file: Path | None = None

    @torch.no_grad()
    def advance(self, decay: float, seconds: float, terms: Mapping[str, float]) -> None:
        self.step += 1
        self.seconds += seconds
        # A short memory at first keeps the starting weights out of a brief run's average.
        follow = get_ema_multi_avg_fn(min(decay, self.step / (self.step + 9)))
        follow([self.average[name] for name in self.parameters], [*self.parameters.values()], None)
        for name in self.tensors.keys() - self.parameters.keys():
            self.average[name].copy_(self.tensors[name])
        for name, term in terms.items():
            self.losses[name] = 0.98 * self.losses.get(name, term) + 0.02 * term

    @contextmanager
    def averaged(self) -> Iterator[None]:
        live = {name: tensor.detach().clone() for name, tensor in self.tensors.items()}
        modes = {module: module.training for module in self.model.modules()}
        assign(self.tensors, self.average)
        self.model.eval()
        yield
        assign(self.tensors, live)
        for module, training in modes.items():
            module.training = training

    def finish(self) -> None:
        assign(self.tensors, self.average)
        self.model.eval()

    def check(self) -> None:
        if not all(parameter.isfinite().all() for parameter in self.parameters.values()):
            raise FloatingPointError(
                f"The weights diverged by step {self.step}. Lower train.learning_rate."
            )

    def save(self) -> None:
        if (file := self.folder / f"resume-{self.step}.safetensors") == self._file:
            return
        tensors = {f"live/{name}": tensor for name, tensor in self.tensors.items()}
        tensors |= {f"average/{name}": tensor for name, tensor in self.average.items()}
        for name, parameter in self.parameters.items():
            moments = self.optimizer.state.get(parameter, {})
            tensors |= {f"adam/{name}/{key}": value for key, value in moments.items()}
        scaler = self.scaler.state_dict() if self.scaler else None
        progress = json.dumps([self.seconds, self.losses, scaler])
        write_tensors(tensors, file, {"format": "1", "progress": progress})
        if self._file:
            with file.open("r+b") as written:  # or a power cut could take both
                os.fsync(written.fileno())
            self._file.unlink(missing_ok=True)
            seal_of(self._file).unlink(missing_ok=True)
        self._file = file

    def resume(self, limit: int) -> None:
        """Loads the furthest saved state that has not gone past `limit` steps, if any."""
        saved = {int(f.stem.partition("-")[2]): f for f in self.folder.glob("resume-*.safetensors")}
        for step in sorted((step for step in saved if step <= limit), reverse=True):
            if is_sound(saved[step]):
                self.step = step
                break
            log.warning("%s is damaged, so its steps are done again.", saved[step])
        if not self.step:
            return
        self._file = saved[self.step]
        with safe_open(self._file, "pt") as file:
            assign(self.tensors, {name: file.get_tensor(f"live/{name}") for name in self.tensors})
            assign(
                self.average, {name: file.get_tensor(f"average/{name}") for name in self.tensors}
            )
            for key in filter(lambda key: key.startswith("adam/"), file.keys()):
                _, name, moment = key.split("/")
                parameter, value = self.parameters[name], file.get_tensor(key).clone()
                if moment != "step":
                    value = torch.empty_like(parameter).copy_(value)
                self.optimizer.state[parameter][moment] = value
            self.seconds, self.losses, scaler = json.loads(file.metadata()["progress"])
        if self.scaler:
            self.scaler.load_state_dict(scaler)
