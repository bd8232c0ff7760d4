"""What `stylize` and `retarget` share: one change, made to a picture, a video or a folder."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from sys_core.commands.files import claim_outputs, for_each, inputs_of
from sys_core.data import is_video
from sys_core.pictures import is_clip, open_picture
from sys_core.stills import Picture
from sys_core.video.reading import Clip


class Edit(ABC):
    takes_videos: ClassVar[bool] = True
    """Whether a folder's videos are inputs too."""

    also_read: Sequence[Path]

    @abstractmethod
    def suffixes(self, source: Path | Picture) -> Sequence[str]:
        """What this input may be written as, the usual one first."""

    @abstractmethod
    def load(self) -> None:
        """The slow part of getting ready, which waits until the files have been checked."""

    @abstractmethod
    def picture(self, source: Picture) -> Picture: ...

    @abstractmethod
    def video(self, source: Path | Picture, target: Path) -> None: ...

    def write(self, source: Path | Picture, target: Path) -> None:
        """`target` must have been claimed."""
        if is_video(target):
            self.video(source, target)
        else:
            self.picture(Picture.read(source)).write(target)

    def checked_inputs(self, source: Path) -> list[Path]:
        for path in (inputs := inputs_of(source, self.takes_videos)):
            self.suffixes(path)
            (Clip if is_clip(path) else open_picture)(path)
        return inputs

    def files(self, source: Path, out: Path, force: bool = False) -> list[Path]:
        """Returns those written. `out` is a folder if `source` is."""
        inputs = self.checked_inputs(source)
        outputs = claim_outputs(source, inputs, out, self.suffixes, self.also_read, force)
        self.load()
        return for_each(outputs.items(), self.write)
