"""`faces`: what a tracker sees in pictures and videos."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from sys_core.commands.choosing import Overrides, choose_tracker
from sys_core.commands.files import claim_outputs, inputs_of, like
from sys_core.data import is_video
from sys_core.faces import Face
from sys_core.faces.finding import find_faces
from sys_core.faces.following import Follower
from sys_core.faces.overlay import overlay
from sys_core.faces.topology import EXPRESSIONS
from sys_core.interfaces import FaceTracker
from sys_core.pictures import is_clip
from sys_core.progress import progress
from sys_core.provenance import is_synthetic
from sys_core.stills import Picture
from sys_core.video.reading import Clip, Frame
from sys_core.video.writing import write_video

Json = dict[str, Any]


def faces(
    source: Path,
    out: Path | None = None,
    *,
    tracker: str | None = None,
    overrides: Overrides = (),
    force: bool = False,
) -> list[Json]:
    """An entry for each picture, and for each frame of a video. `out` gets the overlays."""
    inputs, outputs = inputs_of(source), {}
    if out:
        outputs = claim_outputs(source, inputs, out, like, [], force)
    model = choose_tracker(tracker, overrides).tracker
    entries: list[Json] = []
    for path in progress(inputs, "files", len(inputs)):
        if is_video(outputs[path]) if out else is_clip(path):
            frames = _tracked(model, clip := Clip(path), entries.append, bool(out))
            if out:
                write_video(frames, outputs[path], clip, is_synthetic(path))
            deque(frames, 0)
        else:
            found = find_faces(model, (picture := Picture.read(path)).image)
            entries.append({"file": str(path), "faces": _described(found)})
            if out:
                picture.repainted(overlay(picture.image, found)).write(
                    outputs[path], is_synthetic(path)
                )
    return entries


def _tracked(
    tracker: FaceTracker, clip: Clip, note: Callable[[Json], None], draws: bool
) -> Iterator[Frame]:
    for seen in progress(Follower(tracker)(clip), clip.path.name, clip.length):
        found, frame = [seen.face] if seen.face else [], seen.frame
        note({"file": str(clip.path), "time": float(frame.time), "faces": _described(found)})
        yield replace(frame, image=overlay(frame.image, found)) if draws else frame


def _described(found: Sequence[Face]) -> list[Json]:
    def rounded(names: Sequence[str], values: Sequence[float]) -> dict[str, float]:
        return {name: round(value, 3) for name, value in zip(names, values, strict=True)}

    return [
        {
            "box": [round(side, 2) for side in face.box],
            "score": round(face.score, 3),
            "pose": rounded(("yaw", "pitch", "roll"), face.pose.degrees().tolist()),
            "expression": None
            if face.expression is None
            else rounded(EXPRESSIONS, face.expression.tolist()),
            "landmarks": face.landmarks.double().round(decimals=2).tolist(),
        }
        for face in found
    ]


def as_text(entries: Sequence[Json]) -> str:
    lines = []
    for entry in entries:
        where = entry["file"] + (f" at {entry['time']:.2f} s" if "time" in entry else "")
        lines += [
            f"{where}: face {number}, --box {','.join(f'{side:.0f}' for side in face['box'])}, "
            + ", ".join(f"{name} {round(angle)}" for name, angle in face["pose"].items())
            for number, face in enumerate(entry["faces"], 1)
        ] or [f"{where}: no face"]
    return "\n".join(lines)
