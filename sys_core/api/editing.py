"""`stylize` and `retarget`, for pictures in memory as for files."""

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import torch

from sys_core.api.inputs import Source, as_source, is_many
from sys_core.api.models import Model, chosen
from sys_core.api.shown import Series, Video, opened
from sys_core.commands.editing import Edit
from sys_core.commands.grids import in_every_style
from sys_core.commands.retarget import Retarget
from sys_core.commands.stylize import Stylize
from sys_core.errors import UserError
from sys_core.faces.selection import Selection
from sys_core.outputs import PICTURE_OUTPUTS, claim_file, identity
from sys_core.paths import Place, as_path
from sys_core.stills import Picture

type Result = Picture | Video | Series


def stylize(
    source: Source | Sequence[Source],
    *,
    style: Source | None = None,
    domain: str | None = None,
    model: Model | None = None,
    strength: float = 1.0,
    crop: bool = False,
    face: int | Literal["all"] | None = None,
    box: Sequence[float] | None = None,
    out: Place | None = None,
    force: bool = False,
    **options: Any,
) -> Result:
    """Restyles a picture, a video, a batch or a folder, like a `style` picture or a `domain`.

    `options` are the model's, and `tracker`, `seed`, `device` and `precision`.
    """
    look = None if style is None else as_source(style, "the style picture")
    choice = chosen("stylize", model, options)

    def edit(look: Path | Picture | None) -> Stylize:
        return Stylize(choice, look, domain, _selection(face, box), crop, strength)

    if isinstance(look, Path) and look.is_dir():
        if not isinstance(source, str | os.PathLike):
            raise UserError("With a folder of styles, give the source as a file or a folder.")
        with torch.random.fork_rng(devices=[]):
            return _series(lambda to: in_every_style(edit, look, as_path(source), to, force), out)
    return _applied(edit(look), source, out, force)


def retarget(
    portrait: Source | Sequence[Source],
    *,
    driver: Source | None = None,
    expression: str | Mapping[str, float] | None = None,
    model: Model | None = None,
    face: int | Literal["all"] | None = None,
    box: Sequence[float] | None = None,
    out: Place | None = None,
    force: bool = False,
    **options: Any,
) -> Result:
    """Makes a portrait follow a `driver`, or take an `expression` or a mix of them by amount.

    `options` are the model's, such as `strength` and `only`, and those that `stylize` takes.
    """
    leader = None if driver is None else as_source(driver, "the driver")
    amounts = {expression: 1.0} if isinstance(expression, str) else expression
    edit = Retarget(chosen("retarget", model, options), leader, amounts, _selection(face, box))
    return _applied(edit, portrait, out, force)


def _selection(face: Any, box: Any) -> Selection:
    return Selection(face, None if box is None else tuple(map(float, box)))  # type: ignore[arg-type]


def _applied(edit: Edit, given: Any, out: Place | None, force: bool) -> Result:
    # A plugin may seed the global generator, which is the caller's.
    with torch.random.fork_rng(devices=[]):
        if is_many(given):
            sources = [as_source(x, f"picture {index}") for index, x in enumerate(given)]
            edit.load()
            series = Series([_made(edit, source) for source in sources])
            if out is not None:
                files = (x for x in (*sources, *edit.also_read) if isinstance(x, Path))
                series.save(out, force=force, inputs=list(files))
            return series
        source = as_source(given, "the picture")
        if isinstance(source, Path) and source.is_dir():
            return _series(lambda folder: edit.files(source, folder, force), out)
        if out is None:
            edit.load()
            return _made(edit, source)
        if isinstance(source, Path):
            return opened(edit.files(source, as_path(out), force)[0])
        taken = list(map(identity, edit.also_read))
        claim_file(target := as_path(out), edit.suffixes(source), taken, force)
        edit.load()
        edit.write(source, target)
        return opened(target)


def _series(write: Callable[[Path], list[Path]], out: Place | None) -> Series:
    scratch = None if out else tempfile.TemporaryDirectory(prefix="sys-run-")
    return Series(write(Path(scratch.name) if scratch else as_path(out or "")), scratch)


def _made(edit: Edit, source: Path | Picture) -> Picture | Video:
    if PICTURE_OUTPUTS[0] in (suffixes := edit.suffixes(source)):
        return edit.picture(Picture.read(source))
    scratch = tempfile.TemporaryDirectory(prefix="sys-run-")
    edit.video(source, path := Path(scratch.name, f"video{suffixes[0]}"))
    return Video(path, scratch)
