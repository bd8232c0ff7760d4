"""The files that a run leaves for people to read."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sys_core.experiment.results import Outcome, pair_lists
from sys_core.report import formats
from sys_core.report.grids import write_grids
from sys_core.report.page import page
from sys_core.report.table import Table
from sys_core.storage import write_text

RESULT_FILES = ("results.json", "results.csv", "pairs.json", "table.md", "table.tex", "report.html")


def write_report(results: dict[str, Any], outcomes: Sequence[Outcome], out: Path) -> None:
    table = Table(results["rows"])
    write_text(out / "results.json", json.dumps(results, indent=1, allow_nan=False) + "\n")
    write_text(out / "results.csv", formats.as_csv(results["rows"]))
    write_text(out / "pairs.json", json.dumps(pair_lists(outcomes), indent=1) + "\n")
    write_text(out / "table.md", formats.as_markdown(table))
    write_text(out / "table.tex", formats.as_latex(table))
    write_text(out / "report.html", page(results, table, write_grids(outcomes, out / "grids")))
