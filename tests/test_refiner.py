"""`warp`'s refiner and still backdrop, against `plain_warp`, and their training."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from films import film, frames_of, pixels, tilted
from PIL import Image, ImageOps

from sys_core import FaceSet, checkpoint, retarget
from sys_core.animating import Portrait
from sys_core.experiment.plan import plan
from sys_core.faces.finding import face_in_crop, largest_face
from sys_core.faces.topology import MOUTH
from sys_core.media import read_batch, read_bytes
from sys_plugins.generators.warp.critic import Critic
from sys_plugins.generators.warp.lessons import Course
from sys_plugins.generators.warp.mending import mend
from sys_plugins.generators.warp.network import SIZE, Refiner, Repair, splatted

STERN = ROOT / "samples/test/oil_painting/washington.jpg"
SMILING, CALM = (ROOT / f"samples/test/photo/{name}.jpg" for name in ("collins", "lamarr"))
SHIPPED = ROOT / "plugins/pretrained/warp" / checkpoint.MAIN


def test_refine_off_is_the_plain_warp():
    refined, off, plain = (
        np.asarray(retarget(CALM, driver=SMILING, **how))
        for how in ({}, {"refine": False}, {"model": "plain_warp"})
    )
    assert np.array_equal(off, plain) and not np.array_equal(refined, plain)


def test_a_mouth_that_was_shut_reopens_nearer_to_the_real_one(build, tracker):
    retarget(SMILING, expression="frown", model="plain_warp", out="shut.png")
    x, y = largest_face(tracker, read_bytes(SMILING)).landmarks[MOUTH.outline, :2].mean(0).int()
    lpips, true = build("metric", "lpips"), read_batch([SMILING], 256)
    mouth = np.s_[..., y - 24 : y + 24, x - 40 : x + 40]
    refined, plain = (
        lpips.measure(made.tensor()[None][mouth], true[mouth], true[mouth])
        for made in (retarget("shut.png", driver=SMILING, refine=x) for x in (True, False))
    )
    assert refined < 0.97 * plain


def test_the_backdrop_stays_still_behind_a_tilting_head():
    portrait = ROOT / "samples/whole/collins.jpg"
    driver, beside = tilted(Image.open(SMILING), 20), np.s_[10:70, 315:345]
    refined, plain = (
        np.abs(pixels(retarget(portrait, driver=driver, refine=x).pil()) - pixels(portrait))[beside]
        for x in (True, False)
    )
    assert plain.mean() > 1 and refined.mean() < 0.1 * plain.mean()


def test_an_opaque_face_stays_opaque_and_gains_no_halo():
    source = Image.open(STERN).convert("RGBA")
    rows, columns = np.mgrid[:256, :256]
    away = np.hypot(rows - 145, columns - 128)
    source.putalpha(Image.fromarray(np.uint8(255 * (away < 95))))
    alpha = np.asarray(retarget(source, expression="laugh"))[..., 3]
    assert alpha[away < 80].min() >= 254 and alpha[away > 112].max() <= 1


class Known(Refiner):
    """Reads a tenth of the square's side to the right, and paints the top left quarter white."""

    def forward(self, pictures, points, moves, cues):
        flow, added = torch.zeros(1, 2, 48, 48), torch.zeros(1, 3, SIZE, SIZE)
        flow[:, 0], added[..., : SIZE // 2, : SIZE // 2] = 0.2, 1
        return Repair(flow, 1 - added[:, :1], added)


@pytest.mark.parametrize(("zoom", "left"), [(0.5, 90), (3, 60), (2, -150)])
def test_a_repair_lands_on_a_face_of_any_size_even_at_the_edge(tracker, zoom, left):
    after = zoom * face_in_crop(tracker, read_batch([CALM], 256)[0]).landmarks
    after[:, 0] += left
    before = after.clone()
    before[MOUTH.lower, 1] -= 4 * zoom
    ramp = torch.arange(1000.0).expand(3, 900, -1) / 2000
    mend(picture := ramp.clone(), before, after, Known(), tracker)
    (low, high), face = after[:, :2].aminmax(dim=0), after[:, 1].max() - after[:, 1].min()
    x, y = ((low + high) / 2).int()
    near, far = int(0.15 * face), int(0.8 * face)
    assert picture[:, y - near, x - near].min() > 0.99
    shift = 2000 * (picture - ramp)[0, y + near, x + near]
    assert float(shift) == pytest.approx(0.13 * float(face), rel=0.06)
    assert picture[:, :, x + far :].equal(ramp[:, :, x + far :])


@pytest.mark.parametrize("count", [1, 2])
def test_landmarks_are_drawn_as_gaussians(count):
    points, values = torch.rand(count, 5, 2) * 2 - 1, torch.randn(count, 5, 3)
    axis = np.linspace(-1, 1, 33)[1::2]
    x, y = points.numpy().transpose(2, 0, 1)[..., None, None]
    blobs = np.exp(-((axis - x) ** 2 + (axis[:, None] - y) ** 2) / 0.2**2)
    wanted = np.einsum("bnhw,bnc->bchw", blobs, values)
    np.testing.assert_allclose(splatted(points, values, 16, 0.2), wanted, atol=1e-5)


@torch.no_grad()
def test_whatever_its_weights_it_keeps_grey_grey_and_an_unmoved_face_as_it_is():
    torch.manual_seed(0)
    refiner = Refiner()
    for layer in (refiner.to_flow, refiner.to_paint):
        layer.weight.normal_()
    grey = pixels(ImageOps.grayscale(Image.open(CALM)).resize((SIZE, SIZE))) / 255
    picture, points = torch.tensor(grey).float().expand(1, 3, -1, -1), torch.rand(1, 478, 2) - 0.5
    moved, unmoved = (
        refiner(picture, points, x * torch.ones(1, 478, 5), torch.zeros(1, 108)) for x in (0.02, 0)
    )
    assert moved.added.abs().max() > 0.05 and moved.added.std(1).max() < 1e-4
    assert not unmoved.flow.any() and not unmoved.added.any() and unmoved.kept.eq(1).all()


def test_the_critic_and_the_refiner_each_learn_from_their_own_loss_alone():
    critic, made = Critic([8]), torch.rand(2, 8, 6, 6, requires_grad=True)
    for loss, ours in zip(critic([made], [torch.rand(2, 8, 6, 6)]), (True, False), strict=True):
        slope, *others = torch.autograd.grad(loss, [made, *critic.parameters()], allow_unused=True)
        assert (slope is not None) == ours and all((x is None) == ours for x in others)


@pytest.fixture
def people():
    (folder := Path("people/anna")).mkdir(parents=True)
    for index in range(3):
        frame = tilted(Image.open(SMILING), 8 * index, (5 * index, 0))
        frame.save(folder / f"talk-{index:06}.png")
    Path("people/art").mkdir()
    Image.open(STERN).save("people/art/washington.png")
    return FaceSet.scan(Path("people"))


@pytest.mark.parametrize("round_trips", [0, 1])
def test_a_lessons_two_pictures_and_its_landmarks_lie_on_each_other(people, tracker, round_trips):
    course = Course(people, tracker, round_trips)
    for lesson in map(course.lesson, range(4)):
        made, wanted = (lesson[name][0] / 255 for name in ("pictures", "wanted"))
        middle = np.s_[:, 48:-48, 60:-60]
        error, if_misplaced = ((made - x)[middle].abs().mean() for x in (wanted, wanted.roll(3, 2)))
        assert error < 0.7 * if_misplaced
        seen = (largest_face(tracker, wanted).landmarks[:, :2] + 0.5) * (2 / SIZE) - 1
        assert (seen - lesson["points"][0]).norm(dim=1).mean() < 0.025


def test_a_refiner_trained_from_scratch_is_used(sys_run, people):
    Path("recipe.yaml").write_text(
        "task: retarget\nmodel: {type: warp, lessons: 4, whole_face: true}\n"
        "train: {data: people, init: scratch, steps: 3, batch: 2, warmup: 0}"
    )
    assert sys_run("train", "recipe.yaml", "--out", "run").status == 0
    own, shipped, plain = (
        pixels(retarget(CALM, expression="laugh", model=x).pil())
        for x in ("run/models/warp", "warp", "plain_warp")
    )
    assert 0 < np.abs(own - plain).mean() < np.abs(own - shipped).mean()


def test_the_recipes_are_what_the_shipped_refiner_records(people):
    record, recipes = checkpoint.read(SHIPPED), (ROOT / "experiments/recipes").glob("warp-*.yaml")
    elsewhere = [("train.data", str(Path("people").absolute())), ("train.init", "shipped")]
    elsewhere += [("train.extra", None), ("train.extra", {})]
    for recipe, stage in zip(sorted(recipes), record.history, strict=True):
        (row,) = plan(recipe, elsewhere, measure=False)
        asked = row.model.job.schedule.model_dump(exclude_none=True)
        assert asked.items() <= stage.schedule.model_dump().items()
    assert checkpoint.Signature.of(row.model).options == record.component.options
    assert SHIPPED.stat().st_size <= 1.8e6


@pytest.mark.parametrize("name", ["warp", "plain_warp"])
def test_a_head_that_leaves_the_edge_brings_no_mirror_image_along(build, tracker, name):
    image = read_bytes(ROOT / "samples/whole/collins.jpg")[:, :, 150:].clone()
    image[:, :, :3], face = torch.tensor([0, 255, 0])[:, None, None], largest_face(tracker, image)
    later = replace(face, landmarks=face.landmarks + torch.tensor([14, 0, 0]))
    warp = build("generator", name)
    made = Portrait(warp, image, [face], [], 0).moved(warp.encode_motion(image, later, face))
    assert made[0, 90:130, :3].max() < 20 < image[0, 90:130, 3:5].max()


def test_shut_eyes_open_when_the_drivers_do(tracker):
    retarget(SMILING, expression="blink", model="plain_warp", out="shut.png")
    film("driver.mp4", [Image.open(name) for name in ["shut.png"] * 2 + [SMILING] * 3])
    eyes = largest_face(tracker, read_bytes(SMILING)).landmarks[[468, 473], :2].round().long()
    errors = []
    for refine in (True, False):
        retarget("shut.png", driver="driver.mp4", refine=refine, out="out.mp4")
        gap = np.abs(pixels(frames_of("out.mp4")[1][-1]) - pixels(SMILING))
        errors.append(np.mean([gap[y - 4 : y + 5, x - 9 : x + 10] for x, y in eyes]))
    assert errors[0] < 0.85 * errors[1]


def test_a_laugh_keeps_the_dark_between_its_teeth(tracker):
    plain, refined = (retarget(STERN, expression="laugh", refine=x).tensor() for x in (False, True))
    x, y = largest_face(tracker, plain).landmarks[MOUTH.outline, :2].mean(0).int()
    darkest = [made[:, y - 6 : y + 7, x - 6 : x + 7].mean(0).min() for made in (plain, refined)]
    assert darkest[1] < darkest[0] + 0.08
