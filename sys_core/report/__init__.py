"""The files that a run leaves for people to read."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sys_core.experiment.results import Outcome, pair_lists
from sys_core.report import formats
from sys_core.report.blocks import domain_blocks, main_blocks
from sys_core.report.grids import write_grids
from sys_core.report.page import page
from sys_core.report.plots import write_plots
from sys_core.report.table import Table
from sys_core.storage import write_text

RESULT_FILES = (
    "results.json", "results.csv", "pairs.json", "report.html",
    "table.md", "table.tex", "domains.md", "domains.tex",
)  # fmt: skip


def write_report(results: dict[str, Any], outcomes: Sequence[Outcome], out: Path) -> None:
    table = Table(results)
    write_text(out / "results.json", json.dumps(results, indent=1, allow_nan=False) + "\n")
    write_text(out / "results.csv", formats.as_csv(results["rows"]))
    write_text(out / "pairs.json", json.dumps(pair_lists(outcomes), indent=1) + "\n")
    for suffix, written in (("md", formats.as_markdown), ("tex", formats.as_latex)):
        write_text(out / f"table.{suffix}", written(main_blocks(table), table.notes()))
        write_text(out / f"domains.{suffix}", written(domain_blocks(table)))
    grids, plots = write_grids(outcomes, out / "grids"), write_plots(table, outcomes, out / "plots")
    write_text(out / "report.html", page(results, table, grids, out / "grids", plots))
