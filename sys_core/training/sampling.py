"""Seeded draws from a FaceSet, for `Trainable.batch`."""

from collections.abc import Sequence
from pathlib import Path

import torch
from cachetools import LRUCache, cached
from torch import Tensor

from sys_core.clips import clips_of, spread, unstyled
from sys_core.data import FaceSet
from sys_core.hashing import stamp
from sys_core.media import read_batch, read_bytes


@cached(LRUCache(1 << 30, lambda x: x.nbytes), lambda path, size: (path, stamp(path), size))
def kept_bytes(path: Path, size: int) -> Tensor:
    """A picture as (H, W, 3), decoded once: a GPU's step takes less time than decoding for it."""
    return read_bytes(path, size).permute(1, 2, 0)


def _pick(paths: Sequence[Path], rng: torch.Generator) -> Path:
    return paths[int(torch.randint(len(paths), (), generator=rng))]


def draw(faces: FaceSet, count: int, rng: torch.Generator) -> Tensor:
    """Images, each picture as likely as any other."""
    paths = faces.paths
    return read_batch([_pick(paths, rng) for _ in range(count)], faces.size)


def draw_by_domain(
    faces: FaceSet, chances: Tensor, count: int, rng: torch.Generator
) -> tuple[list[Path], Tensor]:
    """Paths and their domains' indices; `chances` has a weight for each domain."""
    domains = list(faces.domains.values())
    labels = torch.multinomial(chances.float(), count, replacement=True, generator=rng)
    return [_pick(domains[label], rng) for label in labels], labels


def draw_tempered(faces: FaceSet, count: int, rng: torch.Generator) -> tuple[list[Path], Tensor]:
    """The same, a domain being as likely as the root of its size."""
    sizes = torch.tensor([len(paths) for paths in faces.domains.values()])
    return draw_by_domain(faces, sizes.sqrt(), count, rng)


def draw_balanced(faces: FaceSet, count: int, rng: torch.Generator) -> tuple[Tensor, Tensor]:
    """Images and their domains' indices, each domain as likely as any other."""
    paths, labels = draw_by_domain(faces, torch.ones(len(faces.domains)), count, rng)
    return read_batch(paths, faces.size), labels


class FramePairs:
    """Two frames of one clip, and so of one style. A subject is as likely as the root of its size.

    Only `sources` frames of a clip serve as its source, so that few have to be encoded. The
    `plain` share of pairs are the frames as they were before `augment`.
    """

    def __init__(self, faces: FaceSet, sources: int, plain: float = 0) -> None:
        self.faces, self.plain = faces, plain
        clips = (clip for paths in faces.domains.values() for clip in clips_of(paths))
        self.sources = {path: own for c in clips for own in [spread(c, sources)] for path in c}

    def draw(self, rng: torch.Generator) -> tuple[Path, Path]:
        """The source and the target, which differ if the clip has another source."""
        (target,), _ = draw_tempered(self.faces, 1, rng)
        source = _pick([path for path in self.sources[target] if path != target] or [target], rng)
        if torch.rand((), generator=rng) < self.plain:
            return unstyled(source), unstyled(target)
        return source, target
