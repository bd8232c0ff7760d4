from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from films import film, frames_of, pixels, tilted
from PIL import ExifTags, Image, ImageOps
from scipy.ndimage import laplace
from scipy.spatial.transform import Rotation

from sys_core import Face
from sys_core.animating import Portrait
from sys_core.faces.finding import find_faces
from sys_core.faces.pose import Pose
from sys_core.faces.topology import EXPRESSIONS, EYES, MOUTH
from sys_core.media import from_pillow, read_bytes
from sys_plugins.generators.warp import head

WHOLE = ROOT / "samples/whole/collins.jpg"
STERN = ROOT / "samples/test/oil_painting/washington.jpg"
SMILING, CALM = (ROOT / f"samples/test/photo/{name}.jpg" for name in ("collins", "lamarr"))


@pytest.fixture
def seen(tracker):
    def face(picture):
        picture = picture if isinstance(picture, Image.Image) else Image.open(picture)
        return find_faces(tracker, from_pillow(picture), thorough=False)[0]

    return face


def smile(face):
    return float(face.expression[EXPRESSIONS.index("mouthSmileLeft")])


def gap(face, opening):
    points = face.landmarks[:, :2]
    width = (points[opening.upper[0]] - points[opening.upper[-1]]).norm()
    return float((points[opening.lower] - points[opening.upper]).norm(dim=1).max() / width)


def roll(face):
    return float(face.pose.degrees()[2])


def test_a_smile_is_closed_and_changes_nothing_away_from_the_head(sys_run, seen):
    Image.open(ROOT / "samples/whole/mona_lisa.jpg").resize((701, 733)).save("odd.png")
    assert sys_run("retarget", "odd.png", "--expression", "smile", "-o", "out.png").status == 0
    before, after = seen("odd.png"), seen("out.png")
    assert smile(after) > smile(before) + 0.4 and gap(after, MOUTH) < 0.07
    rows, columns = np.nonzero((pixels("out.png") != pixels("odd.png")).any(2))
    changed = np.array([columns.min(), rows.min(), columns.max(), rows.max()])
    assert np.abs(changed - before.box).max() < 0.35 * (before.box[2] - before.box[0])


def test_the_judge_sees_each_expression(sys_run, judge):
    def read(path):
        values = find_faces(judge, read_bytes(path))[0].expression.tolist()
        return dict(zip(EXPRESSIONS, values, strict=True))

    plain = read(CALM)
    for name, coefficient in {
        "smile": "mouthSmileRight",
        "laugh": "mouthSmileLeft",
        "wink": "eyeBlinkLeft",
        "surprise": "jawOpen",
        "sad": "browInnerUp",
    }.items():
        sys_run("retarget", CALM, "--expression", name, "-o", "out.png")
        assert read("out.png")[coefficient] > plain[coefficient] + 0.15, name


def test_a_wink_shuts_one_eye(sys_run, seen):
    sys_run("retarget", CALM, "--expression", "wink", "-o", "out.png")
    left, right = (gap(seen("out.png"), eye) / gap(seen(CALM), eye) for eye in EYES)
    assert right < 0.6 and left > 0.85


@pytest.mark.parametrize("paper", ["white", "#f2ddb5"])
def test_teeth_take_the_tones_of_a_grey_or_sepia_print_and_its_grain_stays(sys_run, seen, paper):
    grain = np.random.default_rng(0).normal(0, 6, (512, 512))
    grey = pixels(Image.open(STERN).convert("L").resize((512, 512))) + grain
    ImageOps.colorize(Image.fromarray(grey.clip(0, 255).astype(np.uint8)), "black", paper).save(
        "in.png"
    )
    sys_run("retarget", "in.png", "--expression", "laugh", "-o", "out.png")
    assert gap(seen("out.png"), MOUTH) > 0.2
    before, after = pixels("in.png"), pixels("out.png")
    assert (
        np.abs(after[..., 2] - after[..., 0] * before[..., 2].sum() / before[..., 0].sum()).max()
        < 12
    )
    cheek = np.s_[290:340, 290:330, 1]
    assert laplace(after[cheek]).std() > 0.7 * laplace(before[cheek]).std()


