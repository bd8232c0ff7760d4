"""Each row's Styleverse matrix, and all rows side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from sys_core.experiment.results import Outcome
from sys_core.pictures import sheet
from sys_core.provenance import picture_marks
from sys_core.storage import atomic

CELL = 256


@dataclass(frozen=True)
class Grid:
    title: str
    path: Path
    rows: list[str]
    columns: list[str]


def write_grids(outcomes: Sequence[Outcome], folder: Path) -> list[Grid]:
    """The comparison first, then the matrices; nothing if every row failed."""
    shown = [
        (o, o.row.protocol.matrix, o.done["matrix"]) for o in outcomes if o.done and o.row.protocol
    ]
    grids = []

    def add(grid: Grid, cells: Sequence[Sequence[Path | None]]) -> None:
        with atomic(grid.path) as draft:
            sheet(cells, CELL).save(draft, quality=92, **picture_marks())
        grids.append(grid)

    if shown:
        first = shown[0][1]
        alike = [(outcome, made) for outcome, matrix, made in shown if matrix == first]
        # The diagonal, so that each line has another source and another reference.
        places = [(i, i % len(line)) for i, line in enumerate(first)]
        names = ["source", "reference", *(outcome.row.name for outcome, _ in alike)]
        add(
            Grid(
                "Side by side", folder / "comparison.jpg", [line[0].domain for line in first], names
            ),
            [
                [
                    first[i][j].source,
                    first[i][j].reference,
                    *(Path(made[i][j]) for _, made in alike),
                ]
                for i, j in places
            ],
        )
    for outcome, matrix, made in shown:
        path = folder / f"matrix-{outcome.file_name}.jpg"
        add(
            Grid(outcome.row.name, path, ["source", *(line[0].domain for line in matrix)], []),
            [
                [None, *(pair.source for pair in matrix[0])],
                *(
                    [line[0].reference, *map(Path, paths)]
                    for line, paths in zip(matrix, made, strict=True)
                ),
            ],
        )
    for stale in {*folder.glob("matrix-*.jpg"), *folder.glob("comparison.jpg")} - {
        g.path for g in grids
    }:
        stale.unlink()
    return grids
