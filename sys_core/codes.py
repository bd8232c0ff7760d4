"""Encode once: what a network made of a picture is kept, within a byte limit."""

import functools
import mmap
import random
import shutil
import tempfile
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from cachetools import Cache, LRUCache, RRCache
from torch import Tensor

from sys_core.interfaces import Code, Generator, Style
from sys_core.media import pixel_key
from sys_core.storage import cache_folder

DISK_BYTES, DISK_FILES = 16 << 30, 200
"""Limits on the large codes that wait on disk; they also take at most half of what is free."""


def _size(code: Code) -> int:
    return sum(x.nbytes for x in code.values())


def _cache(limit_bytes: int, least: int = 0) -> LRUCache[Any, Code]:
    return LRUCache(limit_bytes, lambda code: max(least, _size(code)))


# Apart, so that a few feature maps cannot push out thousands of vectors.
_codes, _vectors = _cache(384 << 20), _cache(128 << 20)


@functools.cache
def _maps() -> RRCache[Any, Code]:
    """Every row passes through the same pictures in turn, so the longest unused is needed next."""
    import psutil

    limit = min(3 << 29, psutil.virtual_memory().total // 8)
    return RRCache(limit, random.Random(0).choice, _size)


@functools.cache
def _large_codes() -> LRUCache[Any, Code]:
    cache_folder().mkdir(parents=True, exist_ok=True)
    limit = min(DISK_BYTES, shutil.disk_usage(cache_folder()).free // 2)
    return _cache(limit, limit // DISK_FILES)


def _on_disk(code: Code) -> Code:
    """The same tensors, mapped from a nameless file that goes with them, even in a crash."""
    places = {}
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        for name, tensor in code.items():
            places[name] = file.seek(-file.tell() % 64, 1)
            file.write(tensor.cpu().flatten().contiguous().view(torch.uint8).numpy().data)
        file.flush()
        mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
    return {
        name: torch.frombuffer(mapped, dtype=x.dtype, count=x.numel(), offset=places[name]).view(
            x.shape
        )
        for name, x in code.items()
    }


def generate_from(
    generator: Generator, sources: Tensor, references: Tensor, rngs: Sequence[torch.Generator]
) -> Tensor:
    """Encodes only the pictures that the generator has not met."""

    def encoded(method: Callable[[Tensor], Code], images: Tensor) -> Code:
        if generator.has_large_codes:
            return _through(_large_codes(), method, images, _on_disk)
        return encode_once(method, images)

    source = encoded(generator.encode_source, sources)
    return generator.generate(source, encoded(generator.encode_reference, references), rngs)


def forget_codes() -> None:
    for cache in (_codes, _vectors, _maps()):
        cache.clear()


def stack(codes: Sequence[Code]) -> Code:
    # Under bf16 autocast, torch refuses to join half-precision tensors.
    with torch.autocast("cpu", enabled=False), torch.autocast("cuda", enabled=False):
        return {name: torch.cat([code[name] for code in codes]) for name in codes[0]}


def encode_once(method: Callable[[Tensor], Code], images: Tensor) -> Code:
    """`method(images)` for a frozen network, run only on pictures that it has not met."""
    return _through(_codes, method, images, lambda code: code)


def maps_once(method: Callable[[Tensor], Code], images: Tensor) -> Code:
    """The same for the feature maps that a metric compares every row's outputs with."""
    return _through(_maps(), method, images, lambda code: code)


def vectors_once(method: Callable[[Tensor], Tensor | Style], images: Tensor) -> Tensor:
    """The same for an encoder's `identity` or `style`; gives the vectors, (B, width)."""

    def keep(made: Tensor | Style) -> Code:
        # The copy lets go of the tokens that a vector may be a view of.
        return {"vector": (made.vector if isinstance(made, Style) else made).float().clone()}

    return _through(_vectors, method, images, keep)["vector"]


def _through(
    cache: Cache[Any, Code], method: Any, images: Tensor, keep: Callable[[Any], Code]
) -> Code:
    owner, kind = weakref.WeakMethod(method), images.device.type
    precision = torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind)
    codes = []
    # One at a time, so that a picture's code cannot depend on what else was cached.
    for image, copy in zip(images.split(1), images.cpu(), strict=True):
        key = owner, pixel_key(copy), precision
        if (code := cache.get(key)) is None:
            with torch.no_grad():
                code = keep(method(image.clone(memory_format=torch.channels_last)))
            if cache.getsizeof(code) <= cache.maxsize:
                cache[key] = code
        codes.append(code)
    # A large code is not copied; a generator that has them must leave them as they are.
    return codes[0] if keep is _on_disk and len(codes) == 1 else stack(codes)
