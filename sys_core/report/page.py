"""report.html: one file, with no scripts and nothing fetched."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from sys_core.report.blocks import domain_blocks, main_blocks
from sys_core.report.grids import Grid
from sys_core.report.table import Json, Table

MEDIA_TYPES = {".jpg": "image/jpeg", ".svg": "image/svg+xml"}


def _embedded(path: Path) -> str:
    return f"data:{MEDIA_TYPES[path.suffix]};base64,{base64.b64encode(path.read_bytes()).decode()}"


def page(
    results: Json, table: Table, grids: Sequence[Grid], folder: Path, plots: Mapping[str, Path]
) -> str:
    """`folder` holds the grids."""
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    return template.render(
        provenance=results["provenance"],
        moves=table.rows[0]["settings"]["task"] == "retarget",
        blocks=main_blocks(table),
        notes=table.notes(),
        breakdowns=domain_blocks(table),
        grids=grids,
        folder=folder,
        plots=plots,
        embedded=_embedded,
    )