def test_no_strength_and_the_still_model_change_nothing(sys_run):
    for how in (["--strength", 0], ["--with", "still"]):
        assert sys_run("retarget", WHOLE, "--driver", CALM, *how, "-o", "out.png").status == 0
        assert np.array_equal(pixels("out.png"), pixels(WHOLE))


def test_a_picture_drives_expression_and_pose_or_only_one(sys_run, seen):
    tilted(Image.open(SMILING), 12).save("driver.png")
    made = {}
    for only in ("null", "pose", "expression"):
        sys_run("retarget", CALM, "--driver", "driver.png", f"only={only}", "-o", "out.png")
        face = seen("out.png")
        made[only] = smile(face) > 0.6, abs(roll(face) - roll(seen("driver.png"))) < 3
    assert made == {"null": (True, True), "pose": (False, True), "expression": (True, False)}


def test_a_video_drives_from_its_first_pose_even_in_mid_smile(sys_run, seen):
    driver = Image.open(SMILING)
    film("driver.mp4", [tilted(driver, -5 + 1.5 * index) for index in range(9)])
    assert sys_run("retarget", CALM, "--driver", "driver.mp4", "-o", "out.mp4").status == 0
    first, *_, last = map(seen, frames_of("out.mp4")[1])
    assert [roll(first), roll(last)] == pytest.approx(
        [roll(seen(CALM)), roll(seen(CALM)) + 12], abs=2
    )
    assert smile(first) > 0.5 and gap(first, MOUTH) > 0.1


def test_sensor_noise_leaves_the_head_still(sys_run):
    rng, driver = np.random.default_rng(0), pixels(CALM)
    noisy = [(driver + rng.normal(0, 5, driver.shape)).clip(0, 255) for _ in range(24)]
    film("driver.mp4", [Image.fromarray(x.astype(np.uint8)) for x in noisy])
    sys_run("retarget", STERN, "--driver", "driver.mp4", "precision=bf16", "-o", "out.mp4")
    frames = [pixels(frame)[90:200, 80:180] for frame in frames_of("out.mp4")[1]]
    half_a_pixel = np.abs(np.diff(frames[0], axis=1)).mean() / 2
    assert max(np.abs(frame - frames[0]).mean() for frame in frames) < half_a_pixel


@pytest.mark.parametrize("turn", [(0, 20, 0), (0, -20, 0), (15, 0, 0), (0, 0, 25)])
def test_what_surrounds_a_turning_head_does_not_fold(build, seen, turn):
    warp, face, image = build("generator", "warp"), seen(WHOLE), read_bytes(WHOLE)
    before = face.pose
    rotation = torch.tensor(Rotation.from_euler("xyz", turn, degrees=True).as_matrix()).float()
    after = Pose(rotation @ before.rotation, before.scale, before.centre + torch.tensor([15, 0, 0]))
    code = {key: x[0] for key, x in warp.encode_portrait(image / 255, face).items()}
    moved = head.placed(code, code["shape"], before, after)
    (xy, xx), (yy, yx) = map(torch.gradient, head.displacement(code, moved, before, after))
    folded = (1 + xx) * (1 + yy) - xy * yx < 0
    left, top, right, bottom = map(round, Face(moved).box)
    folded[top - 3 : bottom + 3, left - 3 : right + 3] = False  # a nose may hide a cheek
    assert not folded.any()


def test_the_result_does_not_depend_on_earlier_frames(build, seen):
    warp = build("generator", "warp")
    portrait = Portrait(warp, read_bytes(STERN), [seen(STERN)], [], 0)
    first, _, again = (
        portrait.moved(warp.encode_expression(x, 1)) for x in ("wink", "laugh", "wink")
    )
    assert torch.equal(first, again)


