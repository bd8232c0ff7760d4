"""`retarget`: a portrait follows a driving picture or video, or takes a named expression."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from sys_core.animating import Portrait, as_animator
from sys_core.commands.choosing import Overrides, choose_model, crop_size
from sys_core.commands.files import claim_outputs, for_each, inputs_of
from sys_core.data import is_video
from sys_core.errors import UserError, suggest
from sys_core.faces.finding import largest_face
from sys_core.faces.following import Follower, batch_size
from sys_core.faces.selection import LARGEST, NoFace, Selection
from sys_core.interfaces import Code, FaceTracker
from sys_core.media import read_bytes, write
from sys_core.outputs import PICTURE_OUTPUTS, VIDEO_OUTPUTS
from sys_core.pictures import open_picture
from sys_core.progress import progress
from sys_core.video.pipeline import side_by_side
from sys_core.video.reading import USUAL_RATE, Clip, Frame
from sys_core.video.writing import write_video

LOOP_FRAMES = 60
log = logging.getLogger(__name__)


def retarget(
    source: Path,
    out: Path,
    *,
    driver: Path | None = None,
    expression: str | None = None,
    model: str | None = None,
    overrides: Overrides = (),
    selection: Selection = LARGEST,
    force: bool = False,
) -> list[Path]:
    """Returns the files written. An expression gives a still or a loop, as `out`'s suffix says."""
    if (driver is None) == (expression is None):
        raise UserError("Give either a driver or an expression.")
    if is_video(source):
        raise UserError(f"The portrait {source} must be a picture. A video goes after --driver.")
    spec, tools = choose_model("retarget", model, overrides)
    inputs = inputs_of(source, videos=False)
    for path in inputs:
        open_picture(path)
    clip = Clip(driver, shown=False) if driver and is_video(driver) else None
    suffixes = VIDEO_OUTPUTS if clip else PICTURE_OUTPUTS + (() if driver else VIDEO_OUTPUTS)
    outputs = claim_outputs(source, inputs, out, lambda _: suffixes, [driver], force)
    generator = tools.build(spec)
    animator = as_animator(generator, generator.size or crop_size(spec), tools.runtime)
    if expression is not None and expression not in animator.expressions:
        remedy = (
            suggest(expression, animator.expressions) if animator.expressions else "Use --driver."
        )
        raise UserError(f"{spec.name} has no expression {expression}. {remedy}")

    with torch.no_grad():
        if expression:
            motion = animator.encode_expression(expression, 1)
        elif driver and not clip:
            if not (face := largest_face(tools.tracker, picture := read_bytes(driver))):
                raise NoFace(driver, boxable=False)
            motion = animator.encode_motion(picture, face)

        def work(path: Path, target: Path) -> None:
            image = read_bytes(path)
            portrait = Portrait(
                animator, image, *selection.of(tools.tracker, image, path), tools.machine.seed
            )
            if clip:
                frames = _driven(portrait, clip, tools.tracker)
                write_video(progress(frames, path.name, clip.length), target, clip)
            elif expression and is_video(target):
                write_video(_loop(portrait, expression), target)
            else:
                write(portrait.moved(motion), target)

        return for_each(outputs, work)


def _driven(portrait: Portrait, clip: Clip, tracker: FaceTracker) -> Iterator[Frame]:
    follower, animator = Follower(tracker), portrait.animator

    def motions() -> Iterator[tuple[Frame, Code | None]]:
        anchor = None
        for seen in follower(clip):
            anchor = seen.face if seen.starts_shot else anchor
            image, face = seen.frame.image, seen.face
            motion = animator.encode_motion(image, face, anchor) if face else None
            yield replace(seen.frame, image=portrait.image), motion

    @torch.no_grad()
    def draw(job: tuple[Frame, Code | None]) -> tuple[Frame, Tensor | None]:
        return job[0], portrait.moved(job[1]) if job[1] else None

    # Enough for the drawing to go on while the next batch is tracked.
    backlog = batch_size(portrait.image) + 2
    drawn = (
        side_by_side(draw, motions(), backlog) if animator.takes_threads else map(draw, motions())
    )
    shown = portrait.image
    for frame, image in drawn:
        yield replace(frame, image=(shown := shown if image is None else image))
    if not follower.seen:
        raise NoFace(clip.path, boxable=False)
    if follower.crowd > 1:
        log.info("%s has %d faces; the largest drives.", clip.path, follower.crowd)
    if report := follower.report():
        log.info(
            "%s has %s.%s",
            clip.path,
            report,
            " The portrait holds still in a gap." * bool(follower.gaps),
        )


def _loop(portrait: Portrait, expression: str) -> Iterator[Frame]:
    """Rests, eases into the expression, holds it, and eases back."""
    image: Tensor = portrait.image
    shown = 0.0
    for index in range(LOOP_FRAMES):
        stage = min(max(1.6 - abs(index / LOOP_FRAMES - 0.5) * 4, 0), 1)
        if (amount := (1 - math.cos(math.pi * stage)) / 2) != shown:
            image, shown = (
                portrait.moved(portrait.animator.encode_expression(expression, amount)),
                amount,
            )
        yield Frame(image, index / USUAL_RATE, 1 / USUAL_RATE)
