"""Makes a row's pictures. Each is stored on its own, so a rerun makes only the missing ones."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from operator import attrgetter
from pathlib import Path

import torch
from tqdm import tqdm

from sys_core.building import Builder, as_generator
from sys_core.codes import generate_from
from sys_core.device import Runtime
from sys_core.experiment.protocol import Pair
from sys_core.hashing import digest, file_digest, seed_for
from sys_core.media import read_batch, write
from sys_core.pictures import is_whole
from sys_core.sources import core_digest
from sys_core.spec import Spec
from sys_core.storage import recall, step_path, store


def batches[T](items: Sequence[T], size: int, title: str) -> Iterator[Sequence[T]]:
    with tqdm(desc=title, total=len(items), leave=False, disable=None) as progress:
        for start in range(0, len(items), size):
            yield (batch := items[start : start + size])
            progress.update(len(batch))


class Outputs(ABC):
    """A row's pictures. `key` digests all that they depend on; with no `size` they keep theirs."""

    key: str
    size: int | None
    runtime: Runtime

    @abstractmethod
    def find(self, pair: Pair) -> Path | None: ...


class Given(Outputs):
    """Those of another tool, which may have failed on some pairs."""

    def __init__(self, files: Mapping[Pair, Path], size: int | None, runtime: Runtime) -> None:
        self.files, self.size, self.runtime = files, size, runtime
        contents = [[pair.id, file_digest(path)] for pair, path in files.items()]
        self.key = digest(contents, size, runtime.device, core_digest())

    def find(self, pair: Pair) -> Path | None:
        return self.files.get(pair)


class Gallery(Outputs):
    """Those of one model, at one size and seed."""

    size: int

    def __init__(self, model: Spec, size: int, seed: int, runtime: Runtime) -> None:
        self.model, self.size, self.seed, self.runtime = model, size, seed, runtime
        self.key = digest(model.key(), size, seed, runtime.device, runtime.precision, core_digest())

    def path(self, pair: Pair) -> Path:
        return step_path("pictures", f"{self.key}/{pair.id}", ".png")

    find = path

    def seconds(self, pair: Pair) -> float:
        """Encoding and generating; not loading the model, reading or writing."""
        return float(recall(self.path(pair).with_suffix(".json")))

    def _has(self, pair: Pair) -> bool:
        return is_whole(path := self.path(pair)) and recall(path.with_suffix(".json")) is not None

    @torch.no_grad()
    def make(self, pairs: Sequence[Pair], title: str) -> None:
        pairs = list({pair.id: pair for pair in pairs}.values())
        if not (missing := {pair for pair in pairs if not self._has(pair)}):
            return
        device = self.runtime.device
        generator = as_generator(Builder(device)(self.model, self.runtime.precision))
        step = 1 if generator.has_large_codes else self.runtime.batch_size(self.size)
        if generator.has_large_codes:
            # The side with more pictures passes by once, so only the other's codes must stay.
            sides = (attrgetter("source"), attrgetter("reference"))
            pairs.sort(key=max(sides, key=lambda side: len(set(map(side, pairs)))))
        # The batches of an unbroken run, since kernels round differently in others.
        for batch in batches(pairs, step, f"{title}: generating"):
            if missing.isdisjoint(batch):
                continue
            sources = read_batch([pair.source for pair in batch], self.size).to(device)
            references = read_batch([pair.reference for pair in batch], self.size).to(device)
            rngs = [torch.Generator().manual_seed(seed_for(self.seed, pair.id)) for pair in batch]
            started = time.perf_counter()
            with self.runtime.autocast():
                outputs = generate_from(generator, sources, references, rngs)
            self.runtime.wait()
            seconds = (time.perf_counter() - started) / len(batch)
            if outputs.shape != sources.shape:
                raise ValueError(f"{self.model.name} gave {outputs.shape} for {sources.shape}.")
            for pair, output in zip(batch, outputs, strict=True):
                if pair in missing:
                    store(self.path(pair).with_suffix(".json"), seconds)
                    write(output, self.path(pair))
