"""How often trackers find faces, and how well they place them.

    python benchmarks/tracking.py --faces faces_test --none no_faces --landmarks landmarks

`--faces` holds a folder for each domain, one face a picture. `--landmarks` holds pictures and
points.json, which maps each name to iBUG's 68 points.
"""

import argparse
import json
import tempfile
from pathlib import Path
from statistics import fmean

import torch

from sys_core import FaceSet, FaceTracker, stylize
from sys_core.commands.choosing import choose_tracker
from sys_core.data import pictures_in
from sys_core.faces.finding import find_faces
from sys_core.faces.topology import IBUG
from sys_core.media import read_batch, read_bytes


def found(tracker: FaceTracker, paths: list[Path]) -> str:
    return f"{sum(bool(find_faces(tracker, read_bytes(path))) for path in paths)} of {len(paths)}"


def errors(tracker: FaceTracker, folder: Path) -> dict[str, torch.Tensor]:
    """Each point's distance over that of the outer eye corners, for the faces that it found."""
    result = {}
    for name, points in json.loads((folder / "points.json").read_bytes()).items():
        true = torch.tensor(points)
        eyes = (true[45] - true[36]).norm()
        faces = find_faces(tracker, read_bytes(folder / name))
        gaps = [(face.landmarks[IBUG, :2] - true).norm(dim=1) / eyes for face in faces]
        if gaps and (best := min(gaps, key=torch.mean)).mean() < 0.5:
            result[name] = best
    return result


def mask_overlap(tracker: FaceTracker, photos: Path) -> float:
    """Intersection over union of each photo's mask and that of its copy in three other domains."""
    overlaps = []
    for domain in ("sketch", "engraving", "oil_painting"):
        with tempfile.TemporaryDirectory() as folder:
            stylize(photos, domain=domain, out=folder)
            for pair in zip(pictures_in(photos), pictures_in(Path(folder)), strict=True):
                first, second = tracker.foreground(read_batch(pair, 256)) > 0.5
                overlaps.append(float((first & second).sum() / (first | second).sum()))
    return fmean(overlaps)


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    for option in ("--faces", "--none", "--landmarks"):
        parser.add_argument(option, type=Path, required=True)
    parser.add_argument("--trackers", nargs="+", default=["facemesh", "mediapipe"])
    options = parser.parse_args()
    placed = {}
    for name in options.trackers:
        model = choose_tracker(name, []).tracker
        for domain, paths in FaceSet.scan(options.faces).domains.items():
            print(f"{name}, {domain}: {found(model, list(paths))}")
        print(f"{name}, a face where there is none: {found(model, pictures_in(options.none))}")
        if model.gives_foreground:
            print(f"{name}, masks overlap by {mask_overlap(model, options.faces / 'photo'):.3f}")
        placed[name] = errors(model, options.landmarks)
    common = set.intersection(*map(set, placed.values()))
    for name, own in placed.items():
        whole, inner = (
            fmean(float(own[key][first:].mean()) for key in common) for first in (0, 17)
        )
        print(
            f"{name}: found {len(own)}; on the {len(common)} that all found, error {whole:.2%} "
            f"for 68 points and {inner:.2%} for the 51 inside the outline"
        )
