"""StyleYourSmile's protocol (section 4.1): self and cross pairs of video frames, by subject."""

import math
from collections.abc import Sequence
from pathlib import Path

from sys_core.clips import clips_of
from sys_core.data import FaceSet
from sys_core.errors import UserError
from sys_core.experiment.protocol import MATRIX_SIDE, Pair, Protocol, check_names, shuffled
from sys_core.hashing import digest
from sys_core.settings import Data

SELF, CROSS = "self", "cross"


def held_out(faces: FaceSet, share: float) -> FaceSet:
    """Whole subjects, and the same ones whatever the seed."""
    names = sorted(faces.domains, key=lambda name: digest("holdout", name))
    kept = names[: math.ceil(share * len(names))]
    return FaceSet({name: faces.domains[name] for name in sorted(kept)}, faces.size)


def real_frames(pairs: Sequence[Pair], size: int) -> FaceSet:
    """The drivers of the self pairs, and those of the cross pairs."""
    real = {
        kind: list(dict.fromkeys(p.reference for p in pairs if p.domain == kind))
        for kind in (SELF, CROSS)
    }
    return FaceSet({kind: paths for kind, paths in real.items() if paths}, size)


def make_protocol(faces: FaceSet, data: Data, seed: int) -> Protocol:
    """A clip's first frame follows frames drawn from that clip, and as many from other subjects."""
    check_names(faces, data)
    clips = {}
    for name, paths in faces.domains.items():
        by_first = {clip[0]: clip for clip in clips_of(paths)}
        clips[name] = [
            by_first[first] for first in shuffled(list(by_first), seed, "clip")[: data.clips]
        ]
    subjects = sorted(data.sources or clips, key=lambda name: digest(seed, name))[: data.limit]

    def drivers(clip: Sequence[Path]) -> list[Path]:
        return shuffled(clip[1:] or clip, seed, "frame")[: data.frames]

    frames = {
        name: [frame for clip in clips[name] for frame in drivers(clip)]
        for name in data.targets or subjects
    }
    pairs = []
    for name in subjects:
        strangers = [frame for other, own in frames.items() if other != name for frame in own]
        for index, clip in enumerate(clips[name]):
            pairs += [
                Pair(clip[0], frame, SELF, name) for frame in drivers(clip) if frame != clip[0]
            ]
            others = shuffled(strangers, seed, name, index)[: data.frames]
            pairs += [Pair(clip[0], frame, CROSS, name) for frame in others]
    if not pairs:
        raise UserError(
            f"{data.root} has too few frames to pair. `sys-run prepare` makes them from videos."
        )

    matrix = [
        [Pair(clips[name][0][0], own[0], driver, name) for name in subjects[:MATRIX_SIDE]]
        for driver, own in list(frames.items())[:MATRIX_SIDE]
    ]
    return Protocol(faces, real_frames(pairs, faces.size), pairs, matrix)
