"""Chooses the device and its fastest safe precision."""

import contextlib
import ctypes
import platform
from dataclasses import dataclass

import torch

from sys_core.errors import UserError

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
BYTES_A_PIXEL, MOST_PICTURES = 8 << 10, 32
"""An allowance, with room for the weights: VGG's maps take under 1 kB a pixel in fp32."""


@dataclass(frozen=True)
class Runtime:
    device: str
    precision: str

    def autocast(self) -> contextlib.AbstractContextManager[object]:
        if self.precision == "fp32":
            return contextlib.nullcontext()
        return torch.autocast(self.device, DTYPES[self.precision])

    def batch_size(self, side: int) -> int:
        """Pictures for one inference call; a processor gains nothing from more than two.

        It goes by a GPU's whole memory, not by what is free, so that a rerun batches alike.
        """
        if self.device == "cpu":
            return 2
        cuda = self.device == "cuda"
        total = torch.cuda.mem_get_info()[1] if cuda else torch.mps.recommended_max_memory()
        return min(max(1, total // (BYTES_A_PIXEL * side * side)), MOST_PICTURES)

    def wait(self) -> None:
        """Lets queued work end, so that a clock measures it."""
        if self.device != "cpu":
            torch.accelerator.synchronize()


def choose(device: str = "auto", precision: str = "auto") -> Runtime:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if device == "auto":
        device = next(name for name, found in present.items() if found)
    if not present[device]:
        raise UserError(f"device is {device}, but torch finds no such device. Use device=auto.")
    if precision == "auto":
        # Emulated bf16 is tens of times slower than fp32, and VGG's features can overflow fp16.
        precision = "bf16" if _has_native_bf16(device) else "fp32"
    if precision == "fp16" and device != "cuda":
        raise UserError("precision fp16 needs a CUDA device. Use precision=auto.")
    return Runtime(device, precision)


def _has_native_bf16(device: str) -> bool:
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return device == "cpu" and bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def reuse_freed_memory() -> None:
    """Stops glibc from unmapping every large activation, which costs a page fault per 4 kB."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for parameter in (trim_threshold, mmap_threshold):
            ctypes.CDLL(None).mallopt(parameter, 1 << 30)


def release_freed_memory() -> None:
    """Gives that memory back, between stages whose tensors would not fit each other's holes."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
