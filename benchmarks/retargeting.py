"""Measures what `sys-run retarget` writes, with `mediapipe` and a face recogniser as judges.

    python benchmarks/retargeting.py --drivers clips --portraits pictures --old old_pictures -o out

The outputs stay in `out`, to be looked at. `--with plain_warp` measures another generator.
"""

import argparse
import functools
import itertools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from sys_core import Face, UserError, retarget
from sys_core.building import Builder
from sys_core.commands.choosing import choose_tracker
from sys_core.data import VIDEO_SUFFIXES, files_in, pictures_in
from sys_core.faces import crops
from sys_core.faces.finding import PRESENT, face_in, largest_face
from sys_core.faces.topology import EXPRESSIONS
from sys_core.media import as_bytes, as_float, read_bytes, write
from sys_core.resolve import resolve
from sys_core.video.reading import USUAL_RATE, Clip, Frame
from sys_core.video.writing import write_video

EVERY, LPIPS_EVERY = 3, 12
Animate = Callable[..., object]
SMILES = [EXPRESSIONS.index(f"mouthSmile{side}") for side in ("Left", "Right")]


class Judge:
    def __init__(self, recogniser: str) -> None:
        self.mediapipe, self.finder = (choose_tracker(x, []).tracker for x in ("mediapipe", None))
        node = {"type": "arcface", "model": recogniser}
        self.encoder = Builder()(resolve(["identity_encoder"], node, "recogniser", Path()))
        self.lpips = Builder()(resolve(["metric"], "lpips", "metric", Path()))

    def distance(self, image: Tensor, true: Tensor) -> float:
        """LPIPS between whole frames, at 256 px."""
        ours, theirs = (crops.resize(as_float(x)[None], 256).clamp(0, 1) for x in (image, true))
        return float(self.lpips.measure(ours, theirs, theirs))

    def face(self, image: Tensor, near: Face | None = None) -> Face:
        """MediaPipe's reading. Its own detector misses art, so it is shown where to look."""
        if not (near := near or largest_face(self.finder, image)):
            raise UserError("No face.")
        return face_in(self.mediapipe, image, near.box)

    def identity(self, image: Tensor, face: Face) -> Tensor:
        return self.encoder.identity(crops.standard_crop(image, face.landmarks, 256)[None])[0]


def motion(face: Face) -> tuple[Tensor, Tensor]:
    assert face.expression is not None
    return face.expression[1:], face.pose.degrees()


def self_retargeting(animate: Animate, judge: Judge, drivers: list[Path], out: Path) -> None:
    """Each clip's first frame follows the clip."""
    rows, distances = [], []
    for driver in drivers:
        write(first := next(iter(Clip(driver))).image, source := out / f"{driver.stem}.png")
        animate(source, driver=driver, out=(made := out / f"self-{driver.stem}.mp4"))
        still = true = ours = judge.face(first)
        own = []
        frames = enumerate(zip(Clip(driver), Clip(made), strict=True))
        for index, (real, frame) in itertools.islice(frames, 1, None, EVERY):
            if index % LPIPS_EVERY == 1 + EVERY:
                distances.append([judge.distance(x, real.image) for x in (frame.image, first)])
            true, ours = judge.face(real.image, true), judge.face(frame.image, ours)
            pairs = [zip(motion(face), motion(true), strict=True) for face in (ours, still)]
            own.append([[float((a - b).norm()) for a, b in pair] for pair in pairs])
        print(f"  {driver.name}: expression and pose {np.divide(*np.mean(own, 0)).round(2)}")
        rows += own
    error, floor = np.mean(rows, 0)
    print(f"self, {len(rows)} frames: {error.round(3)} against {floor.round(3)} for the still")
    print(f"self, as shares of the still: {(error / floor).round(3)}")
    lpips, unmoved = np.mean(distances, 0)
    print(f"LPIPS, {len(distances)} frames: {lpips:.3f}, or {lpips / unmoved:.3f} of the still's")


