"""Which of a picture's faces a command works on."""

import logging
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cachetools import LRUCache, cached
from torch import Tensor

from sys_core.data import is_video
from sys_core.errors import UserError
from sys_core.faces.finding import SMALLEST_FACE, face_in, find_faces
from sys_core.faces.record import Face
from sys_core.interfaces import FaceTracker
from sys_core.media import pixel_key

log = logging.getLogger(__name__)


@cached(LRUCache(256), lambda tracker, image: (weakref.ref(tracker), pixel_key(image)))
def _faces_of(tracker: FaceTracker, image: Tensor) -> list[Face]:
    """So that a picture in many styles is searched once."""
    return find_faces(tracker, image)


class NoFace(UserError):
    def __init__(self, path: Path | str, boxable: bool = True) -> None:
        remedy = " If there is one, mark it with --box LEFT,TOP,RIGHT,BOTTOM." * boxable
        super().__init__(f"No face was found in {path}.{remedy}")
        self.path = path


@dataclass(frozen=True)
class Selection:
    face: int | Literal["all"] | None = None
    """Faces count from 1, largest first."""

    box: tuple[float, float, float, float] | None = None

    def __post_init__(self) -> None:
        if self.face not in (None, "all") and not (isinstance(self.face, int) and self.face > 0):
            raise UserError(
                f"face is {self.face!r}. It must be `all`, or a whole number from 1 up."
            )
        if self.box is not None and (len(self.box) != 4 or self.face):
            raise UserError(
                "box must be four numbers, left, top, right and bottom, with no `face`."
            )

    def of(
        self, tracker: FaceTracker, image: Tensor, path: Path | str
    ) -> tuple[list[Face], list[Face]]:
        """The chosen faces, and the others."""
        if self.box:
            left, top, right, bottom = self.box
            height, width = image.shape[1:]
            if (
                min(min(right, width) - max(left, 0), min(bottom, height) - max(top, 0))
                < SMALLEST_FACE
            ):
                raise UserError(
                    f"--box must be LEFT,TOP,RIGHT,BOTTOM, and cover at least {SMALLEST_FACE} "
                    f"pixels each way of {path}, which is {width} by {height}."
                )
            return [face_in(tracker, image, self.box)], []
        faces = _faces_of(tracker, image)
        ranks = self.ranks(len(faces), path)
        return [faces[i] for i in ranks], [f for i, f in enumerate(faces) if i not in ranks]

    def ranks(self, count: int, path: Path | str) -> range:
        if not count:
            raise NoFace(path)
        if self.face == "all":
            return range(count)
        if self.face is None and count > 1:
            log.info("%s has %d faces; using the largest. Choose with --face N|all.", path, count)
        when = " where it begins" * is_video(Path(path))
        if (number := self.face or 1) > count:
            raise UserError(f"--face is {number}, but {path} has {count}{when}. Try --box.")
        return range(number - 1, number)


LARGEST = Selection()