def test_faces_are_chosen_by_size_number_or_box(sys_run):
    pair = Image.new("RGB", (576, 320))
    pair.paste(Image.open(STERN), (0, 30))
    pair.paste(Image.open(CALM).resize((320, 320)), (256, 0))
    pair.save("pair.png")

    def changed(*choice):
        finished = sys_run(
            "retarget", "pair.png", "--expression", "laugh", *choice, "-o", "out.png"
        )
        differs = pixels("out.png") != pixels(pair)
        return differs[:, :256].any(), differs[:, 256:].any(), "2 faces" in finished.err

    assert changed() == (False, True, True)
    assert changed("--face", 2) == changed("--box", "55,105,200,255") == (True, False, False)
    assert changed("--face", "all") == (True, True, False)
    sys_run("retarget", "pair.png", "--expression", "smile", "--face", 3, "-o", "a.png").refused(
        "has 2"
    )


def test_any_retargeting_generator_is_pasted_back_on_its_face(sys_run):
    sys_run("retarget", WHOLE, "--driver", CALM, "--with", "toys:Swap", "-o", "out.png")
    changed = (pixels("out.png") != pixels(WHOLE)).any(2)
    assert changed[80:170, 190:260].mean() > 0.95 and not changed[230:].any()


def test_an_expression_loops(sys_run):
    sys_run("retarget", STERN, "--expression", "laugh", "-o", "loop.gif")
    frames = [pixels(frame) for frame in frames_of("loop.gif")[1]]
    assert np.array_equal(frames[0], frames[-1]) and np.abs(frames[0] - pixels(STERN)).mean() < 3
    assert np.abs(frames[len(frames) // 2] - frames[0])[170:200, 100:150].mean() > 10
    assert Image.open("loop.gif").info["loop"] == 0


def test_a_folder_goes_on_past_a_picture_without_a_face(sys_run):
    Path("in").mkdir()
    Image.new("RGB", (90, 90)).save("in/a.png")
    Image.open(CALM).save("in/b.jpg")
    sys_run("retarget", "in", "--expression", "smile", "-o", "out").refused("a.png")
    assert [path.name for path in Path("out").iterdir()] == ["b.png"]


@pytest.mark.parametrize("name", ["out.png", "out.jpg", "out.webp"])
def test_pictures_are_marked_synthetic_and_lose_camera_data(sys_run, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "SecretCam"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSAreaInformation] = b"SecretPlace"
    Image.open(CALM).save("in.jpg", exif=exif, xmp=b"<a>SecretNote</a>", comment="SecretWords")
    sys_run("retarget", "in.jpg", "--expression", "smile", "-o", name)
    assert b"Secret" not in Path(name).read_bytes()
    assert b"digitalsourcetype/compositeWithTrainedAlgorithmicMedia" in Image.open(name).info["xmp"]
    for source, synthetic in ((name, True), ("in.jpg", False)):
        sys_run("faces", source, "-o", "seen.png")
        assert (b"digitalsourcetype" in Path("seen.png").read_bytes()) == synthetic


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["blank.png", "--expression", "smile"], ["No face", "blank.png"]),
        ([CALM, "--driver", "blank.png"], ["No face", "blank.png"]),
        ([CALM, "--driver", "blank.mp4"], [".mp4, .gif"]),
        ([CALM, "--driver", "absent.mp4"], ["absent.mp4"]),
        (["blank.mp4", "--expression", "smile"], ["must be a picture"]),
        ([CALM, "--expression", "smil"], ["Did you mean smile?"]),
        ([CALM, "--expression", "smile", "--with", "still"], ["--driver"]),
        ([CALM, "--expression", "smile", "--with", "adain"], ["stylize"]),
        ([CALM, "--expression", "smile", "tracker=insightface"], ["gives expression"]),
        ([CALM, "--expression", "smile", "--strength", "5"], ["strength"]),
        ([CALM, "--expression", "smile", "--face", "0"], ["from 1"]),
        ([CALM, "--expression", "smile", "--box", "300,300,400,400"], ["256 by 256"]),
        ([CALM, "--expression", "smile", "--box", "1,2,3"], ["four numbers"]),
    ],
)
def test_bad_requests(sys_run, arguments, words):
    (blank := Image.new("RGB", (64, 64))).save("blank.png")
    film("blank.mp4", [blank] * 2)
    sys_run("retarget", *arguments, "-o", "out.png").refused(*words)
    assert not Path("out.png").exists()
