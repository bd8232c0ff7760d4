"""What the refiner learns from: a warped face beside the picture that it should have been.

A frame of a video is warped onto another frame of its clip. A still picture is warped away and
back, which shows the teeth and eyes of far more people, and of art.
"""

import re
from dataclasses import replace
from pathlib import Path

import torch
from scipy.spatial.transform import Rotation
from torch import Tensor
from torch.nn import functional

from sys_core import Batch, Code, Face, FaceSet, FaceTracker
from sys_core.clips import clips_of, unstyled
from sys_core.faces import crops, regions
from sys_core.faces.finding import face_in_crop
from sys_core.faces.pose import mirror_order
from sys_core.faces.topology import EYES, MOUTH
from sys_core.hashing import digest, file_digest, seed_for
from sys_core.media import as_bytes, read_batch
from sys_core.training.caching import stored
from sys_core.training.sampling import draw_tempered
from sys_plugins.generators.warp import motion
from sys_plugins.generators.warp.briefing import brief, square_around
from sys_plugins.generators.warp.drawing import Aim, drawn, laid_out
from sys_plugins.generators.warp.network import SIZE, enlarged, splatted
from sys_plugins.generators.warp.presets import Preset
from sys_plugins.generators.warp.reshaping import gaps, reshaped

CACHE_FORMAT = 2
"""Raise it when a lesson would come out differently."""
FRAME = re.compile(r".*-\d{6}")
"""How `prepare` names a video's frames."""
UNSTYLED_SHARE = 0.3
"""Of the restyled pairs, those that are taken as they were before."""
CANDIDATES = 3
"""Of so many pictures, the one with the most to teach is taken: blinks and teeth are rare."""


