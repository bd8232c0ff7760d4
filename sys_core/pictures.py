"""Picture files as Pillow images, for code that must not import torch."""

import io
import logging
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageCms, ImageOps

from sys_core.errors import UserError

log = logging.getLogger(__name__)


def open_picture(path: Path, size: int | None = None) -> Image.Image:
    """A file as upright 8-bit sRGB, transparency on white; with `size`, its central square."""
    try:
        with Image.open(path) as file:
            picture = ImageOps.exif_transpose(file)
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"{path} cannot be read as a picture: {error}") from error
    return plain(picture, path, size)


def plain(picture: Image.Image, path: Path | str, size: int | None = None) -> Image.Image:
    """The same for an upright picture that is open already."""
    if picture.mode.startswith("I;16"):
        # Pillow's own conversion clips 16-bit grey instead of scaling it.
        picture = picture.convert("I").point(lambda value: value / 257 + 0.5).convert("L")
    if profile := picture.info.get("icc_profile"):
        picture = _in_srgb(picture, profile, path)
    if picture.has_transparency_data:
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    picture = picture.convert("RGB")
    if size and picture.size != (size, size):
        picture = ImageOps.fit(picture, (size, size), Image.Resampling.LANCZOS)
    return picture


def _in_srgb(picture: Image.Image, profile: bytes, path: Path | str) -> Image.Image:
    alpha = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
    try:
        source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
        # Converting between two copies of sRGB would only add rounding.
        if "srgb" in ImageCms.getProfileDescription(source).lower():
            return picture
        mode = {"GRAY": "L", "CMYK": "CMYK"}.get(source.profile.xcolor_space.strip(), "RGB")
        if mode != "RGB" and not picture.mode.startswith(mode):
            return picture  # left over from before the picture was converted
        converted = ImageCms.profileToProfile(
            picture.convert(mode), source, ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    except (OSError, ImageCms.PyCMSError):
        log.warning("The colour profile of %s is damaged; its colours are taken as sRGB.", path)
        return picture
    assert converted
    if alpha:
        converted.putalpha(alpha)
    return converted


def sheet(cells: Sequence[Sequence[Path | None]], size: int) -> Image.Image:
    """Rows of pictures as one picture; None leaves a cell white."""
    canvas = Image.new("RGB", (size * max(map(len, cells)), size * len(cells)), "white")
    for row, paths in enumerate(cells):
        for column, path in enumerate(paths):
            if path:
                canvas.paste(open_picture(path, size), (column * size, row * size))
    return canvas
