"""What the studio's controls do. Knows nothing of Gradio."""

import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from PIL import Image

from sys_core import Picture, UserError, as_picture, build, domains, plugins, retarget, stylize

PREVIEW_SIDE, VIDEO_SIDE = 640, 1920
TASKS = ("stylize", "retarget")


@dataclass(frozen=True)
class Offer:
    task: str
    model: Any
    domains: Sequence[str] = ()


@dataclass(frozen=True)
class Made:
    path: Path
    caption: str


def offers(extra: Sequence[str]) -> dict[str, Offer]:
    """By label: the user's own, the defaults, and whatever else runs as it is."""
    found = {name: (getattr(build(name, device="cpu"), "task", ""), name) for name in extra}
    for label in (label for label, (task, _) in found.items() if task not in TASKS):
        raise UserError(f"{label} neither restyles nor retargets.")
    usable = (x for x in plugins() if x.task in TASKS and x.ready)
    for plugin in sorted(usable, key=lambda x: x.task not in x.default_for):
        name: Any = f"{plugin.name}@{plugin.origin}"
        # A preset that is here already goes before defaults that would download gigabytes.
        presets = [x for x, status in plugin.presets.items() if status == "ready" != plugin.status]
        for preset in presets[:1]:
            key, _, value = preset.partition("=")
            name = {"type": name, key: value}
        found[" ".join([plugin.name, *presets[:1]])] = plugin.task, name
    return {
        label: Offer(task, model, domains(model) if task == "stylize" else ())
        for label, (task, model) in found.items()
    }


@lru_cache(4)
def _at_most(path: str, side: int) -> Picture:
    (picture := as_picture(path).pil()).thumbnail((side, side), Image.Resampling.LANCZOS)
    return as_picture(picture, name=path)


class Workshop:
    def __init__(self, folder: Path, extra: Sequence[str] = ()) -> None:
        self.folder, self.offers = folder, offers(extra)
        movers = ((label, build(self.offers[label].model)) for label in self.labels("retarget"))
        self.poser, self.expressions = next(
            (label, list(model.expressions))
            for label, model in movers
            if getattr(model, "expressions", ())
        )
        self._busy = threading.Lock()

    def labels(self, task: str) -> list[str]:
        return [label for label, offer in self.offers.items() if offer.task == task]

    @contextmanager
    def _working_on(self, portrait: str, *uploads: str | None) -> Iterator[Path]:
        """Yields a new folder. One job runs at a time, as models are shared."""
        try:
            with self._busy:
                yield Path(tempfile.mkdtemp(dir=self.folder))
        except UserError as error:
            message = str(error)
            for upload in filter(None, (portrait, *uploads)):
                message = message.replace(upload, Path(upload).name)
            raise UserError(message) from error

    def shown(self, path: str) -> Path:
        """An upload as the models see it, in a form that any browser shows."""
        with self._working_on(path) as folder:
            return _at_most(path, PREVIEW_SIDE).save(folder / "shown.jpg")

    def posed(self, portrait: str, amounts: Mapping[str, float], suffix: str = "") -> Path:
        """A quick preview; or with a `suffix`, a still at full size or a loop."""
        with self._working_on(portrait) as folder:
            source = portrait if suffix == ".png" else _at_most(portrait, PREVIEW_SIDE)
            out = folder / f"{Path(portrait).stem}-expression{suffix or '.jpg'}"
            retarget(source, expression=amounts, model=self.offers[self.poser].model, out=out)
            return out

    def restyled(
        self, portrait: str, label: str, domain: str, style: str | None, strength: float
    ) -> Made:
        offer, started = self.offers[label], time.perf_counter()
        with self._working_on(portrait, style) as folder:
            out = folder / f"{Path(portrait).stem}-restyled.png"
            look: dict[str, Any] = {"style": style} if style else {"domain": domain}
            stylize(portrait, model=offer.model, strength=strength, out=out, **look)
        return Made(out, f"{label}, {time.perf_counter() - started:.1f} s")

    def driven(self, portrait: str, label: str, driver: str | None) -> Made:
        if not driver:
            raise UserError("Upload a clip, or record one with the webcam.")
        started = time.perf_counter()
        with self._working_on(portrait, driver) as folder:
            out = folder / f"{Path(portrait).stem}-driven.mp4"
            source = _at_most(portrait, VIDEO_SIDE)
            retarget(source, driver=driver, model=self.offers[label].model, out=out)
        return Made(out, f"{label}, {time.perf_counter() - started:.1f} s")
