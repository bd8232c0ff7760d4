"""Videos and series of results, which show themselves in a notebook as a Picture does."""

import base64
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from sys_core.data import is_video
from sys_core.outputs import VIDEO_OUTPUTS, claim_file, identity
from sys_core.paths import Place, as_path
from sys_core.stills import Picture
from sys_core.storage import atomic
from sys_core.video.reading import Clip
from sys_core.video.writing import write_video

MOST_SHOWN = 24


class Video(os.PathLike[str]):
    """An MP4 or a GIF. Unless it was given an `out`, its file goes when it does: `save` it."""

    def __init__(self, path: Path, scratch: Any = None) -> None:
        self.path, self._scratch = path, scratch

    def frames(self) -> Iterator[Picture]:
        yield from (Picture(frame.image) for frame in Clip(self.path))

    def save(self, path: Place, *, force: bool = False) -> Path:
        claim_file(path := as_path(path), VIDEO_OUTPUTS, (), force)
        if path.suffix.lower() == self.path.suffix.lower():
            with atomic(path) as draft:
                shutil.copyfile(self.path, draft)
        else:
            write_video(clip := Clip(self.path), path, clip)
        return path

    def __fspath__(self) -> str:
        return str(self.path)

    def __repr__(self) -> str:
        return f"<Video {self.path.name}>"

    def _repr_html_(self) -> str:
        if self.path.suffix.lower() == ".gif":
            return f'<img src="{_embedded("image/gif", self.path.read_bytes())}">'
        return f'<video controls src="{_embedded("video/mp4", self.path.read_bytes())}"></video>'


class Series:
    """The results for a batch, a list or a folder, in its order. Files are read when asked for."""

    def __init__(self, items: Sequence[Picture | Video | Path], scratch: Any = None) -> None:
        self._items, self._scratch = items, scratch

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Picture | Video:
        item = self._items[index]
        return opened(item, self._scratch) if isinstance(item, Path) else item

    def __iter__(self) -> Iterator[Picture | Video]:
        return map(self.__getitem__, range(len(self)))

    def save(
        self, folder: Place, *, force: bool = False, inputs: Sequence[Path] = ()
    ) -> list[Path]:
        """A folder's files keep their names; others are numbered from 0. `inputs` are spared."""
        paths = [as_path(folder) / _file_name(*entry) for entry in enumerate(self._items)]
        taken = set(map(identity, inputs))
        for path in paths:
            claim_file(path, [path.suffix.lower()], taken, force)
        return [item.save(path, force=True) for item, path in zip(self, paths, strict=True)]

    def __repr__(self) -> str:
        return f"<Series of {len(self)}>"

    def _repr_html_(self) -> str:
        shown = (self[index] for index in range(min(len(self), MOST_SHOWN)))
        cells = (
            f'<img src="{_embedded("image/png", x._repr_png_())}" style="max-height: 256px">'
            if isinstance(x, Picture)
            else x._repr_html_()
            for x in shown
        )
        rest = f"and {len(self) - MOST_SHOWN} more" if len(self) > MOST_SHOWN else ""
        return f'<div style="display: flex; flex-wrap: wrap; gap: 4px">{"".join(cells)}{rest}</div>'


def opened(path: Path, scratch: Any = None) -> Picture | Video:
    return Video(path, scratch) if is_video(path) else Picture.read(path)


def _file_name(index: int, item: Picture | Video | Path) -> str:
    if isinstance(item, Path):
        return item.name
    return f"{index:04}{item.path.suffix if isinstance(item, Video) else '.png'}"


def _embedded(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"
