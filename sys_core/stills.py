"""One whole picture in memory, as the commands and the API take it and give it."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from sys_core import media
from sys_core.errors import UserError
from sys_core.outputs import PICTURE_OUTPUTS, VIDEO_OUTPUTS, claim_file
from sys_core.paths import Place, as_path
from sys_core.pictures import on_white, open_layers
from sys_core.provenance import picture_marks


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    """It shows itself in a notebook, and `numpy.asarray` gives its bytes: RGB, or RGBA."""

    image: Tensor
    """(3, H, W), 8-bit, on white: what models see."""
    name: Path | str = "the picture"
    """What a message calls it."""
    layers: Tensor | None = None
    """If any of it is transparent: its own colours and their alpha, (4, H, W), 8-bit."""

    @classmethod
    def of(cls, layers: Image.Image, name: Path | str = "the picture") -> Picture:
        own = media.from_pillow(layers) if layers.mode == "RGBA" else None
        return cls(media.from_pillow(on_white(layers)), name, own)

    @classmethod
    def with_alpha(cls, colours: Tensor, alpha: Tensor) -> Picture:
        colours, alpha = map(media.as_bytes, (colours, alpha))
        return cls.of(media.to_pillow(torch.cat([colours.masked_fill(alpha == 0, 255), alpha])))

    @classmethod
    def read(cls, source: Path | Picture) -> Picture:
        return source if isinstance(source, Picture) else cls.of(open_layers(source), source)

    def repainted(self, image: Tensor) -> Picture:
        """With other colours in the same places, and so with the same alpha."""
        if self.layers is None:
            return Picture(media.as_bytes(image))
        change = media.as_bytes(image).short() - self.image
        return Picture.with_alpha((self.layers[:3] + change).clamp_(0, 255).byte(), self.layers[3:])

    def rendered(self, render: Callable[[Tensor], Tensor]) -> Picture:
        """After its pixels are moved. What then differs between two backdrops is transparent."""
        white = render(self.image)
        if self.layers is None:
            return Picture(white)
        backdrop = 255 - self.layers[3:]
        black = render(before := self.image - backdrop.minimum(self.image))
        still = ((white == self.image) & (black == before)).all(0)
        alpha = 1 - (media.as_float(white) - media.as_float(black)).amin(0, True)
        moved = media.as_bytes(torch.cat([media.as_float(black) / alpha.clamp_min(1 / 255), alpha]))
        return Picture.with_alpha(*self.layers.where(still, moved).split(3))

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        return self.image.shape[2], self.image.shape[1]

    def pil(self) -> Image.Image:
        return media.to_pillow(self.image if self.layers is None else self.layers)

    def tensor(self) -> Tensor:
        """RGB (3, H, W) in [0, 1], on white."""
        return media.as_float(self.image)

    def save(self, path: Place, *, force: bool = False) -> Path:
        """Marked as synthetic. A file that sys-run did not write is replaced only by `force`."""
        if (path := as_path(path)).suffix.lower() in VIDEO_OUTPUTS:
            raise UserError(
                f"A picture cannot be saved as the video {path}. "
                "For a loop, give that path to retarget as out=."
            )
        claim_file(path, PICTURE_OUTPUTS, (), force)
        self.write(path)
        return path

    def write(self, path: Path, synthetic: bool = True) -> None:
        """To a path that has been claimed."""
        layers = None if path.suffix.lower() in (".jpg", ".jpeg") else self.layers
        media.write(self.image if layers is None else layers, path, synthetic)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.pil(), dtype)

    def __repr__(self) -> str:
        return "<Picture {} by {}>".format(*self.size)

    def _repr_png_(self) -> bytes:
        self.pil().save(file := io.BytesIO(), "png", **picture_marks())
        return file.getvalue()
