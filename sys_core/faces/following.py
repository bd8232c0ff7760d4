"""Follows one face through a video, across gaps and cuts."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from sys_core.faces import crops, finding, regions
from sys_core.faces.record import Face
from sys_core.faces.smoothing import Smoother
from sys_core.faces.topology import NOSE, OVAL, SKULL
from sys_core.interfaces import FaceTracker
from sys_core.video.reading import Frame

BATCH, BATCH_BYTES = 16, 100 << 20
DRIFT = 0.12
"""How far a face may stray in a crop that several frames share."""
OTHER_SCENE = 0.1
"""The mean change of a thumbnail after which faces are looked for afresh."""
CUT, LEAP = 5e-4, 0.6
OTHER_LOOK = 0.045
"""The median difference of two aligned faces' thumbnails, above which they may be two people."""
BONES = sorted({*SKULL, *NOSE, *OVAL[:11], *OVAL[26:]})
SEARCH_EVERY_SECONDS = 1


@dataclass(frozen=True)
class Sighting:
    frame: Frame
    face: Face | None
    starts_shot: bool = False
    """Whether this face may be another person's, or another camera's, than the one before."""


class _Seen(NamedTuple):
    frame: Frame
    scene: Tensor
    place: Tensor
    shape: Tensor


def batch_size(image: Tensor) -> int:
    """How many frames like this one to hold at a time."""
    return max(1, min(BATCH, BATCH_BYTES // image.numel()))


def _thumbnail(image: Tensor) -> Tensor:
    step = max(1, min(image.shape[1:]) // 48)
    return functional.adaptive_avg_pool2d(image[:, ::step, ::step] / 255, 12)


class Follower:
    """Wherever a shot begins, it takes the face that is `rank`th in size, counting from 0."""

    def __init__(self, tracker: FaceTracker, rank: int = 0) -> None:
        self.tracker, self.rank = tracker, rank
        self.crowd = 0
        self._others: list[Tensor] = []
        self.gaps: list[list[Fraction]] = []
        self.cuts: list[Fraction] = []
        self.seen = 0
        self._last: _Seen | None = None
        self._crop: Tensor | None = None
        self._lost, self._searched = True, -math.inf
        self._smoother = Smoother()

    def __call__(self, frames: Iterable[Frame]) -> Iterator[Sighting]:
        stream = iter(frames)
        for frame in stream:
            yield from self._batch([frame, *itertools.islice(stream, batch_size(frame.image) - 1)])

    @torch.no_grad()
    def _batch(self, frames: Sequence[Frame]) -> list[Sighting]:
        sightings = []
        ahead: list[Face] = []
        for index, frame in enumerate(frames):
            scene, face = _thumbnail(frame.image), None
            change = float((scene - self._last.scene).abs().mean()) if self._last else math.inf
            if not self._lost and change < OTHER_SCENE:
                ahead = ahead or self._measure(frames[index:])
                face = ahead.pop(0)
            if not face or face.score <= finding.PRESENT:
                face, ahead = self._search(frame, change >= OTHER_SCENE), []
            if not face:
                self._note_gap(frame)
                sightings.append(Sighting(frame, None))
                continue
            now = _Seen(
                frame, scene, regions.around(face.landmarks), face.pose.remove(face.landmarks)
            )
            if cut := self._is_cut(now, change):
                self._smoother = Smoother()
                self.cuts += [frame.time] if self._last else []
            seconds = float(frame.time - self._last.frame.time) if self._last else 0
            steady = Face(self._smoother(face, seconds), face.score)
            sightings.append(Sighting(frame, steady, cut))
            self._lost, self._last = False, now
            self.seen += 1
        faces = iter(finding.with_expressions(self.tracker, [s.face for s in sightings if s.face]))
        return [replace(s, face=next(faces)) if s.face else s for s in sightings]

    def _is_cut(self, now: _Seen, change: float) -> bool:
        """A pan or a flash changes the picture alone, and a grimace the face alone; a cut, both."""
        if not self._last:
            return True
        jump = float((now.shape - self._last.shape)[BONES].norm(dim=1).mean()) * change
        if self._lost:
            return jump > 3 * CUT
        if (leapt := bool(finding.apart(now.place, self._last.place) > LEAP)) or jump <= CUT:
            return leapt
        # A tossed head changes both as well, but looks the same once it is aligned.
        first, second = (crops.crop(x.frame.image, x.place, 12) for x in (now, self._last))
        return bool((first - second).abs().median() > OTHER_LOOK)

    def _measure(self, frames: Sequence[Frame]) -> list[Face]:
        assert self._last
        # A crop that stays put adds no jitter of its own.
        if self._crop is None or finding.apart(self._last.place, self._crop) > DRIFT / 3:
            self._crop = self._last.place
        images, places = [frame.image for frame in frames], self._crop.expand(len(frames), 2)
        landmarks, scores = finding.measure(self.tracker, images, places, DRIFT)
        return list(map(Face, landmarks, scores.tolist(), strict=True))

    def _search(self, frame: Frame, anew: bool) -> Face | None:
        thorough = not self._lost or frame.time - self._searched >= SEARCH_EVERY_SECONDS
        if thorough:
            self._searched = float(frame.time)
        faces = finding.find_faces(self.tracker, frame.image, thorough)
        places = [regions.around(face.landmarks) for face in faces]
        if anew or not self._last:
            self._others = places[: self.rank] + places[self.rank + 1 :]
            self.crowd = max(self.crowd, len(faces))
            return faces[self.rank] if self.rank < len(faces) else None
        # Within a shot, a face nearer to where someone else began is theirs.
        known = torch.stack([self._last.place, *self._others])
        gaps = [finding.apart(place, known) for place in places]
        ours = [index for index, gap in enumerate(gaps) if gap.argmin() == 0]
        return faces[min(ours, key=lambda index: float(gaps[index][0]))] if ours else None

    def _note_gap(self, frame: Frame) -> None:
        if not (self._lost and self.gaps):
            self.gaps.append([frame.time, frame.time])
        self.gaps[-1][1], self._lost = frame.time + frame.duration, True

    def report(self) -> str:
        """The gaps and cuts in words; empty if there were none."""
        spans = [f"{float(start):.2f}-{float(end):.2f} s" for start, end in self.gaps]
        cuts = [f"{float(time):.2f} s" for time in self.cuts]
        parts = [
            f"{words} {', '.join(items[:8])}" + (f" and {len(items) - 8} more" * (len(items) > 8))
            for words, items in (("no face at", spans), ("a new shot at", cuts))
            if items
        ]
        return "; ".join(parts)
