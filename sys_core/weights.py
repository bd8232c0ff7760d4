"""The one resolver of weight files: a path, the user's folder, or the publisher."""

import functools
import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from sys_core.errors import UserError
from sys_core.hashing import digest, file_digest, stamp
from sys_core.paths import as_path
from sys_core.seals import is_sound
from sys_core.storage import cached_step

HASH = re.compile(r"[0-9a-f]{64}|[0-9a-f]{40}")
SLOW_TO_HASH = 100 << 20
LONGEST_WAIT = (2**31 - 1) // 1000  # seconds: epoll counts milliseconds in an int32


@dataclass(frozen=True)
class Weights:
    """A file that a plugin needs.

    `file` is a path, or a name inside the Hugging Face `repository` if there is one.
    `source` tells people where to get a file that cannot be downloaded for them, and
    `folder` is where its publisher's own tools would have put it.
    """

    file: str
    repository: str | None = None
    source: str = ""
    folder: str = ""

    @property
    def name(self) -> str:
        """Its place under SYS_RUN_WEIGHTS."""
        return f"{self.repository}/{self.file}" if self.repository else self.file

    def find(self) -> Path | None:
        """The file, if it is on this machine. Never uses the network."""
        places = [os.environ.get("SYS_RUN_WEIGHTS"), None if self.repository else ".", self.folder]
        for place in filter(None, places):
            if (path := as_path(place) / as_path(self.name)).is_file():
                return path.absolute()
        if not self.repository:
            return None
        from huggingface_hub import try_to_load_from_cache

        cached = try_to_load_from_cache(self.repository, self.file)
        return Path(cached) if isinstance(cached, str) else None

    def path(self) -> Path:
        """A file that is whole. A damaged download is fetched again."""
        if (path := self.find()) and _is_whole(path, *stamp(path)):
            return path
        if path and not _hub_name(path):
            raise UserError(f"The weights {path} are cut short or damaged. Get the file again.")
        path = self._download(again=bool(path))
        if not _is_whole(path, *stamp(path)):
            raise UserError(f"The download of {self.name} came damaged. Try again.")
        return path

    def digest(self) -> str:
        if name := _hub_name(path := self.path()):
            return name
        if (changed := stamp(path))[0] < SLOW_TO_HASH:
            return file_digest(path)
        return str(cached_step("weights", digest(str(path), changed), lambda: file_digest(path)))

    def _download(self, again: bool) -> Path:
        remedy = f"save it as {self.name} in the folder that SYS_RUN_WEIGHTS names"
        if not self.repository:
            raise UserError(
                f"The weights {self.file} are missing. Get the file from "
                f"{self.source or 'its publisher'}, then give its path or {remedy}."
            )
        from huggingface_hub import hf_hub_download

        cap_hub_timeout()
        state = "damaged" if again else "missing"
        try:
            return Path(hf_hub_download(self.repository, self.file, force_download=again))
        except Exception as error:
            raise UserError(
                f"The weights {self.name} are {state} and the download failed "
                f"({type(error).__name__}). Get the file from "
                f"https://huggingface.co/{self.repository} and {remedy}."
            ) from error


def cap_hub_timeout() -> None:
    """httpx2 hands HF_HUB_ETAG_TIMEOUT to epoll, which overflows beyond 24 days."""
    from huggingface_hub import constants

    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_WAIT)


def _hub_name(path: Path) -> str | None:
    """The Hub's cache names each file by its hash, which spares reading half a gigabyte."""
    blob = path.resolve()
    return blob.name if "blobs" in blob.parts[-3:] and HASH.fullmatch(blob.name) else None


@functools.cache
def _is_whole(path: Path, *changed: int) -> bool:
    if not (name := _hub_name(path)):
        return path.suffix != ".safetensors" or is_sound(path)

    def has_its_hash() -> bool:
        if len(name) == 64:
            return file_digest(path) == name
        data = path.read_bytes()  # a small file, which git itself holds
        return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest() == name

    return bool(cached_step("weights", digest(name, changed), has_its_hash))


def fetch_model(repository: str, main: str, missing: str) -> Path:
    """The checkpoint `main` of a repository, with its parts beside it; downloaded once."""
    if path := Weights(main, repository).find():
        for part in path.parent.glob(f"*{path.suffix}"):
            Weights(part.name, repository).path()
        return path
    from huggingface_hub import hf_hub_download, snapshot_download

    cap_hub_timeout()
    try:
        # `main` comes last, so that finding it means that the download ended.
        parts = f"*{Path(main).suffix}"
        hf_hub_download(repository, main, dry_run=True)
        snapshot_download(repository, allow_patterns=parts, ignore_patterns=main)
        return Path(hf_hub_download(repository, main))
    except Exception as error:
        cause = f"Hugging Face gave no {repository}/{main} ({type(error).__name__})."
        raise UserError(f"{missing} {cause}") from error
