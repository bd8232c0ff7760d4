"""Picture files as Pillow images, for code that must not import torch."""

import functools
import io
import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import product
from pathlib import Path

import pillow_heif
from PIL import ExifTags, Image, ImageChops, ImageCms, ImageOps

from sys_core.data import is_video
from sys_core.errors import UserError

MOST_PIXELS = 250_000_000
"""A phone's largest sensor has 200 million."""
STILL_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP")
"""Those that no video can be taken for."""
log = logging.getLogger(__name__)

pillow_heif.register_heif_opener()
Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS and max(Image.MAX_IMAGE_PIXELS, MOST_PIXELS)


@contextmanager
def _readable(name: Path | str) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except UserError, MemoryError:
        raise
    except Exception as error:  # each decoder has errors of its own
        cause = getattr(error, "strerror", None) or str(error) or "it is closed or damaged"
        raise UserError(f"{name} cannot be read as a picture: {cause}") from error


def _no_size_warning() -> AbstractContextManager[object]:
    return warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning)


def _too_large(name: Path | str) -> UserError:
    return UserError(
        f"{name} has over {MOST_PIXELS // 10**6} megapixels, the limit. Scale it down."
    )


def check_pixels(name: Path | str, width: int, height: int) -> None:
    if width * height > MOST_PIXELS:
        raise _too_large(name)


def open_picture(path: Path, size: int | None = None) -> Image.Image:
    """A file as upright 8-bit sRGB, transparency on white; with `size`, its central square."""
    return on_white(open_layers(path), size)


def open_layers(path: Path) -> Image.Image:
    with _readable(path), _no_size_warning(), Image.open(path) as file:
        return layers_of(file, path)


def layers_of(picture: Image.Image, name: Path | str) -> Image.Image:
    """Upright 8-bit sRGB. It is RGBA if any of it is transparent, and white where wholly so."""
    check_pixels(name, *picture.size)
    if picture.format == "EPS":  # Pillow would run it, in Ghostscript
        raise UserError(f"{name} is a PostScript program, not a picture.")
    with _readable(name):
        picture = _in_eight_bits(_upright(picture), name)
        alpha = picture.convert("RGBA").getchannel("A") if picture.has_transparency_data else None
        profile = picture.info.get("icc_profile")
        picture = _in_srgb(picture, profile, name) if profile else picture
        if picture.mode != "RGB":
            picture = picture.convert("RGBA" if picture.mode == "P" else "RGB").convert("RGB")
    picture.info = {}
    if alpha and alpha.getextrema()[0] != 255:
        picture.paste("white", mask=alpha.point(lambda value: 255 * (value == 0)))
        picture.putalpha(alpha)
    return picture


def on_white(layers: Image.Image, size: int | None = None) -> Image.Image:
    if layers.mode == "RGBA":
        layers = Image.alpha_composite(Image.new("RGBA", layers.size, "white"), layers).convert(
            "RGB"
        )
    if size and layers.size != (size, size):
        return ImageOps.fit(layers, (size, size), Image.Resampling.LANCZOS)
    return layers


def _upright(picture: Image.Image) -> Image.Image:
    """A copy. Pillow fails to rewrite some cameras' tags, so it is shown the orientation alone."""
    picture.load()
    tag, bare = ExifTags.Base.Orientation, picture.copy()
    bare.info = {
        key: picture.info[key] for key in ("icc_profile", "transparency") if key in picture.info
    }
    bare.getexif()[tag] = picture.getexif().get(tag, 1)
    ImageOps.exif_transpose(bare, in_place=True)
    return bare


def _in_eight_bits(picture: Image.Image, name: Path | str) -> Image.Image:
    """Pillow's own conversion clips deep grey instead of scaling it."""
    if not picture.mode.startswith(("I", "F")):
        return picture
    import numpy as np

    values = np.asarray(picture)
    low, high = values.min(), values.max()
    # Only 16-bit modes say what white is. For the others it is the least usual one that fits.
    whites = {"F": (1, 255, 65535), "I": (255, 65535)}.get(picture.mode, (65535,))
    white = next((white for white in whites if -0.02 * white <= low and high <= 1.5 * white), None)
    if not white:
        raise UserError(f"{name} has values from {low:g} to {high:g}. Save it with 8 or 16 bits.")
    grey = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    grey.info["icc_profile"] = picture.info.get("icc_profile")
    if (clear := picture.info.get("transparency")) is not None:
        grey.putalpha(Image.fromarray(values != clear).convert("L"))
    return grey


@functools.lru_cache(8)
def _to_srgb(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for a copy of sRGB, whatever its name: converting would only add rounding."""
    source = ImageCms.ImageCmsProfile(io.BytesIO(profile))
    mode = {"GRAY": "L", "CMYK": "CMYK", "Lab": "LAB"}.get(
        source.profile.xcolor_space.strip(), "RGB"
    )
    transform = ImageCms.buildTransform(source, ImageCms.createProfile("sRGB"), mode, "RGB")
    if mode != "RGB":
        return transform
    probe = Image.frombytes("RGB", (125, 1), bytes(sum(product(range(15, 256, 55), repeat=3), ())))
    return (
        transform
        if max(ImageChops.difference(probe, transform.apply(probe)).tobytes()) > 2
        else None
    )


def _in_srgb(picture: Image.Image, profile: bytes, name: Path | str) -> Image.Image:
    try:
        transform = _to_srgb(profile)
    except OSError, ImageCms.PyCMSError:
        log.warning("The colour profile of %s is damaged; its colours are taken as sRGB.", name)
        return picture
    if not transform:
        return picture
    if (mode := transform.input_mode) not in ("RGB", {"LA": "L"}.get(picture.mode, picture.mode)):
        return picture  # left over from before the picture was converted
    return transform.apply(picture.convert(mode))


def is_clip(path: Path) -> bool:
    """Whether an input is a video: it is named like one, and is no single picture."""
    if not is_video(path):
        return False
    try:
        with _no_size_warning(), Image.open(path, formats=STILL_FORMATS) as file:
            return bool(file.format == "GIF" and getattr(file, "is_animated", False))
    except Exception:
        return True


def is_whole(path: Path) -> bool:
    """Whether a PNG of ours is there, and passes its own checksums."""
    try:
        with Image.open(path, formats=["PNG"]) as file:
            file.verify()
    except Exception:
        return False
    return True


def sheet(cells: Sequence[Sequence[Path | None]], size: int) -> Image.Image:
    """Rows of pictures as one picture; None leaves a cell white."""
    canvas = Image.new("RGB", (size * max(map(len, cells)), size * len(cells)), "white")
    for row, paths in enumerate(cells):
        for column, path in enumerate(paths):
            if path:
                canvas.paste(open_picture(path, size), (column * size, row * size))
    return canvas
