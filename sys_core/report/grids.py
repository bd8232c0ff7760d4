"""Each row's Styleverse matrix, all rows side by side, checkpoints, and the worst cases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from sys_core.experiment.protocol import Pair, Protocol
from sys_core.experiment.results import Outcome
from sys_core.pictures import sheet
from sys_core.provenance import picture_marks
from sys_core.report.blocks import figure
from sys_core.report.table import Json, metric_title
from sys_core.storage import atomic

CELLS = {"comparison": 256, "matrix": 256, "training": 256, "worst": 128}
"""The side of a picture in each kind of grid."""


@dataclass(frozen=True)
class Grid:
    kind: str
    title: str
    file: str
    rows: list[str]
    columns: list[str]
    cells: Sequence[Sequence[Path | None]]
    caption: str = ""


def write_grids(outcomes: Sequence[Outcome], folder: Path) -> list[Grid]:
    finished = [(x, x.row.protocol, x.done) for x in outcomes if x.done and x.row.protocol]
    grids = [grid for entry in finished for grid in _of_one_row(*entry)]
    if finished and (first := finished[0][1]).matrix:
        alike = {x.row.name: done for x, own, done in finished if own.matrix == first.matrix}
        grids.append(_side_by_side("comparison", "Side by side", "comparison.jpg", first, alike))
    for grid in grids:
        with atomic(folder / grid.file) as draft:
            sheet(grid.cells, CELLS[grid.kind]).save(draft, quality=92, **picture_marks())
    ours = {path for kind in CELLS for path in folder.glob(f"{kind}-*.jpg")}
    for stale in {*ours, folder / "comparison.jpg"} - {folder / grid.file for grid in grids}:
        stale.unlink(missing_ok=True)
    return grids


def _output(done: Json, pair: Pair) -> Path | None:
    return Path(path) if (path := done["shown"].get(pair.id)) else None


def _side_by_side(kind: str, title: str, file: str, protocol: Protocol, runs: Json) -> Grid:
    # The diagonal, so that each line has another source and another reference.
    pairs = [line[index % len(line)] for index, line in enumerate(protocol.matrix)]
    cells = [[x.source, x.reference, *(_output(done, x) for done in runs.values())] for x in pairs]
    domains = [pair.domain for pair in pairs]
    return Grid(kind, title, file, domains, ["source", "reference", *runs], cells)


def _of_one_row(outcome: Outcome, protocol: Protocol, done: Json) -> Iterator[Grid]:
    title, name = outcome.row.name, outcome.file_name
    if matrix := protocol.matrix:
        cells = [
            [None, *(pair.source for pair in matrix[0])],
            *([line[0].reference, *(_output(done, x) for x in line)] for line in matrix),
        ]
        domains = ["source", *(line[0].domain for line in matrix)]
        yield Grid("matrix", title, f"matrix-{name}.jpg", domains, [], cells)
    if validation := outcome.row.validation:
        checks = {f"{check['steps']} steps": check for check in done["checks"]}
        yield _side_by_side("training", title, f"training-{name}.jpg", validation, checks)

    pairs = {pair.id: pair for pair in protocol.pairs}
    worst = {
        metric_title(own): own["worst"] for own in done["metrics"].values() if own.get("worst")
    }
    if worst:
        cells = [
            [
                path
                for pair in (pairs[case["pair"]] for case in cases)
                for path in (pair.source, pair.reference, _output(done, pair))
            ]
            for cases in worst.values()
        ]
        columns = ["source", "reference", "output"] * max(map(len, worst.values()))
        values = (f"{k}: {', '.join(figure(x).text for x in own)}" for k, own in worst.items())
        file = f"worst-{name}.jpg"
        yield Grid("worst", title, file, list(worst), columns, cells, "; ".join(values))
