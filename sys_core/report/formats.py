"""The table in Markdown, LaTeX, CSV and for a terminal. Users' text stays text in each."""

import csv
import io
import re
from collections.abc import Callable, Sequence

from sys_core.report.blocks import Block, Cell, main_blocks
from sys_core.report.table import Json, Table, training

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "↓": r"$\downarrow$", "↑": r"$\uparrow$", "\n": " "}
)


def _markdown(text: str) -> str:
    # An underscore inside a word means nothing to Markdown, and names are full of them.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _lines(block: Block, escape: Callable[[str], str], bold: str) -> list[list[str]]:
    """The headings, then the lines. `bold` has a %s."""

    def written(cell: Cell) -> str:
        return f"{(bold if cell.bold else '%s') % escape(cell.text)} {escape(cell.margin)}".strip()

    return [list(map(escape, block.headings)), *(list(map(written, x)) for x in block.lines)]


def as_markdown(blocks: Sequence[Block], notes: Sequence[str] = ()) -> str:
    text = []
    for block in blocks:
        heading, *rows = _lines(block, _markdown, "**%s**")
        rule = [":--" if index < block.labels else "--:" for index in range(len(heading))]
        text += [f"{_markdown(block.title)}:", ""] if block.title else []
        text += [*(f"| {' | '.join(line)} |" for line in (heading, rule, *rows)), ""]
    return "\n".join([*text, *(f"- {_markdown(note)}" for note in notes), ""])


def as_latex(blocks: Sequence[Block], notes: Sequence[str] = ()) -> str:
    def escape(text: str) -> str:
        return text.translate(_LATEX)

    text = [f"% {' '.join(note.split())}" for note in ["Needs booktabs.", *notes]]
    for block in blocks:
        heading, *rows = (" & ".join(x) + r" \\" for x in _lines(block, escape, r"\textbf{%s}"))
        layout = ("l" * block.labels).ljust(len(block.headings), "r")
        text += ["", rf"\medskip {escape(block.title)}:", ""] if block.title else []
        text += [rf"\begin{{tabular}}{{{layout}}}", r"\toprule", heading, r"\midrule", *rows]
        text += [r"\bottomrule", r"\end{tabular}"]
    return "\n".join([*text, ""])


def as_text(table: Table) -> str:
    text = []
    for block in main_blocks(table):
        cells = _lines(block, str, "*%s*")
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        text += [f"{block.title}:"] if block.title else []
        text += [
            *("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in cells),
            "",
        ]
    return "\n".join([*text, *table.notes()])


def as_csv(rows: list[Json]) -> str:
    """A line for each row, metric and domain; the mean has an empty domain."""
    keys = ["value", "low", "high", "measured", "unmeasured"]
    changes = {"difference": "value", "difference_low": "low", "difference_high": "high"}
    text = io.StringIO()
    writer = csv.writer(text)
    names = ["variant", "status", "training", "metric", "network", "domain"]
    writer.writerow([*names, *keys, *changes])
    for row in rows:
        start = [row["variant"], row["status"], training(row)]
        lines = [
            [*start, name, result["network"], domain, *(own[key] for key in keys)]
            + [(own.get("difference") or {}).get(key) for key in changes.values()]
            for name, result in row["metrics"].items()
            for domain, own in [("", result), *result["domains"].items()]
        ]
        for line in lines or [[*start, *[""] * (3 + len(keys) + len(changes))]]:
            # A spreadsheet would run a cell that starts like a formula.
            writer.writerow(
                f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell
                for cell in line
            )
    return text.getvalue()
