"""Publishers' `torch.save` files, read as data: nothing in them is run.

In torch 2.16, `weights_only` refuses the format from before 1.6, which LPIPS's heads,
LightCNN and the standard Inception still have.
"""

import collections
import pickle
import zipfile
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

from sys_core import UserError

DTYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
}


def read_torch_file(path: Path) -> Any:
    try:
        if zipfile.is_zipfile(path):
            return torch.load(path, "cpu", weights_only=True)
        with path.open("rb") as file:
            return _read_old(file, path.stat().st_size)
    except Exception as error:
        raise UserError(
            f"{path} is damaged, or holds more than tensors and so is not loaded "
            f"({type(error).__name__}). Get it again from its publisher."
        ) from error


def _read_old(file: BinaryIO, room: int) -> Any:
    """Five pickles, of which the fourth is the object; then each storage's length and bytes."""
    storages: dict[str, Tensor] = {}

    class TensorsOnly(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if (module, name) == ("collections", "OrderedDict"):
                return collections.OrderedDict
            if module == "torch._utils" and name in ("_rebuild_tensor", "_rebuild_tensor_v2"):
                return lambda flat, offset, size, stride, *_: flat.as_strided(size, stride, offset)
            if (module, name) == ("torch._utils", "_rebuild_parameter"):
                return lambda tensor, *_: tensor
            if module in ("torch", "torch.cuda") and name in DTYPES:
                return DTYPES[name]
            raise pickle.UnpicklingError(f"{module}.{name}")

        def persistent_load(self, saved: Any) -> Tensor:
            nonlocal room
            _, dtype, key, _, count, view = saved
            if key not in storages:
                if (room := room - count * dtype.itemsize) < 0:
                    raise EOFError
                storages[key] = torch.empty(count, dtype=dtype, device="cpu")
            if view and view[1]:
                raise pickle.UnpicklingError("a view of a storage")
            return storages[key]

    *_, value, keys = (TensorsOnly(file, encoding="latin1").load() for _ in range(5))
    for flat in map(storages.__getitem__, keys):
        length = int.from_bytes(file.read(8), "little")
        if length != len(flat) or file.readinto(flat.numpy()) != flat.nbytes:  # type: ignore[attr-defined]
            raise EOFError
    if storages.keys() - set(keys):
        raise EOFError
    return value
