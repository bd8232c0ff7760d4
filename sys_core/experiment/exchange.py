"""An experiment's pairs out to another tool, and that tool's pictures back in as a row."""

import json
from collections.abc import Sequence
from pathlib import Path

from sys_core.data import pictures_by_stem
from sys_core.errors import UserError
from sys_core.experiment.augmented import augmented
from sys_core.experiment.row import Row
from sys_core.hashing import digest, file_digest
from sys_core.outputs import claim_folder
from sys_core.pictures import open_picture
from sys_core.provenance import is_synthetic, picture_marks
from sys_core.storage import atomic, cached_step, write_text

FORMAT = 1
MANIFEST = "manifest.json"


def export(rows: Sequence[Row], folder: Path, force: bool) -> int:
    """Writes the inputs as the rows' own models get them; returns the number of pairs."""
    protocols = [
        protocol for row in rows if (protocol := augmented(row.but(training=None)).protocol)
    ]
    size, *others = {protocol.faces.size for protocol in protocols}
    if others:
        raise UserError("The rows differ in data.size. Export them one size at a time.")
    claim_folder(folder, [MANIFEST, "sources", "references"], force)
    names: dict[tuple[str, Path], str] = {}

    def copy(role: str, path: Path) -> str:
        if (role, path) not in names:
            names[role, path] = f"{role}/{file_digest(path)[:16]}.png"
            with atomic(folder / names[role, path]) as draft:
                open_picture(path, size).save(draft, **picture_marks(is_synthetic(path)))
        return names[role, path]

    measured = {pair.id for protocol in protocols for pair in protocol.pairs}
    pairs = [
        {
            "source": copy("sources", pair.source),
            "reference": copy("references", pair.reference),
            "domain": pair.domain,
            "measured": name in measured,
            "output": f"{name}.png",
        }
        for name, pair in {x.id: x for own in protocols for x in own.everything[::-1]}.items()
    ]
    manifest = {"format": FORMAT, "task": rows[0].settings.task, "size": size, "pairs": pairs[::-1]}
    write_text(folder / MANIFEST, json.dumps(manifest, indent=1) + "\n")
    return len(pairs)


def with_outputs(row: Row) -> Row:
    """A pair's name comes from its pictures' contents, so no output can meet the wrong pair."""
    if not (row.settings.precomputed and row.protocol):
        return row
    files = pictures_by_stem(folder := Path(row.settings.precomputed))
    outputs = {pair: files[pair.id] for pair in row.protocol.everything if pair.id in files}
    if not any(pair in outputs for pair in row.protocol.pairs):
        raise UserError(
            f"{folder} has no output for these pairs, such as {row.protocol.pairs[0].id}.png. "
            f"Run the same command with --export FOLDER; its {MANIFEST} names each output."
        )
    paths = list(outputs.values())
    cached_step("square", digest(list(map(file_digest, paths))), lambda: _check_square(paths))
    return row.but(outputs=outputs)


def _check_square(paths: Sequence[Path]) -> bool:
    """True, since the cache takes None for a step that was never done."""
    for path in paths:
        width, height = open_picture(path).size
        if width != height:
            raise UserError(
                f"{path} is {width} by {height} px, and its source square. Save the result alone."
            )
    return True
