"""`prepare`: raw pictures and videos to standard crops, one folder a domain or a subject."""

import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from torch import Tensor

from sys_core.commands.choosing import Overrides, choose_tracker
from sys_core.commands.files import for_each
from sys_core.data import PICTURE_SUFFIXES, VIDEO_SUFFIXES, is_video
from sys_core.errors import UserError
from sys_core.faces import Face
from sys_core.faces.crops import standard_crop
from sys_core.faces.finding import largest_face
from sys_core.faces.following import Follower
from sys_core.hashing import digest, file_digest
from sys_core.interfaces import FaceTracker
from sys_core.media import read_bytes, write
from sys_core.outputs import PICTURE_OUTPUTS, claim_file
from sys_core.provenance import is_ours, is_synthetic
from sys_core.storage import read_json, write_text
from sys_core.video.reading import Clip

FORMAT = 1
RECORDS = ".prepared"
VOXCELEB_SUBJECT = re.compile(r"id\d{5}")
log = logging.getLogger(__name__)


def prepare(
    source: Path,
    out: Path,
    *,
    size: int = 256,
    every: int = 5,
    tracker: str | None = None,
    overrides: Overrides = (),
    force: bool = False,
) -> list[Path]:
    """Returns the crops. Each input's are recorded once whole, so a rerun does only the rest."""
    stems = _stems(source, out)
    tools = choose_tracker(tracker, overrides)
    crops: dict[Path, list[Path]] = {}
    records: dict[Path, str] = {}

    def work(path: Path, stem: Path) -> None:
        file = out / RECORDS / f"{digest(stem.as_posix(), is_video(path))}.json"
        records[file] = file_digest(path)
        key = digest(records[file], size, every, tools.tracker_spec.key())
        before = read_json(file)
        names = before.setdefault("crops", [])
        if before.get("key") != key or not all((out / name).exists() for name in names):
            names = []
            for suffix, image, face in _faces(path, tools.tracker, every):
                names.append(name := f"{stem.as_posix()}{suffix}.png")
                claim_file(out / name, PICTURE_OUTPUTS, (), force)
                write(standard_crop(image, face.landmarks, size), out / name, is_synthetic(path))
            _remove(out, {*before["crops"]} - {*names})
            record = {"format": FORMAT, "input": records[file], "key": key, "crops": names}
            write_text(file, json.dumps(record))
        if not names:
            log.warning("No face was found in %s.", path)
        crops[path] = [out / name for name in names]

    try:
        for_each(stems.items(), work)
    finally:
        # A clip that was moved to its right subject must not stay under the wrong one too.
        done = {file_digest(path) for path in crops}
        for file in set((out / RECORDS).glob("*.json")) - records.keys():
            if (record := read_json(file)).get("input") in done and source.is_dir():
                _remove(out, record["crops"])
                file.unlink()
    if not (written := [crop for own in crops.values() for crop in own]):
        raise UserError(f"No face was found in any file of {source}.")
    log.info(
        "%d crops from %d of %d files.", len(written), sum(map(bool, crops.values())), len(stems)
    )
    return written


def _remove(out: Path, names: Iterable[str]) -> None:
    for path in (out / name for name in names):
        if path.exists() and is_ours(path):
            path.unlink()


def _stems(source: Path, out: Path) -> dict[Path, Path]:
    """Each input's place under `out`, as FOLDER/NAME."""
    if not source.exists():
        raise UserError(f"{source} does not exist.")
    if out.is_file() or source.resolve().is_relative_to(out.resolve()):
        raise UserError(f"The output {out} must be a folder that does not hold {source}.")
    root = source if source.is_dir() else source.parent
    owners: dict[tuple[str, bool], Path] = {}
    stems = {}
    for path in _walk(source, out.resolve()) if source.is_dir() else [source]:
        folders = path.relative_to(root).parts[:-1]
        # VoxCeleb keeps its subjects under folders such as dev/mp4.
        first = next((i for i, name in enumerate(folders) if VOXCELEB_SUBJECT.fullmatch(name)), 0)
        group, *inner = folders[first:] or [path.stem if is_video(path) else root.resolve().name]
        stems[path] = stem = Path(group, "-".join([*inner, path.stem]))
        if (other := owners.setdefault((str(stem).lower(), is_video(path)), path)) != path:
            raise UserError(f"{other} and {path} would get the same output name. Rename one.")
    if not stems:
        raise UserError(f"The folder {source} has no pictures or videos.")
    return stems


def _walk(folder: Path, out: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.resolve() == out:
            continue
        if path.is_dir():
            yield from _walk(path, out)
        elif path.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES:
            yield path


def _faces(path: Path, tracker: FaceTracker, every: int) -> Iterator[tuple[str, Tensor, Face]]:
    """The largest face of a picture, or of each `every`th frame, with the end of its name."""
    if not is_video(path):
        if face := largest_face(tracker, image := read_bytes(path)):
            yield "", image, face
        return
    follower = Follower(tracker)
    shots = 0
    for index, seen in enumerate(follower(Clip(path))):
        shots += seen.starts_shot
        if seen.face and index % every == 0:
            # After a cut it may be someone else, so each shot is a clip of its own.
            yield f"{f'-shot{shots}' * (shots > 1)}-{index:06}", seen.frame.image, seen.face
    if follower.seen and (report := follower.report()):
        log.info("%s has %s.", path, report)
