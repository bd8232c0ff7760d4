"""The ablation table's columns, and the notes under it."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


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


def metric_title(result: Json) -> str:
    return f"{result.get('pairs', '')} {result['title']}".strip()


def training(row: Json) -> str:
    if row["status"] != "ok":
        return "failed"
    if not (trained := row["training"]):
        return "none" if row["model"] else "precomputed"
    if not trained["steps"]:
        return str(trained["from"])
    share = f" ({min(trained['reused'], 0.99):.0%} reused)" if 0 < trained["reused"] < 1 else ""
    best = f", best of {trained['checks'][-1]['steps']}" if trained["checks"] else ""
    seeds = f", {len(trained['seeds'])} seeds" if len(trained["seeds"]) > 1 else ""
    steps = "1 step" if trained["steps"] == 1 else f"{trained['steps']} steps"
    return f"{steps} from {trained['from']}{share}{best}{seeds}"


class Table:
    def __init__(self, results: Json) -> None:
        self.rows: list[Json] = results["rows"]
        self.skipped: dict[str, str] = results["skipped"]
        columns = dict.fromkeys(
            Column(
                name,
                metric_title(result),
                result["network"],
                result["lower_is_better"],
            )
            for row in self.rows
            for name, result in row["metrics"].items()
        )
        self.columns = sorted(columns, key=lambda column: column.name == "seconds")

    def columns_with(self, key: str) -> list[Column]:
        return [c for c in self.columns if any((c.result(x) or {}).get(key) for x in self.rows)]

    def notes(self) -> list[str]:
        """All that a reader needs in order not to misread the figures."""
        notes = [f"{r['variant']} failed: {r['error']}" for r in self.rows if r["status"] != "ok"]
        notes += [f"{name} was not run: {reason}" for name, reason in self.skipped.items()]
        sets = {row["data"]["digest"]: row for row in self.rows}
        if len(sets) > 1:
            notes.append("The rows were not all measured on the same pairs.")
        notes += map(_data_note, sets.values())
        notes += self._comparison_notes()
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

    def _comparison_notes(self) -> list[str]:
        notes = []
        if self.columns_with("difference"):
            floor = " but the floor" * any(row["is_floor"] for row in self.rows)
            notes.append(
                "Differences are paired. A bold one has a 95% interval without zero, which chance "
                f"gives one in twenty; a bold figure beats every other row{floor} in that way."
            )
        counts = {len(x["seeds"]) for row in self.rows if (x := row.get("training")) and x["steps"]}
        if 1 in counts and len(self.rows) > 1:
            notes.append(
                "Intervals of rows trained once leave out the luck of training; see seeds."
            )
        if counts - {1}:
            notes.append("A row with several seeds gives their mean, and its intervals cover them.")
        floors = (
            (column.result(x) or {}).get("floor") for column in self.columns for x in self.rows
        )
        if sizes := sorted({tuple(size) for x in floors if x for size in x["sizes"]}):
            span = " to ".join(dict.fromkeys(f"{a} against {b}" for a, b in (sizes[0], sizes[-1])))
            notes.append(
                f"Beside real pictures: each real set is split, {span}, and as few outputs are "
                "measured against the same part. The mean of ten splits."
            )
        return notes


def _data_note(row: Json) -> str:
    data = row["data"]
    pairs = f"{data['pairs']} pairs of {data['sources']} sources"
    if row["settings"]["task"] == "retarget":
        return (
            f"From {pairs}. A self pair is two frames of one clip; a cross pair's driver is "
            "someone else. ± is a 95% interval over the choice of subjects and frames."
        )
    means = (
        f"Means over {count} target domains, from" if (count := len(data["real"])) > 1 else "From"
    )
    return f"{means} {pairs}; ± is a 95% interval over the choice of pictures."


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
        needs = f"at least {result['minimum']} outputs and as many real pictures"
        if result["minimum"] == 1:
            needs = "a picture that it can measure"
        notes.append(f"{title} {which}: it needs {needs} in a domain.")
    if result["unmeasured"]:
        notes.append(f"{title} could not measure {result['unmeasured']} pictures of {variant}.")
    return notes
