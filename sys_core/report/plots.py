"""Sweeps, metrics along training, and quality against time, as SVG."""

import functools
import io
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from sys_core.experiment.results import Outcome
from sys_core.hashing import digest
from sys_core.outputs import file_names
from sys_core.report.table import Column, Json, Table
from sys_core.sources import core_digest
from sys_core.storage import cached_step, write_text

ACROSS = 3
MARKERS = "osD^v"
STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "",
    "text.parse_math": False,  # a name with dollar signs stays text
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}

Point = tuple[float | str, float, float]
"""Its place, its value and half of its interval."""


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    across: str
    panels: dict[str, dict[str, list[Point]]]
    """By metric, then by series."""


def write_plots(table: Table, outcomes: Sequence[Outcome], folder: Path) -> dict[str, Path]:
    """The files by title."""
    variants = {outcome.row.name: outcome.row.variant for outcome in outcomes}
    plots = [plot for plot in _plots(table, variants) if plot.panels]
    files = {}
    for plot, name in zip(plots, file_names([plot.name for plot in plots]), strict=True):
        # Importing matplotlib would double the time of an unchanged rerun.
        key = digest(asdict(plot), core_digest())
        files[plot.title] = folder / f"{name}.svg"
        write_text(files[plot.title], cached_step("plots", key, functools.partial(_drawn, plot)))
    for stale in set(folder.glob("*.svg")) - set(files.values()):
        if stale.name.startswith(("sweep-", "training.", "time.")):
            stale.unlink()
    return files


def _plots(table: Table, variants: dict[str, str]) -> Iterator[Plot]:
    columns = [column for column in table.columns if column.name != "seconds"]

    def panels(entries: Sequence[tuple[str, Any, Json, Json]]) -> dict[str, dict[str, list[Point]]]:
        """An entry is a series, a place, its row and its figures."""
        found: dict[str, dict[str, list[Point]]] = {}
        for column, (series, place, row, figures) in ((c, e) for c in columns for e in entries):
            if point := _point(column, place, row, figures):
                found.setdefault(column.heading, {}).setdefault(series, []).append(point)
        return found

    swept = [row for row in table.rows if row["sweep"]]
    for key in swept[0]["sweep"] if swept else ():
        numeric = all(type(row["sweep"][key]) in (int, float) for row in swept)
        entries = []
        for row in swept:
            others = [f"{k}={v}" for k, v in row["sweep"].items() if k != key]
            series = ", ".join(filter(None, [variants[row["variant"]], *others]))
            place = row["sweep"][key] if numeric else str(row["sweep"][key])
            entries.append((series, place, row, row["metrics"]))
        yield Plot(f"sweep-{key}", f"Sweep over {key}", key, panels(entries))
    entries = [
        (row["variant"], check["steps"], row, check["metrics"])
        for row in table.rows
        for check in (row.get("training") or {}).get("checks", ())
    ]
    yield Plot("training", "Along training, on the validation pairs", "steps", panels(entries))
    entries = [
        (row["variant"], row["metrics"]["seconds"]["value"], row, row["metrics"])
        for row in table.rows
        if "seconds" in row["metrics"] and not row["is_floor"]
    ]
    if len(entries) > 1:
        yield Plot("time", "Quality against time", "seconds a picture", panels(entries))


def _point(column: Column, place: Any, row: Json, figures: Json) -> Point | None:
    own = column.result(row) and figures.get(column.name)
    if not own or own["value"] is None:
        return None
    return place, own["value"], (own["high"] or own["value"]) - own["value"]


def _drawn(plot: Plot) -> str:
    import matplotlib
    from matplotlib.figure import Figure

    names = list(dict.fromkeys(name for panel in plot.panels.values() for name in panel))
    across, down = min(ACROSS, len(plot.panels)), -(-len(plot.panels) // ACROSS)
    # The browser draws the text, so a glyph that matplotlib's font lacks does no harm.
    with matplotlib.rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        figure = Figure((3.4 * across + 1.8 * any(names), 2.7 * down), layout="constrained")
        handles: dict[str, Any] = {}
        for index, (heading, panel) in enumerate(plot.panels.items(), 1):
            axes = figure.add_subplot(down, across, index, title=heading, xlabel=plot.across)
            for name, points in panel.items():
                named, order = isinstance(points[0][0], str), names.index(name)
                x, y, margins = zip(*(points if named else sorted(points)), strict=True)
                shape = MARKERS[order // 10 % len(MARKERS)] + "-" * (not named)
                handles[name] = axes.errorbar(
                    x, y, margins, fmt=shape, color=f"C{order}", capsize=2, markersize=4
                )
            times = [points[0][0] for points in panel.values()]
            if plot.name == "time" and max(map(float, times)) > 10 * min(map(float, times)):
                axes.set_xscale("log")
                axes.xaxis.set_major_formatter("{x:g}")
                axes.xaxis.set_minor_formatter("")
        if any(names):
            figure.legend(handles.values(), handles, loc="outside right upper", frameon=False)
        figure.savefig(text := io.StringIO(), format="svg", metadata={"Date": None})
    return text.getvalue()
