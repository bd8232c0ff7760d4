"""Which pictures are measured, in which pairs, and which are left to train on."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sys_core.data import FaceSet, pictures_in
from sys_core.errors import UserError, suggest
from sys_core.hashing import digest, file_digest
from sys_core.settings import Data, Train

MATRIX_SIDE = 6


@dataclass(frozen=True)
class Pair:
    source: Path
    reference: Path
    domain: str
    """The reference's; in retargeting, `self` or `cross`."""
    subject: str | None = None
    """The source's, where several sources show one person."""
    source_domain: str | None = None
    """If figures are to be broken down by it."""

    @property
    def id(self) -> str:
        return digest(file_digest(self.source), file_digest(self.reference))


@dataclass(frozen=True)
class Protocol:
    faces: FaceSet
    real: FaceSet
    pairs: list[Pair]
    matrix: list[list[Pair]]
    """A row a reference and a column a source, as in Styleverse's Figure 2. Shown, not measured."""

    @property
    def by_subject(self) -> bool:
        return self.pairs[0].subject is not None

    @property
    def everything(self) -> list[Pair]:
        """The pairs that are measured, then those that are shown."""
        return [*self.pairs, *(pair for line in self.matrix for pair in line)]

    def only(self, domain: str) -> Protocol:
        pairs = [pair for pair in self.pairs if pair.domain == domain]
        real = FaceSet({domain: self.real.domains[domain]}, self.real.size)
        return Protocol(self.faces, real, pairs, [])

    def digest(self) -> str:
        shown = [[pair.id for pair in row] for row in self.matrix]
        measured = [[p.id, p.domain, p.subject, p.source_domain] for p in self.pairs]
        return digest(measured, shown, self.real.digest())


def shuffled(paths: Sequence[Path], *seed: object) -> list[Path]:
    """An order that follows contents, so that renaming or moving files changes nothing."""
    return sorted(paths, key=lambda path: digest(seed, file_digest(path)))


def scan(data: Data) -> FaceSet:
    if not data.root:
        raise UserError("data.root is required: a folder that holds one folder for each domain.")
    return FaceSet.scan(Path(data.root), data.size)


def held_out(faces: FaceSet, share: float) -> FaceSet:
    """The same pictures whatever the seed, so that no seed trains on what another measures."""
    domains = {
        name: shuffled(paths, "holdout")[: math.ceil(share * len(paths))]
        for name, paths in faces.domains.items()
    }
    return FaceSet(domains, faces.size)


def check_names(faces: FaceSet, data: Data) -> None:
    for key in ("sources", "targets"):
        for name in set(getattr(data, key) or ()) - faces.domains.keys():
            raise UserError(
                f"data.{key}: {data.root} has no {name}. {suggest(name, faces.domains)}"
            )


def make_protocol(faces: FaceSet, data: Data, seed: int) -> Protocol:
    """Every source meets every target domain, whose pictures take turns as the reference."""
    check_names(faces, data)
    by_domain = [
        shuffled(faces.domains[name], seed, "source")[: data.limit]
        for name in dict.fromkeys(data.sources or faces.domains)
    ]
    sources = _interleaved(by_domain)
    targets = {
        name: shuffled(faces.domains[name], seed, "reference")
        for name in data.targets or faces.domains
    }
    pairs = []
    for index, source in enumerate(sources):
        for domain, paths in targets.items():
            first = index * data.references
            turn = (paths[(first + offset) % len(paths)] for offset in range(len(paths)))
            others = (path for path in turn if file_digest(path) != file_digest(source))
            pairs += [
                Pair(source, path, domain, None, source.parent.name if data.by_source else None)
                for path in itertools.islice(others, data.references)
            ]
    if not pairs:
        raise UserError(f"{data.root} has too few pictures to pair one with another.")

    references = _interleaved([[(p, name) for p in paths] for name, paths in targets.items()])
    references.sort(key=lambda reference: reference[0] in sources[:MATRIX_SIDE])
    matrix = [
        [Pair(source, *reference) for source in sources[:MATRIX_SIDE]]
        for reference in references[: max(MATRIX_SIDE, min(len(targets), 13))]
    ]
    real = FaceSet.scan(Path(data.real), data.size) if data.real else faces
    for name in targets.keys() - real.domains.keys():
        raise UserError(
            f"data.real: {data.real} has no folder {name}. Add it, or set data.targets."
        )
    return Protocol(faces, FaceSet({n: real.domains[n] for n in targets}, data.size), pairs, matrix)


def _interleaved[T](lists: Sequence[Sequence[T]]) -> list[T]:
    return [item for turn in itertools.zip_longest(*lists) for item in turn if item is not None]


def training_faces(data: Data, train: Train, protocol: Protocol | None) -> FaceSet:
    """The training pictures, less any that the experiment measures with."""
    found = FaceSet.scan(Path(train.data), data.size) if train.data else scan(data)
    domains = dict(found.domains)
    for domain, folder in train.extra.items():
        domains[domain] = [*domains.get(domain, ()), *pictures_in(Path(folder))]
    if protocol and protocol.by_subject:
        domains = {
            name: paths for name, paths in domains.items() if name not in protocol.faces.domains
        }
    measured = [*protocol.faces.paths, *protocol.real.paths] if protocol else []
    faces = FaceSet(domains, data.size).without(set(map(file_digest, measured)))
    if not faces.domains:
        raise UserError(
            "Every training picture is also measured. Give train.data other pictures than "
            "data.root's, or set train.data=null to hold a share of data.root out."
        )
    return faces
