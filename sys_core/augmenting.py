"""StyleYourSmile's style augmentation (section 3.2): each frame in each style, if a face remains.

A frame's record says what was made of it, so a rerun or another shard does only the rest.
Nothing imports torch until there is work to do.
"""

import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from sys_core.clips import STYLE_MARK, UNSTYLED, clips_of, spread
from sys_core.data import FaceSet, pictures_in
from sys_core.errors import UserError
from sys_core.hashing import digest, file_digest
from sys_core.outputs import PICTURE_OUTPUTS, claim_file, file_names
from sys_core.pictures import is_whole, open_picture
from sys_core.progress import progress
from sys_core.settings import Machine
from sys_core.spec import Spec
from sys_core.storage import read_json, write_text

FORMAT = 1
RECORDS = ".augmented"
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Augmenter:
    model: Spec
    tracker: Spec
    styles: Mapping[str, Path]
    machine: Machine
    size: int

    @cached_property
    def key(self) -> str:
        machine = self.machine
        return digest(
            self.model.key(), self.tracker.key(), machine.seed, machine.precision, self.size
        )


class Order(NamedTuple):
    """One frame, and the styles that it is wanted in."""

    subject: str
    frame: Path
    styles: Sequence[str]


def read_styles(place: Path) -> dict[str, Path]:
    """A picture, or a folder of them, by names that can be part of a file's."""
    if not (paths := [place] if place.is_file() else pictures_in(place)):
        raise UserError(f"The folder {place} has no style pictures.")
    for path in paths:
        open_picture(path)
    stems = Counter(path.stem for path in paths)
    names = file_names([path.stem if stems[path.stem] == 1 else path.name for path in paths])
    return dict(zip(names, paths, strict=True))


def orders_for(
    faces: FaceSet,
    styles: Sequence[str],
    frames: int | None = None,
    per_clip: int | None = None,
    shard: tuple[int, int] = (1, 1),
) -> list[Order]:
    """A clip's frames share their styles, so that any two of them make a pair."""
    clips = [(name, clip) for name, paths in faces.domains.items() for clip in clips_of(paths)]
    owners: dict[tuple[str, str], Path] = {}
    for subject, path in ((subject, path) for subject, clip in clips for path in clip):
        if (other := owners.setdefault((subject, path.stem.lower()), path)) != path:
            raise UserError(f"{other} and {path} would get the same output name. Rename one.")
    orders = []
    for subject, clip in clips[shard[0] - 1 :: shard[1]]:
        draws = sorted((digest(subject, clip[0].name, style), style) for style in styles)
        own = sorted(style for _, style in draws[:per_clip])
        orders += [Order(subject, frame, own) for frame in spread(clip, frames)]
    return orders


class Augmentation:
    def __init__(self, augmenter: Augmenter, orders: Sequence[Order], out: Path) -> None:
        self.augmenter, self.orders, self.out = augmenter, orders, out

    def _styled(self, order: Order, style: str) -> Path:
        return self.out / order.subject / f"{style}{STYLE_MARK}{order.frame.stem}.png"

    def _unstyled(self, order: Order) -> Path:
        return self.out / order.subject / UNSTYLED / f"{order.frame.stem}.png"

    def _record_path(self, order: Order) -> Path:
        return self.out / RECORDS / f"{digest(order.subject, order.frame.stem)}.json"

    def _record(self, order: Order) -> dict[str, Any]:
        """Without damaged entries, whose pictures are then made again."""
        styles = read_json(self._record_path(order)).get("styles", {})
        return {name: entry for name, entry in styles.items() if {"key", "kept"} <= entry.keys()}

    def _key(self, order: Order, style: str) -> str:
        pictures = (order.frame, self.augmenter.styles[style])
        return digest(self.augmenter.key, *map(file_digest, pictures))

    def waiting(self) -> list[Order]:
        waiting = []
        for order in self.orders:
            record, has_twin = self._record(order), is_whole(self._unstyled(order))
            styles = [
                style
                for style in order.styles
                if record.get(style, {}).get("key") != self._key(order, style)
                or (record[style]["kept"] and not is_whole(self._styled(order, style)))
                or not has_twin
            ]
            waiting += [order._replace(styles=styles)] * bool(styles)
        return waiting

    def run(self, force: bool = False, dry_run: bool = False) -> None:
        """Says what the missing pictures will take, and makes them."""
        if not (waiting := self.waiting()):
            return
        for order in waiting:
            for path in (self._unstyled(order), *(self._styled(order, s) for s in order.styles)):
                claim_file(path, PICTURE_OUTPUTS, (), force)
        from sys_core.restyling import Restyler

        restyler = Restyler(self.augmenter)
        log.info("%s", restyler.estimate(waiting, self.out))
        for order in () if dry_run else progress(waiting, "augmenting", len(waiting)):
            # Forgotten first, so that a stop midway cannot leave a new picture under an old key.
            record = {k: v for k, v in self._record(order).items() if k not in order.styles}
            self._remember(order, record)
            targets = {style: self._styled(order, style) for style in order.styles}
            for style, kept in restyler.write(order.frame, self._unstyled(order), targets).items():
                record[style] = {"key": self._key(order, style), "kept": kept}
            self._remember(order, record)

    def _remember(self, order: Order, styles: Mapping[str, Any]) -> None:
        write_text(self._record_path(order), json.dumps({"format": FORMAT, "styles": styles}))

    def made(self) -> dict[Path, dict[str, Path]]:
        """After `run`: each frame's kept pictures, by style."""
        records = ((order, self._record(order)) for order in self.orders)
        return {
            order.frame: {s: self._styled(order, s) for s in order.styles if record[s]["kept"]}
            for order, record in records
        }

    def yields(self) -> dict[str, tuple[int, int]]:
        """For each style, how many frames were kept, and of how many."""
        kept = Counter(style for own in self.made().values() for style in own)
        tried = Counter(style for order in self.orders for style in order.styles)
        return {style: (kept[style], tried[style]) for style in sorted(tried)}
