import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from films import pixels, tilted
from PIL import Image
from publishers import insightface_pack
from skimage import data
from torch.testing import assert_close

from sys_core import FaceSet
from sys_core.building import Builder
from sys_core.faces import STANDARD_POINTS, regions, topology
from sys_core.faces.finding import face_in_crop, find_faces
from sys_core.faces.pose import mean_face
from sys_core.media import from_pillow, read, read_bytes
from sys_core.resolve import resolve
from sys_plugins.trackers.facemesh import starting
from sys_plugins.trackers.facemesh.toons import toon

SAMPLES = sorted(ROOT.glob("samples/test/*/*.jpg"))
WHOLE = ROOT / "samples/whole/collins.jpg"


def five(face):
    return torch.view_as_real(regions.five_points(face.landmarks))


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.stem)
def test_each_aligned_sample_has_one_face_where_it_was_aligned(tracker, path):
    (face,) = find_faces(tracker, read_bytes(path))
    assert (five(face).mean(0) - torch.tensor(STANDARD_POINTS).mean(0)).norm() < 4
    assert abs(regions.standard(face.landmarks)[1] - 128) < 10


def test_a_turned_picture_gives_turned_landmarks(tracker):
    picture = Image.open(WHOLE)
    (plain,), (turned,) = (find_faces(tracker, from_pillow(tilted(picture, x))) for x in (0, 30))
    middle, turn = 255.5 + 255.5j, np.exp(1j * np.pi / 6)
    wanted = middle + (regions.as_complex(plain.landmarks) - middle) * turn
    assert (regions.as_complex(turned.landmarks) - wanted).abs().mean() < 1.2


def test_a_tight_crop_and_small_faces_in_a_crowd_are_found(tracker):
    tight = Image.open(SAMPLES[-4]).crop((72, 95, 184, 220)).resize((448, 500))
    assert len(find_faces(tracker, from_pillow(tight))) == 1
    crowd = Image.fromarray(data.coffee()).resize((1800, 1200))
    places = [(100 + 400 * index, 150 + 250 * index) for index in range(4)]
    for path, place in zip(SAMPLES[-4:], places, strict=True):
        crowd.paste(Image.open(path).resize((56, 56)), place)
    found = sorted(face.box[:2] for face in find_faces(tracker, from_pillow(crowd)))
    assert np.abs(np.array(found) - places - [13, 18]).max() < 7


@pytest.mark.parametrize("name", ["coffee", "rocket", "brick", "gravel", "page", "clock"])
def test_things_are_no_faces(tracker, name):
    picture = Image.fromarray(getattr(data, name)()).convert("RGB")
    assert not find_faces(tracker, from_pillow(picture))


def test_new_drawn_faces_get_their_landmarks_and_masks(tracker):
    rng, errors, overlaps = np.random.default_rng(5), [], []
    for _ in range(8):
        picture, landmarks, mask = toon(Image.new("RGB", (256, 256), "teal"), rng)
        points = [*topology.EYES[0].outline, *topology.MOUTH.outline]
        errors.append(
            (find_faces(tracker, picture)[0].landmarks - landmarks)[points, :2].abs().mean()
        )
        ours, true = tracker.foreground(picture[None] / 255)[0] > 0.5, mask > 127
        overlaps.append((ours & true).sum() / (ours | true).sum())
    assert np.mean(errors) < 2 and np.mean(overlaps) > 0.9


def test_batching_changes_nothing(tracker, faces):
    crops = faces[..., 40:232, 32:224]
    assert_close(tracker.measure(crops)[0][1:], tracker.measure(crops[1:])[0], atol=1e-4, rtol=0)


def test_facemesh_agrees_with_mediapipe(tracker, judge):
    for path in ROOT.glob("samples/test/photo/*.jpg"):
        ours, theirs = (find_faces(model, read(path))[0] for model in (tracker, judge))
        assert (ours.landmarks - theirs.landmarks)[:, :2].norm(dim=1).mean() < 2.2
        assert (ours.expression - theirs.expression).abs().mean() < 0.05