class Course:
    """Numbered lessons, each made when it is first asked for and then kept on disk."""

    def __init__(self, faces: FaceSet, tracker: FaceTracker, round_trips: float) -> None:
        def those(frames: bool) -> FaceSet:
            own = {
                name: [path for path in paths if bool(FRAME.fullmatch(path.stem)) == frames]
                for name, paths in faces.domains.items()
            }
            return FaceSet({name: paths for name, paths in own.items() if paths}, faces.size)

        self.tracker, self.frames, self.stills = tracker, those(True), those(False)
        clips = (clip for paths in self.frames.domains.values() for clip in clips_of(paths))
        self.clips = {path: clip for clip in clips for path in clip}
        self.round_trips = round_trips if self.clips and self.stills.paths else not self.clips
        self.key = digest(CACHE_FORMAT, faces.digest(), tracker.fingerprint, self.round_trips)

    def lesson(self, number: int) -> Batch:
        def make() -> Code:
            rng = torch.Generator().manual_seed(seed_for("lesson", number))
            is_trip = torch.rand((), generator=rng) < self.round_trips
            lesson = self._round_trip(rng) if is_trip else self._pair(rng)
            return {name: x[None] for name, x in lesson.items()}

        return stored(digest(self.key, number), make)

    def _picture(self, path: Path) -> Tensor:
        return read_batch([path], self.frames.size)[0]

    def _face(self, path: Path) -> Face:
        """A restyled frame's face is read off the plain one, where the tracker errs least."""

        def read() -> Code:
            face = face_in_crop(self.tracker, self._picture(plain))
            assert face.expression is not None
            return {"landmarks": face.landmarks, "expression": face.expression}

        inputs = file_digest(plain := unstyled(path)), self.frames.size, self.tracker.fingerprint
        code = stored(digest(CACHE_FORMAT, "face", *inputs), read)
        return Face(code["landmarks"], expression=code["expression"])

    def _pair(self, rng: torch.Generator) -> Code:
        (source,), _ = draw_tempered(self.frames, 1, rng)
        clip, face = self.clips[source], self._face(source)

        def news(path: Path) -> float:
            other = self._face(path)
            turn = (other.pose.degrees() - face.pose.degrees()).norm() / 25
            return float((_expression(other) - _expression(face)).norm() + turn)

        some = torch.randint(len(clip), (CANDIDATES,), generator=rng)
        target = max((clip[index] for index in some), key=news)
        # A portrait seldom blinks or shouts, so the calmer frame is more often the source.
        calm = _expression(face).norm() < _expression(self._face(target)).norm()
        if not calm and torch.rand((), generator=rng) < 0.6:
            source, target = target, source
        if torch.rand((), generator=rng) < UNSTYLED_SHARE:
            source, target = unstyled(source), unstyled(target)
        return self._onto(self._picture(source), self._face(source), target, rng)

    def _round_trip(self, rng: torch.Generator) -> Code:
        def parted(path: Path) -> float:
            face = self._face(path)
            return float(gaps(face.pose.remove(face.landmarks), MOUTH).max())

        target = max(draw_tempered(self.stills, CANDIDATES - 1, rng)[0], key=parted)
        image, face = self._picture(target), self._face(target)
        opens, lips, blinks, lids, turns = torch.rand(5, generator=rng).tolist()
        away = Preset(
            {},
            lips=0.25 * lips * (opens < 0.2),
            eyes=(-min(1, 0.3 + lids) * (blinks < 0.25),) * 2,
            stops_smiling=True,
        )
        code = laid_out(image, face, (), self.tracker) | {"effort": torch.ones(())}
        change = motion.named(code, away.code())
        angles = torch.randn(3, generator=rng) * torch.tensor([0.1, 0.2, 0]) * (turns < 0.5)
        turn = torch.from_numpy(Rotation.from_rotvec(angles.numpy()).as_matrix()).float()
        pose = face.pose._replace(rotation=turn @ face.pose.rotation)
        aim = Aim(reshaped(code["shape"], change), pose, away.code()["expression"], torch.zeros(2))
        there = replace(face, landmarks=pose.apply(aim.shape))
        return self._onto(drawn(image[None], code, aim), there, target, rng)

    def _onto(self, image: Tensor, face: Face, target: Path, rng: torch.Generator) -> Code:
        true = self._face(target)
        aim = Aim(true.pose.remove(true.landmarks), true.pose, _expression(true), torch.zeros(2))
        made = drawn(image[None], laid_out(image, face, (), self.tracker), aim)
        pictures = torch.cat([made, self._picture(target)])
        marks = torch.stack([face.landmarks, true.landmarks])
        if torch.rand((), generator=rng) < 0.5:
            pictures, marks = pictures.flip(2), marks[:, mirror_order()]
            marks[..., 0] = pictures.shape[2] - 1 - marks[..., 0]
        zoom, roll = torch.randn(2, generator=rng)
        square = square_around(marks[1])
        square[1] *= torch.polar((0.02 * zoom).exp(), 0.17 * roll)
        made, wanted = crops.crop(pictures, square, SIZE, "reflection", "bicubic").split(3)
        told = brief(self.tracker, marks[0], marks[1], square)

        # Two frames are framed and lit apart, which is no fault of the warp's.
        head = _blobs(told["points"], 0.13)
        wanted = wanted + ((made - wanted) * head).sum((1, 2), keepdim=True) / head.sum()
        outlines = [point for part in (*EYES, MOUTH) for point in part.outline]
        openings = _blobs(told["points"][outlines], 0.08)
        if unstyled(target) != target:
            # A style's grain differs from frame to frame, and the best guess at it is a blur.
            change = functional.avg_pool2d(wanted - made, 5, 1, 2, count_include_pad=False)
            wanted = (made + change).lerp(wanted, openings)
        inside = regions.into(marks[1], square)
        return told | {
            "pictures": as_bytes(made.clamp(0, 1)),
            "wanted": as_bytes(made.lerp(wanted, head).clamp(0, 1)),
            "openings": as_bytes(openings),
            "view": torch.view_as_real(regions.around(inside)),
            "parts": torch.stack([inside[part.outline, :2].mean(0) for part in (*EYES, MOUTH)]),
        }


def _expression(face: Face) -> Tensor:
    assert face.expression is not None
    return face.expression


def _blobs(points: Tensor, spread: float) -> Tensor:
    """A soft mask (1, SIZE, SIZE) around `points` (N, 2)."""
    sums = splatted(points[None], torch.ones(1, len(points), 1), SIZE // 4, spread)
    return enlarged(1 - (-2 * sums).exp(), SIZE)[0]