def across_identities(
    animate: Animate, judge: Judge, drivers: list[Path], portraits: list[Path], out: Path
) -> None:
    """Each portrait follows four seconds of one clip; the clips take turns."""
    shorts = [out / f"short-{driver.stem}.mp4" for driver in drivers]
    for driver, short in zip(drivers, shorts, strict=True):
        write_video(itertools.takewhile(lambda frame: frame.time < 4, Clip(driver)), short)
    scores = {}
    for portrait, driver in zip(portraits, itertools.cycle(shorts)):
        try:
            animate(portrait, driver=driver, out=(made := out / f"cross-{portrait.stem}.mp4"))
        except UserError as error:
            print(f"  {error}")
            continue
        face = judge.face(image := read_bytes(portrait))
        wanted = judge.identity(image, face)
        frames = [frame.image for frame in itertools.islice(Clip(made), 5, None, 10)]
        scores[portrait.name] = np.mean(
            [float(judge.identity(x, judge.face(x, face)) @ wanted) for x in frames]
        )
    worst = ", ".join(
        f"{name} {scores[name]:.2f}" for name in sorted(scores, key=scores.__getitem__)[:3]
    )
    print(f"cross, {len(scores)} portraits: {np.mean(list(scores.values())):.3f}; worst {worst}")


def smiling(animate: Animate, judge: Judge, portraits: list[Path], out: Path) -> None:
    rows = []
    for portrait in portraits:
        animate(portrait, expression="smile", out=(made := out / f"smile-{portrait.stem}.png"))
        before, after = map(read_bytes, (portrait, made))
        faces = (first := judge.face(before)), judge.face(after, first)
        same = judge.identity(before, faces[0]) @ judge.identity(after, faces[1])
        smiles = [
            float(motion(f)[0][[i - 1 for i in SMILES]].mean()) * (f.score > PRESENT) for f in faces
        ]
        rows.append([*smiles, float(same)])
    was, now, identity = np.transpose(rows)
    for level in (0.3, 0.5):
        print(
            f"smile over {level}: {(now > level).sum()} of {len(rows)}, from {(was > level).sum()}"
        )
    print(f"smile: identity {identity.mean():.3f}, at least {identity.min():.3f}")


def jitter(animate: Animate, driver: Path, out: Path) -> None:
    """A still driver with noise of 5 levels in 255; the head's motion is read by optical flow."""
    first, rng = as_float(next(iter(Clip(driver))).image), torch.Generator().manual_seed(0)
    noisy = (as_bytes(first + torch.randn(first.shape, generator=rng) / 51) for _ in range(100))
    frames = (Frame(image, i / USUAL_RATE, 1 / USUAL_RATE) for i, image in enumerate(noisy))
    write_video(frames, out / "noise.mp4")
    write(crops.resize(first[None], 512)[0], source := out / "noise.png")
    animate(source, driver=out / "noise.mp4", out=(made := out / "steady.mp4"))
    heads = torch.stack([frame.image[1, 128:384, 128:384].float() for frame in Clip(made)])
    slopes = torch.stack(torch.gradient(heads.mean(0))).flatten(1).T
    shifts = torch.linalg.lstsq(slopes, (heads - heads[0]).flatten(1).T).solution
    print(f"  {driver.name}: noise moves the head by at most {shifts.norm(dim=0).max():.2f} px")


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for option in ("--drivers", "--portraits", "--old", "-o"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--recogniser", default="sface.onnx")
    parser.add_argument("--with", dest="model", default="warp")
    options = parser.parse_args()
    animate = functools.partial(retarget, model=options.model)
    torch.set_grad_enabled(False)
    judges, clips = Judge(options.recogniser), files_in(options.drivers, VIDEO_SUFFIXES)
    self_retargeting(animate, judges, clips, options.o)
    smiling(animate, judges, pictures_in(options.old), options.o)
    for clip in clips:
        jitter(animate, clip, options.o)
    across_identities(animate, judges, clips, pictures_in(options.portraits), options.o)
