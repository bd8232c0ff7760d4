"""`stylize`: pictures and videos in the style of a reference or of a stored domain."""

import copy
import itertools
import logging
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from sys_core.building import stored_codes
from sys_core.codes import encode_once
from sys_core.commands.choosing import Choice, Tools
from sys_core.commands.editing import Edit
from sys_core.commands.files import like
from sys_core.enlarging import enlarged, resized
from sys_core.errors import UserError, suggest
from sys_core.faces import Face, crops, regions
from sys_core.faces.following import Follower
from sys_core.faces.selection import LARGEST, NoFace, Selection
from sys_core.hashing import seed_for
from sys_core.interfaces import Code
from sys_core.media import as_bytes, as_float, from_pillow, to_pillow
from sys_core.outputs import PICTURE_OUTPUTS
from sys_core.pictures import on_white
from sys_core.progress import progress
from sys_core.spec import Spec
from sys_core.stills import Picture
from sys_core.video.pipeline import MOST_WORKERS, side_by_side
from sys_core.video.reading import Clip, Frame
from sys_core.video.writing import write_video

SIDES = (32, 1024)
"""Limits on the shorter side that a network sees."""
MOST_PIXELS = 1_200_000
"""A picture is enlarged no further than this for the sake of a small face."""
MOST_SEEN = 4 << 20
"""No network sees more pixels, however long the picture."""
SCALE_SLACK, TILT_SLACK = 1.3, math.radians(25)
"""Within these a face is as good as aligned."""
log = logging.getLogger(__name__)


@dataclass
class Stylize(Edit):
    choice: Choice
    style: Path | Picture | None = None
    domain: str | None = None
    selection: Selection = LARGEST
    crop: bool = False
    strength: float = 1.0

    def __post_init__(self) -> None:
        if (self.style is None) == (self.domain is None):
            raise UserError("Give either a style picture or a domain.")
        if not 0 <= self.strength <= 1:
            raise UserError(f"--strength is {self.strength}. It must be from 0 to 1.")
        if self.crop and self.selection.face == "all":
            raise UserError("--crop gives one portrait. Choose its face with --face N.")
        self.also_read = [self.style] if isinstance(self.style, Path) else []
        self._look = self.style and Picture.read(self.style)

    def suffixes(self, source: Path | Picture) -> Sequence[str]:
        return like(source) if isinstance(source, Path) else PICTURE_OUTPUTS

    @torch.no_grad()
    def load(self) -> None:
        look = self._look or _domain_code(self.choice.spec, str(self.domain))
        self._painter = _Painter(self.choice, look, self.crop, self.strength)
        any_scale = self._painter.generator.takes_any_scale
        self._needs_face = self.crop or self.selection != LARGEST or not any_scale

    @torch.no_grad()
    def picture(self, source: Picture) -> Picture:
        image, painter, faces = source.image, self._painter, list[Face]()
        if self._needs_face:
            faces = self.selection.of(painter.tools.tracker, image, source.name)[0]
        output = painter(image, faces, painter.zoom_for(image, faces))
        if not self.crop:
            return source.repainted(output)
        if source.layers is None:
            return Picture(as_bytes(output))
        return Picture.with_alpha(
            output, crops.standard_crop(source.layers[3:], faces[0].landmarks, painter.size)
        )

    @torch.no_grad()
    def video(self, source: Path | Picture, target: Path) -> None:
        assert isinstance(source, Path)
        clip, painter = Clip(source), copy.copy(self._painter)
        painter.remembers = False  # no frame comes twice
        frames = _frames(painter, clip, self.selection if self._needs_face else None)
        write_video(progress(frames, source.name, clip.length), target, clip)


