"""What frozen networks make of training pictures, kept on disk for later steps, rows and runs."""

from collections.abc import Callable

import torch
from safetensors.torch import load_file

from sys_core.interfaces import Code
from sys_core.seals import is_sound
from sys_core.storage import step_path
from sys_core.training.state import write_tensors


@torch.no_grad()
def stored(key: str, compute: Callable[[], Code]) -> Code:
    """`key` must digest all that the result depends on, such as each part's `fingerprint`."""
    path = step_path("codes", f"{key[:2]}/{key}", ".safetensors")
    if not is_sound(path):
        write_tensors({name: x.clone() for name, x in compute().items()}, path, {})
    return load_file(path)