def test_mediapipe_sits_on_published_points_without_its_package(judge, shared):
    points = json.loads((shared / "data/landmarks/points.json").read_bytes())
    for name in list(points)[:5]:
        found = find_faces(judge, read(shared / "data/landmarks" / name))[0].landmarks
        true = torch.tensor(points[name])
        error = (found[topology.IBUG, :2] - true)[17:].norm(dim=1).mean()
        assert error < 0.07 * (true[45] - true[36]).norm()
    assert "mediapipe" not in sys.modules


def test_facemesh_learns_from_a_teacher(monkeypatch):
    """The shipped weights stand in for both the teacher and the wheel."""
    shipped = Builder()(
        resolve(["tracker"], {"weights": str(ROOT / "plugins/pretrained/facemesh")}, "", Path())
    )
    monkeypatch.setattr(
        starting,
        "load",
        lambda net, name, _: net.load_state_dict(shipped.get_submodule(name).state_dict()),
    )
    Image.fromarray(data.coffee()).save("cup.png")
    node = {"type": "facemesh", "toons": 2, "wheel": "cup.png"}
    model = Builder().fresh(resolve(["tracker"], node, "model", Path()))
    model.teacher, rng = shipped, torch.Generator().manual_seed(0)
    model.prepare(faces := FaceSet({"photo": SAMPLES[-4:], "none": [Path("cup.png")]}), rng)
    batch = model.batch(faces, 8, rng)
    terms = model.loss(batch, 0, rng)
    # Labels that did not go along with their crops would put these far higher.
    assert terms["points"] < 1 and terms["box"] < 0.5 and terms["mask"] < 0.3
    sum(terms.values()).backward()
    assert all(p.grad is not None for p in model.parameters() if p.requires_grad)
    second = model.share(batch, 1, 2)  # three of the seven faces, and the one empty crop
    assert second["crops"].equal(batch["crops"][4:])
    assert second["landmarks"].equal(batch["landmarks"][4:])
    assert sum(model.loss(second, 0, rng).values()).isfinite()


def test_the_faces_command(sys_run):
    (entry,) = json.loads(sys_run("faces", WHOLE, "--json", "-o", "seen.png").out)
    (face,) = entry["faces"]
    assert entry["file"] == str(WHOLE) and np.shape(face["landmarks"]) == (478, 3)
    assert face["expression"]["mouthSmileLeft"] > 0.7
    rows, columns = np.nonzero((pixels("seen.png") != pixels(WHOLE)).any(2))
    assert [columns.min(), columns.max(), rows.max()] == pytest.approx(
        np.take(face["box"], [0, 2, 3]), abs=3
    )
    Image.new("RGB", (1, 1)).save("dot.png")
    assert json.loads(sys_run("faces", "dot.png", "--json").out)[0]["faces"] == []
    sys_run("faces", WHOLE, "--with", "mediapipe").refused("face_landmarker.task", "missing")


def test_the_default_tracker_needs_no_extra():
    blocked = "import sys; sys.modules.update(ai_edge_litert=None, insightface=None, cv2=None)"
    code = f"{blocked}; import sys_core.cli as c; sys.exit(c.main())"
    command = [sys.executable, "-c", code, "retarget", WHOLE, "--expression", "wink", "-o", "a.png"]
    assert subprocess.run(command, capture_output=True).returncode == 0


def test_insightface_reads_a_pack_in_its_publishers_layout(build, monkeypatch):
    (folder := Path("weights/buffalo_l")).mkdir(parents=True)
    insightface_pack(folder)
    monkeypatch.setenv("SYS_RUN_WEIGHTS", str(folder.parent.absolute()))
    model, view = build("tracker", "insightface"), torch.zeros(1, 3, 320, 320)
    view[0, 0, 80:88, 240:248] = 1
    ((places, _),) = model.detect(view)
    assert_close(places, torch.tensor([[0.5 - 0.5j, 1.5 * 40 / 160]]))
    crop = torch.zeros(1, 3, 192, 192)
    crop[0, 0, 96:104, 96:104] = 1
    landmarks, score = model.measure(crop)
    assert_close(landmarks[0, :, :2], mean_face()[:, :2] + 1 / 192, atol=2e-3, rtol=0)
    assert score > 0.9 > face_in_crop(model, torch.zeros(3, 256, 256)).score
