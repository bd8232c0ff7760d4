"""Fits `warp`'s shape model to talking-head videos, one folder a subject.

    python experiments/recipes/warp_shapes.py data/videos plugins/pretrained/warp/shapes.safetensors

It needs the `mediapipe` tracker. Both parts have a closed form, so nothing is trained by steps.
"""

import sys
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

from sys_core.faces.following import Follower
from sys_core.faces.pose import Pose, mirror_order
from sys_core.faces.topology import POINTS
from sys_core.video.reading import Clip
from sys_plugins.trackers.mediapipe import MediaPipe

RIDGE = 2e-3
COMPONENTS, SIGNATURE = 80, 24


def measured(folder: Path, tracker: MediaPipe) -> list[tuple[Tensor, Tensor]]:
    """Shapes, and what explains them (coefficients, then yaw and pitch): as seen, and mirrored."""
    clips = map(Clip, sorted(folder.glob("*.mp4")))
    seen = torch.stack([s.face.landmarks for c in clips for s in Follower(tracker)(c) if s.face])
    both = []
    for landmarks in (seen, seen[:, mirror_order()] * torch.tensor([-1, 1, 1])):
        pose = Pose.of(landmarks)
        causes = torch.cat([tracker.expression(landmarks), pose.degrees()[:, :2] / 20], 1)
        both.append((pose.remove(landmarks).flatten(1).double(), causes.double()))
    return both


def fit(subjects: list[tuple[Tensor, Tensor]]) -> dict[str, Tensor]:
    # Within a subject, so that no one's own features are taken for an expression.
    shapes, causes = (torch.cat([s[part] - s[part].mean(0) for s in subjects]) for part in (0, 1))
    gram = causes.T @ causes / len(causes) + RIDGE * torch.eye(causes.shape[1])
    basis = torch.linalg.solve(gram, causes.T @ shapes / len(causes))[:-2]

    # Fisher's discriminant on what the coefficients leave unexplained.
    rests = [shape - cause[:, :-2] @ basis for shape, cause in subjects]
    pooled = torch.cat(rests)
    axes = torch.linalg.svd(pooled - pooled.mean(0), full_matrices=False).Vh[:COMPONENTS]
    within = torch.cat([rest - rest.mean(0) for rest in rests]) @ axes.T
    between = torch.stack([rest.mean(0) for rest in rests]) @ axes.T
    whiten = torch.linalg.inv(torch.linalg.cholesky(within.T.cov()))
    spread = torch.linalg.eigh(whiten @ between.T.cov() @ whiten.T).eigenvectors[:, -SIGNATURE:]
    identity = spread.T @ whiten @ axes
    # Scaled so that 1 lies midway, as a ratio, between one person's frames and two people.
    own, others = ((x @ axes @ identity.T).var(0).sum().mul(2).sqrt() for x in (within, between))
    identity /= (own * others).sqrt()
    return {"basis": basis.view(-1, POINTS, 3).half(), "identity": identity.half()}


if __name__ == "__main__":
    videos, out = map(Path, sys.argv[1:])
    judge = MediaPipe()
    folders = sorted(filter(Path.is_dir, videos.iterdir()))
    model = fit([subject for folder in folders for subject in measured(folder, judge)])
    save_file({name: x.contiguous() for name, x in model.items()}, out, {"format": "1"})
