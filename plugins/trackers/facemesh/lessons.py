"""What facemesh learns from: pictures that a teacher labelled, restyled copies, and drawn faces."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sys_core import FaceSet, FaceTracker, Generator, UserError
from sys_core.data import NO_FACES
from sys_core.faces import finding, regions, resize
from sys_core.faces.pose import mirror_order
from sys_core.media import as_bytes, as_float, read_bytes, to_pillow
from sys_core.progress import progress
from sys_plugins.trackers.facemesh.toons import SIZE, toon

USUAL_PLACE = regions.square(127.5, 150, 230)
AGREEMENT = 0.02
"""How far, in face widths, the labels of a picture and of its mirror image may differ."""


@dataclass(frozen=True)
class Lesson:
    picture: Tensor  # (3, 256, 256), 8-bit
    landmarks: Tensor
    exact: bool
    """If not, the landmarks only say where the face is."""
    mask: Tensor | None = None  # (1, 256, 256), 8-bit

    def mirrored(self) -> Lesson:
        mask = None if self.mask is None else self.mask.flip(2)
        return Lesson(self.picture.flip(2), mirrored(self.landmarks), self.exact, mask)


def mirrored(landmarks: Tensor) -> Tensor:
    return landmarks[..., mirror_order(), :] * torch.tensor([-1, 1, 1]) + torch.tensor(
        [SIZE - 1, 0, 0]
    )


def load(path: Path) -> Tensor:
    return read_bytes(path, SIZE)


def label(teacher: FaceTracker, paths: Sequence[Path], trusted: bool) -> list[Lesson]:
    """The mean of the teacher's answers for each aligned crop and for its mirror image."""
    lessons = []
    for picture in map(load, progress(paths, "labelling")):
        both, presence = finding.measure(
            teacher, [picture, picture.flip(2)], USUAL_PLACE.expand(2, 2)
        )
        first, second = both[0], mirrored(both[1])
        width = float(regions.around(first)[1].abs()) * 2 / regions.MARGIN
        gap = float((first - second)[:, :2].norm(dim=1).mean()) / width
        exact = trusted and gap < AGREEMENT and bool(presence.min() > finding.PRESENT)
        if gap < 4 * AGREEMENT:
            lessons.append(Lesson(picture, (first + second) / 2, exact))
    return lessons


def restyle(
    augmenter: Generator, pictures: Sequence[Tensor], styles: Sequence[Tensor], rng: torch.Generator
) -> list[Tensor]:
    device = next(augmenter.parameters()).device
    made = []
    for pair in zip(progress(pictures, "restyling"), styles, strict=True):
        picture, style = (as_float(image)[None].to(device) for image in pair)
        codes = augmenter.encode_source(picture), augmenter.encode_reference(style)
        made.append(as_bytes(augmenter.generate(*codes, [rng])[0]).cpu())
    return made


@dataclass(frozen=True)
class Course:
    groups: dict[str, list[Lesson]]
    empty: list[Tensor]
    decoys: list[tuple[Tensor, Tensor]]
    """Pictures without a face, each with a region that a detector took for one."""


def gather(
    faces: FaceSet,
    *,
    teacher: FaceTracker,
    rough_teacher: FaceTracker | None,
    rough: Collection[str],
    photos: Collection[str],
    segment: Callable[[Tensor], Tensor],
    miner: FaceTracker,
    augmenter: Generator | None,
    restyled: int,
    toons: int,
    rng: torch.Generator,
) -> Course:
    if NO_FACES not in faces.domains:
        raise UserError(f"facemesh needs pictures without a face, as the domain `{NO_FACES}`.")
    empty = list(map(load, faces.domains[NO_FACES]))
    groups = {}
    for domain, paths in faces.domains.items():
        if domain in rough:
            groups[domain] = label(rough_teacher or teacher, paths, False)
        elif domain != NO_FACES:
            groups[domain] = label(teacher, paths, True)
    for domain in groups.keys() & photos:
        groups[domain] = [
            replace(lesson, mask=as_bytes(segment(as_float(lesson.picture)[None])[0]))
            for lesson in groups[domain]
        ]
    originals = [lesson for name in photos for lesson in groups.get(name, ()) if lesson.exact]
    if not originals:
        raise UserError(f"The teacher found no face in the domains {', '.join(photos)}.")

    numbers = np.random.default_rng(int(torch.randint(1 << 62, (), generator=rng)))
    art = [paths for name, paths in faces.domains.items() if name not in (*photos, NO_FACES)]
    if augmenter and art and restyled:
        chosen = [originals[index] for index in numbers.integers(len(originals), size=restyled)]
        sources = [
            *(lesson.picture for lesson in chosen),
            *empty[:: 1 + 8 * len(empty) // restyled],
        ]
        styles = [art[index % len(art)] for index in range(len(sources))]
        made = restyle(
            augmenter,
            sources,
            [load(paths[int(numbers.integers(len(paths)))]) for paths in styles],
            rng,
        )
        groups["restyled"] = [replace(a, picture=b) for a, b in zip(chosen, made, strict=False)]
        empty += made[restyled:]

    # Blinks, gapes and grimaces are few, so they are met again as a group of their own.
    expressions = teacher.expression(torch.stack([lesson.landmarks for lesson in originals]))
    oddness = ((expressions - expressions.mean(0)) / (expressions.std(0) + 0.1)).amax(1)
    groups["rare"] = [originals[index] for index in oddness.topk(len(originals) // 7).indices]

    def drawn() -> Lesson:
        backdrop = as_float(empty[numbers.integers(len(empty))])[None]
        backdrop = resize(resize(backdrop, int(numbers.choice([2, 8, 32, 256]))), SIZE)
        picture, landmarks, mask = toon(to_pillow(backdrop[0]), numbers)
        return Lesson(picture, landmarks, True, mask)

    groups["toons"] = [drawn() for _ in range(toons)]
    # Turned and enlarged, the same pictures fool even a detector that has learnt from them.
    decoys = []
    for index, picture in enumerate(progress(empty, "mining")):
        picture = as_bytes(resize(as_float(picture.rot90(index, (1, 2)))[None], 384)[0])
        decoys += [(picture, place) for place in finding.candidates(miner, picture)[0]]
    return Course({name: group for name, group in groups.items() if group}, empty, decoys)
