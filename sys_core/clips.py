"""How a subject's frames are named: CLIP-NUMBER, and STYLE@CLIP-NUMBER once restyled."""

import re
from collections.abc import Sequence
from pathlib import Path

FRAME_NAME = re.compile(r"(.*)-\d+")
STYLE_MARK, UNSTYLED = "@", "unstyled"


def clips_of(paths: Sequence[Path]) -> list[list[Path]]:
    """Each style of a clip is a clip. A subject's other pictures count as one, for each style."""
    clips: dict[str, list[Path]] = {}
    for path in paths:
        match = FRAME_NAME.fullmatch(path.stem)
        style = path.name.partition(STYLE_MARK)[0] if unstyled(path) != path and not match else ""
        clips.setdefault(match[1] if match else style, []).append(path)
    return list(clips.values())


def spread(clip: Sequence[Path], most: int | None) -> list[Path]:
    """At most so many frames, evenly spaced from the first."""
    count = min(most or len(clip), len(clip))
    return [clip[index * len(clip) // count] for index in range(count)]


def unstyled(path: Path) -> Path:
    """The frame that a restyled one was made from; any other picture is its own."""
    twin = path.parent / UNSTYLED / path.name.partition(STYLE_MARK)[2]
    return twin if STYLE_MARK in path.name and twin.is_file() else path
