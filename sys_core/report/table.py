"""The ablation table as plain text cells, before any format's escaping."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]
NO_VALUE = "n/a"


@dataclass(frozen=True)
class Column:
    name: str
    title: str
    network: str
    lower_is_better: bool

    @property
    def heading(self) -> str:
        network = f" ({self.network})" if self.network else ""
        return f"{self.title}{network} {'↓' if self.lower_is_better else '↑'}"

    def result(self, row: Json) -> Json | None:
        """Figures from different networks never share a column."""
        result = row["metrics"].get(self.name)
        return result if result and result["network"] == self.network else None


def figure(result: Json | None) -> tuple[str, str]:
    """A value, and half of its interval."""
    if not result or result["value"] is None:
        return NO_VALUE, ""
    digits = 1 if abs(result["value"]) >= 10 else 3
    margin = "" if result["high"] is None else f"± {result['high'] - result['value']:.{digits}f}"
    return f"{result['value']:.{digits}f}", margin


def training(row: Json) -> str:
    if row["status"] != "ok":
        return "failed"
    if not (trained := row["training"]):
        return "none"
    if not trained["steps"]:
        return str(trained["from"])
    share = f" ({min(trained['reused'], 0.99):.0%} reused)" if 0 < trained["reused"] < 1 else ""
    return f"{trained['steps']} steps from {trained['from']}{share}"


class Table:
    def __init__(self, rows: list[Json]) -> None:
        self.rows = rows
        columns = dict.fromkeys(
            Column(
                name,
                f"{result.get('pairs', '')} {result['title']}".strip(),
                result["network"],
                result["lower_is_better"],
            )
            for row in rows
            for name, result in row["metrics"].items()
        )
        self.columns = sorted(columns, key=lambda column: column.name == "seconds")

    def cells(self) -> list[list[str]]:
        """The headings, then a line a row."""
        lines = [["Variant", "Training", *(column.heading for column in self.columns)]]
        for row in self.rows:
            figures = (" ".join(figure(column.result(row))).strip() for column in self.columns)
            lines.append([row["variant"], training(row), *figures])
        return lines

    def notes(self) -> list[str]:
        """All that a reader needs in order not to misread the figures."""
        notes = [f"{r['variant']} failed: {r['error']}" for r in self.rows if r["status"] != "ok"]
        sets = {row["data"]["digest"]: row for row in self.rows}
        if len(sets) > 1:
            notes.append("The rows were not all measured on the same pairs.")
        notes += map(_data_note, sets.values())
        for column in self.columns:
            for row in self.rows:
                if result := column.result(row):
                    notes += _metric_notes(row["variant"], result)
        for row in self.rows:
            notes += _row_notes(row)
            notes += [
                f"{row['variant']} ignores the override of {key}."
                for key in row["discarded_overrides"]
            ]
        return list(dict.fromkeys(notes))


def _data_note(row: Json) -> str:
    data = row["data"]
    pairs = f"{data['pairs']} pairs of {data['sources']} sources"
    if row["settings"]["task"] == "retarget":
        return (
            f"From {pairs}. A self pair is two frames of one clip; a cross pair's driver is "
            "someone else. ± is a 95% interval over the choice of subjects and frames."
        )
    return (
        f"Means over {len(data['real'])} target domains, from {pairs}; ± is a 95% interval over "
        "the choice of pictures."
    )


def _row_notes(row: Json) -> list[str]:
    notes = [
        f"{result['title']} is not independent for {row['variant']}: {result['network']} both "
        "scores it and conditions or trains its model."
        for name in row["own_judges"]
        if (result := row["metrics"].get(name) or row["metrics"].get(f"{name}_cross"))
    ]
    for use, styles in row["yields"].items():
        kept, tried = map(sum, zip(*styles.values(), strict=True))
        which = "training" if use == "train" else "measured"
        notes.append(f"{kept} of {tried} {which} frames kept their face in {len(styles)} styles.")
    return notes


def _metric_notes(variant: str, result: Json) -> list[str]:
    title = result["title"]
    notes = [f"{title}: {result['meaning']}"] if result["meaning"] else []
    if small := [name for name, own in result["domains"].items() if own["value"] is None]:
        which = "has no value" if result["value"] is None else f"leaves out {', '.join(small)}"
        notes.append(
            f"{title} {which}: it needs at least {result['minimum']} outputs and as many real "
            "pictures in a domain."
        )
    if result["unmeasured"]:
        notes.append(f"{title} could not measure {result['unmeasured']} pictures of {variant}.")
    return notes
