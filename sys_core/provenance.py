"""Marks what sys-run writes as its own and as synthetic, in XMP with IPTC's digital source type."""

import os
import uuid
from pathlib import Path
from typing import Any

from PIL import ExifTags, Image, PngImagePlugin

from sys_core.data import is_video

SOFTWARE = "sys-run"
SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"
TOOL = f'xmp:CreatorTool="{SOFTWARE}"'
MP4_BOX = uuid.UUID("be7acfcb-97a9-42e8-9c71-999491e3afac")  # XMP Specification, part 3


def _packet(synthetic: bool) -> bytes:
    source_type = f' Iptc4xmpExt:DigitalSourceType="{SOURCE_TYPE}"' if synthetic else ""
    return (
        '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?>'
        '<x:xmpmeta xmlns:x="adobe:ns:meta/">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">'
        '<rdf:Description rdf:about="" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
        f'xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/" {TOOL}{source_type}/>'
        '</rdf:RDF></x:xmpmeta><?xpacket end="r"?>'
    ).encode()


def picture_marks(synthetic: bool = True) -> dict[str, Any]:
    """Keywords for Pillow's `save`; each format takes those that it knows."""
    exif, png = Image.Exif(), PngImagePlugin.PngInfo()
    exif[ExifTags.Base.Software] = SOFTWARE
    png.add_itxt("XML:com.adobe.xmp", _packet(synthetic))
    return {"exif": exif, "xmp": _packet(synthetic), "pnginfo": png}


def mark_mp4(path: Path, synthetic: bool) -> None:
    box = b"uuid" + MP4_BOX.bytes + _packet(synthetic)
    with path.open("ab") as file:
        file.write((len(box) + 4).to_bytes(4) + box)


def mark_gif(path: Path, synthetic: bool) -> None:
    # The falling bytes lead a reader that takes the packet for data blocks safely to its end.
    ramp = bytes([1, *range(255, -1, -1), 0])
    with path.open("r+b") as file:
        file.seek(-1, os.SEEK_END)
        file.write(b"\x21\xff\x0bXMP DataXMP" + _packet(synthetic) + ramp + b";")


def _tail(path: Path) -> bytes:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 1024))
        return file.read()


def is_ours(path: Path) -> bool:
    if is_video(path):
        return TOOL.encode() in _tail(path)
    try:
        with Image.open(path) as picture:
            return picture.getexif().get(ExifTags.Base.Software) == SOFTWARE
    except OSError, Image.DecompressionBombError:
        return False


def is_synthetic(path: Path) -> bool:
    """Whether a readable input has the mark, which a crop or an overlay of it must then keep."""
    if is_video(path):
        return SOURCE_TYPE.encode() in _tail(path)
    with Image.open(path) as picture:
        return SOURCE_TYPE in str(picture.info.get("xmp"))
