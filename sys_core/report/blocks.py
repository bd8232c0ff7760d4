"""The tables of a report as plain text cells, before any format's escaping."""

import math
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from sys_core.experiment.intervals import is_real
from sys_core.report.table import Column, Json, Table, training

NO_VALUE = "n/a"
TOP = 3


class Cell(NamedTuple):
    text: str
    margin: str = ""
    bold: bool = False


@dataclass(frozen=True)
class Block:
    title: str
    headings: list[str]
    lines: list[list[Cell]]
    labels: int = 1
    """How many columns hold names and not figures."""


def figure(result: Json | None, signed: bool = False, bold: bool = False) -> Cell:
    """A value, and half of its interval."""
    if not result or result["value"] is None:
        return Cell(NO_VALUE)
    value, digits = result["value"], 1 if abs(result["value"]) >= 10 else 3
    half = None if result.get("high") is None else result["high"] - value
    if signed and half:  # a difference may be real and yet round to nothing
        digits = min(max(1 - math.floor(math.log10(half)), 1), 5)
    margin = "" if half is None else f"± {half:.{digits}f}"
    return Cell(f"{value:{'+' * signed}.{digits}f}", margin, bold)


def main_blocks(table: Table) -> list[Block]:
    return [block for make in (_summary, _differences, _floors) if (block := make(table)).lines]


def _summary(table: Table) -> Block:
    lines = []
    for row in table.rows:
        results = [column.result(row) for column in table.columns]
        figures = [figure(x, bold=bool(x and x.get("best"))) for x in results]
        lines.append([Cell(row["variant"]), Cell(training(row)), *figures])
    blank = [Cell(NO_VALUE)] * len(table.columns)
    lines += [[Cell(name), Cell("not run"), *blank] for name in table.skipped]
    return Block("", ["Variant", "Training", *(x.heading for x in table.columns)], lines, 2)


def _entries(row: Json, columns: list[Column], key: str) -> list[Json | None]:
    return [(column.result(row) or {}).get(key) for column in columns]


def _differences(table: Table) -> Block:
    columns = table.columns_with("difference")
    lines = [
        [Cell(row["variant"]), *(figure(x, signed=True, bold=is_real(x)) for x in changes)]
        for row in table.rows
        if any(changes := _entries(row, columns, "difference"))
    ]
    title = f"Difference from {table.rows[0]['variant']}"
    return Block(title, ["Variant", *(column.heading for column in columns)], lines)


def _floors(table: Table) -> Block:
    columns = table.columns_with("floor")

    def cell(floor: Json | None) -> Cell:
        if not floor:
            return Cell(NO_VALUE)
        ours, real = (figure({"value": floor[key]}).text for key in ("outputs", "real"))
        return Cell(ours, f"(real: {real})")

    lines = [
        [Cell(row["variant"]), *map(cell, floors)]
        for row in table.rows
        if any(floors := _entries(row, columns, "floor"))
    ]
    title = "Beside real pictures, at equal sample sizes"
    return Block(title, ["Variant", *(column.heading for column in columns)], lines)


def domain_blocks(table: Table) -> list[Block]:
    """Styleverse's Table 1 for each metric; with `data.by_source`, its Tables 3 and 6 too."""
    blocks = []
    for column in table.columns:
        results = {row["variant"]: own for row in table.rows if (own := column.result(row))}
        domains = list(dict.fromkeys(name for own in results.values() for name in own["domains"]))
        if len(domains) > 1:
            lines = [
                [Cell(name), *(figure(own["domains"].get(name)) for own in results.values())]
                for name in domains
            ]
            blocks.append(Block(f"{column.heading} by target", ["Target", *results], lines))
        for variant, own in results.items():
            if "by_source" in own:
                title = f"{column.heading} of {variant}, by source and target"
                blocks.append(_content_by_style(title, own, domains))
    return blocks


def _content_by_style(title: str, result: Json, targets: list[str]) -> Block:
    sources, sign = result["by_source"], 1 if result["lower_is_better"] else -1
    places, means = dict.fromkeys(sources, 0), []
    for target in targets:
        values = {
            name: own["domains"].get(target, {}).get("value") for name, own in sources.items()
        }
        known = {name: value for name, value in values.items() if value is not None}
        for name in sorted(known, key=lambda name: sign * known[name])[:TOP]:
            places[name] += 1
        means.append(figure({"value": fmean(known.values()) if known else None}))
    lines = [
        [
            Cell(name),
            *(figure(own["domains"].get(target)) for target in targets),
            figure(own),
            Cell(str(places[name])),
        ]
        for name, own in sources.items()
    ]
    lines.append([Cell("Mean"), *means, Cell(""), Cell("")])
    return Block(title, ["Source", *targets, "Mean", f"In top {TOP}"], lines)