class _Painter:
    def __init__(self, choice: Choice, look: Picture | Code, crop: bool, strength: float) -> None:
        self.tools, self.crop, self.strength = choice.tools, crop, strength
        self.generator, self.size = choice.generator, choice.size
        # A model that the caller holds may change between calls, so its codes are not kept.
        self.remembers = choice.built is None and not self.generator.has_large_codes
        if isinstance(look, Picture):
            square = as_float(from_pillow(on_white(to_pillow(look.image), self.size)))
            self.reference = self._encoded(self.generator.encode_reference, square)
        else:
            self.reference = {name: x.to(self.tools.runtime.device) for name, x in look.items()}

    def _encoded(self, method: Callable[[Tensor], Code], image: Tensor) -> Code:
        images = image[None].to(self.tools.runtime.device)
        with self.tools.runtime.autocast():
            return encode_once(method, images) if self.remembers else method(images)

    def _arrow(self, face: Face) -> complex:
        """How the face is scaled and turned against the model's own."""
        return complex(regions.standard(face.landmarks)[1]) * 2 / self.size

    def zoom_for(self, image: Tensor, faces: Sequence[Face]) -> float:
        short = min(image.shape[1:])
        if max(image.shape[1:]) > (limit := MOST_SEEN // SIDES[0] ** 2) * short:
            raise UserError(f"A picture may be at most {limit} times as long as it is wide.")
        if self.generator.takes_any_scale:
            zoom = min(max(short, SIDES[0]), SIDES[1]) / short
            return max(min(zoom, math.sqrt(MOST_SEEN / image[0].numel())), SIDES[0] / short)
        zoom = 1 / abs(self._arrow(faces[0]))
        # An aligned crop comes to the model's size exactly, and a fitting picture is left alone.
        for exact in (self.size / short, 1):
            if _near(zoom, exact, 1.15):
                zoom = exact
                break
        return max(min(zoom, math.sqrt(MOST_PIXELS / image[0].numel())), SIDES[0] / short)

    def __call__(self, image: Tensor, faces: Sequence[Face], zoom: float) -> Tensor:
        if self.crop:
            return self._restyled(crops.standard_crop(image, faces[0].landmarks, self.size), 1)
        output = self._restyled(image, zoom)
        for face in () if self.generator.takes_any_scale else reversed(faces):
            arrow = self._arrow(face)
            if (
                not _near(1 / abs(arrow), zoom, SCALE_SLACK)
                or abs(math.atan2(arrow.imag, arrow.real)) > TILT_SLACK
            ):
                portrait = crops.standard_crop(image, face.landmarks, self.size)
                crops.paste(output, self._restyled(portrait, 1), regions.standard(face.landmarks))
        return output

    def _restyled(self, image: Tensor, zoom: float) -> Tensor:
        (height, width), runtime = image.shape[1:], self.tools.runtime
        # The same noise for every frame of a video, or it would boil.
        rng = torch.Generator().manual_seed(seed_for(self.tools.machine.seed, "stylize"))
        scaled = resized(image, round(height * zoom), round(width * zoom))
        source = self._encoded(self.generator.encode_source, scaled)
        with runtime.autocast():
            output = self.generator.generate(source, self.reference, [rng])
        output = enlarged(output[0].cpu(), scaled, image)
        return output if self.strength == 1 else as_float(image).lerp(output, self.strength)


def _near(first: float, second: float, factor: float) -> bool:
    return 1 / factor < first / second < factor


def _frames(painter: _Painter, clip: Clip, selection: Selection | None) -> Iterator[Frame]:
    def jobs() -> Iterator[tuple[Frame, list[Face], float]]:
        zoom = None
        for frame, faces, starts_shot in _with_faces(painter.tools, clip, selection):
            wanted = painter.zoom_for(frame.image, faces)
            # A scale that followed every frame would make the strokes swim.
            if zoom is None or starts_shot or not _near(wanted, zoom, 0.95 * SCALE_SLACK):
                zoom = wanted
            yield frame, faces, zoom

    @torch.no_grad()
    def paint(job: tuple[Frame, list[Face], float]) -> Frame:
        return replace(job[0], image=as_bytes(painter(job[0].image, *job[1:])))

    # A frame's convolutions share well among many cores, though not its other work among few.
    few_cores = painter.tools.runtime.device == "cpu" and torch.get_num_threads() <= MOST_WORKERS
    if painter.generator.takes_threads and few_cores:
        return side_by_side(paint, jobs(), 2 * MOST_WORKERS)
    return map(paint, jobs())


def _with_faces(
    tools: Tools, clip: Clip, selection: Selection | None
) -> Iterator[tuple[Frame, list[Face], bool]]:
    """Where a face is missing, the last one seen stands in for it; at the start, the first."""
    if selection is None or selection.box:
        fixed = (
            selection.of(tools.tracker, next(iter(clip)).image, clip.path)[0] if selection else []
        )
        yield from ((frame, fixed, False) for frame in clip)
        return
    scout = Follower(tools.tracker)
    if not (first := next((seen.face for seen in scout(clip) if seen.face), None)):
        raise NoFace(clip.path)
    followers = [Follower(tools.tracker, rank) for rank in selection.ranks(scout.crowd, clip.path)]
    copies = itertools.tee(clip, len(followers))
    faces = [first]
    for sightings in zip(
        *(follow(frames) for follow, frames in zip(followers, copies, strict=True)), strict=True
    ):
        faces = [seen.face for seen in sightings if seen.face] or faces
        yield sightings[0].frame, faces, sightings[0].starts_shot
    if report := followers[0].report():
        log.info("%s has %s.", clip.path, report)


def _domain_code(spec: Spec, domain: str) -> Code:
    codes = stored_codes(spec.checkpoint) if spec.checkpoint else {}
    if not codes:
        raise UserError(f"{spec.name} has no stored domains. Give a picture with --style.")
    if domain not in codes:
        raise UserError(f"{spec.name} has no domain {domain}. {suggest(domain, codes)}")
    return codes[domain]
