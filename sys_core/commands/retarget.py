"""`retarget`: a portrait follows a driving picture or video, or takes a named expression."""

import functools
import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import torch
from cachetools import LRUCache
from torch import Tensor

from sys_core.animating import Portrait, as_animator
from sys_core.commands.choosing import Choice
from sys_core.commands.editing import Edit
from sys_core.data import is_video
from sys_core.errors import UserError, suggest
from sys_core.faces.finding import largest_face
from sys_core.faces.following import Follower, batch_size
from sys_core.faces.selection import LARGEST, NoFace, Selection
from sys_core.interfaces import Animator, Code, FaceTracker
from sys_core.media import pixel_key
from sys_core.outputs import PICTURE_OUTPUTS, VIDEO_OUTPUTS
from sys_core.pictures import is_clip
from sys_core.progress import progress
from sys_core.stills import Picture
from sys_core.video.pipeline import side_by_side
from sys_core.video.reading import USUAL_RATE, Clip, Frame
from sys_core.video.writing import write_video

LOOP_FRAMES = 60
log = logging.getLogger(__name__)


_portraits: LRUCache[Any, Portrait] = LRUCache(256 << 20, lambda portrait: portrait.bytes)
"""So that another expression for the same picture costs only its drawing."""


@dataclass
class Retarget(Edit):
    """An expression gives a still or a loop, as the output's suffix says."""

    choice: Choice
    driver: Path | Picture | None = None
    expression: Mapping[str, float] | None = None
    """How much of each."""
    selection: Selection = LARGEST

    takes_videos = False

    def __post_init__(self) -> None:
        if ((driver := self.driver) is None) == (self.expression is None):
            raise UserError("Give either a driver or an expression.")
        self.also_read = [driver] if isinstance(driver, Path) else []
        self._clip = None
        if isinstance(driver, Path) and is_clip(driver):
            self._clip = Clip(driver, shown=False)

    def suffixes(self, source: Path | Picture) -> Sequence[str]:
        if isinstance(source, Path) and is_clip(source):
            raise UserError(
                f"The portrait {source} must be a picture. A video goes after --driver."
            )
        if self._clip:
            return VIDEO_OUTPUTS
        loops = not self.driver or any(map(is_video, self.also_read))
        return PICTURE_OUTPUTS + VIDEO_OUTPUTS * loops

    @torch.no_grad()
    def load(self) -> None:
        choice, tools = self.choice, self.choice.tools
        self._animator = as_animator(choice.generator, choice.size, tools.runtime)
        if self.expression is not None:
            _check_expression(self.expression, self._animator.expressions, choice.spec.name)
            self._motion = self._animator.mix_expressions(self.expression)
        elif self.driver and not self._clip:
            driver = Picture.read(self.driver)
            if not (face := largest_face(tools.tracker, driver.image)):
                raise NoFace(driver.name, boxable=False)
            self._motion = self._animator.encode_motion(driver.image, face)

    def _portrait(self, source: Picture) -> Portrait:
        tools, image = self.choice.tools, source.image
        key = pixel_key(image), self.choice.generator, tools.tracker, tools.machine, self.selection
        if not (portrait := _portraits.get(key)):
            faces = self.selection.of(tools.tracker, image, source.name)
            portrait = Portrait(self._animator, image, *faces, tools.machine.seed)
            if portrait.bytes <= _portraits.maxsize:
                _portraits[key] = portrait
        return portrait

    @torch.no_grad()
    def picture(self, source: Picture) -> Picture:
        portrait = self._portrait(source)
        if source.layers is not None and isinstance(self.choice.generator, Animator):
            return source.rendered(functools.partial(portrait.moved, self._motion))
        return source.repainted(portrait.moved(self._motion))

    @torch.no_grad()
    def video(self, source: Path | Picture, target: Path) -> None:
        portrait = self._portrait(picture := Picture.read(source))
        if clip := self._clip or next(map(Clip, self.also_read), None):  # a GIF of one frame
            frames = _driven(portrait, clip, self.choice.tools.tracker)
            write_video(progress(frames, Path(picture.name).name, clip.length), target, clip)
        else:
            write_video(_loop(portrait, self.expression or {}), target)


def forget_portraits() -> None:
    _portraits.clear()


def _check_expression(amounts: Mapping[str, float], known: Sequence[str], model: str) -> None:
    if not isinstance(amounts, Mapping):
        raise UserError(
            f"expression is {amounts!r}. It must be a name, or a mapping of names to amounts."
        )
    if not amounts:
        raise UserError("Name at least one expression.")
    for name, amount in amounts.items():
        if name not in known:
            remedy = suggest(name, known) if known else "Use --driver."
            raise UserError(f"{model} has no expression {name}. {remedy}")
        if not (isinstance(amount, Real) and 0 <= float(amount) <= 2):
            raise UserError(f"The amount of {name} is {amount!r}. It must be from 0 to 2.")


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


def _loop(portrait: Portrait, expression: Mapping[str, float]) -> Iterator[Frame]:
    """Rests, eases into the expression, holds it, and eases back."""
    image: Tensor = portrait.image
    shown = 0.0
    for index in range(LOOP_FRAMES):
        stage = min(max(1.6 - abs(index / LOOP_FRAMES - 0.5) * 4, 0), 1)
        if (amount := (1 - math.cos(math.pi * stage)) / 2) != shown:
            amounts = {name: amount * most for name, most in expression.items()}
            image, shown = portrait.moved(portrait.animator.mix_expressions(amounts)), amount
        yield Frame(image, index / USUAL_RATE, 1 / USUAL_RATE)
