"""One whole picture in memory, as the commands and the API take it and give it."""

import io
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from torch import Tensor

from sys_core import media
from sys_core.outputs import PICTURE_OUTPUTS, claim_file
from sys_core.provenance import picture_marks


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    """It shows itself in a notebook, and `numpy.asarray` gives its pixels as (H, W, 3) bytes."""

    image: Tensor
    """(3, H, W), 8-bit."""
    name: Path | str = "the picture"
    """What a message calls it."""

    @classmethod
    def read(cls, source: "Path | Picture") -> "Picture":
        return source if isinstance(source, Picture) else cls(media.read_bytes(source), source)

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[2], self.image.shape[1]

    def pil(self) -> Image.Image:
        return media.to_pillow(self.image)

    def tensor(self) -> Tensor:
        """RGB (3, H, W) in [0, 1]."""
        return media.as_float(self.image)

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> Path:
        """Marked as synthetic. A file that sys-run did not write is replaced only by `force`."""
        claim_file(path := Path(path).expanduser(), PICTURE_OUTPUTS, (), force)
        media.write(self.image, path)
        return path

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pil(), dtype)

    def __repr__(self) -> str:
        return "<Picture {} by {}>".format(*self.size)

    def _repr_png_(self) -> bytes:
        self.pil().save(file := io.BytesIO(), "png", **picture_marks())
        return file.getvalue()
