"""One row of a table, as planned."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sys_core.augmenting import Augmenter
from sys_core.data import FaceSet
from sys_core.experiment.protocol import Pair, Protocol
from sys_core.settings import Settings, Train
from sys_core.spec import Spec
from sys_core.weights import Weights

NO_MODEL = Spec(
    kind="generator", name="precomputed", target="", folder=Path(), options={}, parts={}, roles={},
    given=[], traits=[], needs=[], code={}, trainable=False, shipped=None,
)  # fmt: skip
"""Of a row that is skipped, or whose pictures another tool made."""


@dataclass(frozen=True)
class Row:
    name: str
    settings: Settings
    model: Spec = field(default_factory=lambda: NO_MODEL)
    metrics: dict[str, Spec] = field(default_factory=dict)
    protocol: Protocol | None = None
    training: FaceSet | None = None
    validation: Protocol | None = None
    """The pairs by which `train.best` chooses; neither trained on nor in the table."""
    outputs: Mapping[Pair, Path] | None = None
    """Another tool's pictures."""
    cropped: bool = True
    """False if those are measured at their own sizes."""
    discarded: list[str] = field(default_factory=list)
    """The keys of overrides that its own settings replace."""
    variant: str = ""
    point: dict[str, Any] = field(default_factory=dict)
    """Its place in the sweep."""
    is_floor: bool = False
    repeat: int = 0
    augmenters: dict[str, Augmenter] = field(default_factory=dict)
    """For `data` and for `train`, where they have one."""
    yields: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)
    """Once those have run: for each style, the frames that were kept and that were tried."""
    logs: Path | None = None
    """Where its training writes for TensorBoard."""

    def but(self, **changes: Any) -> Row:
        return dataclasses.replace(self, **changes)

    @property
    def training_seed(self) -> int:
        return self.settings.training_seeds[self.repeat]

    @property
    def awaits_pictures(self) -> bool:
        """Whether restyled frames, or another tool's outputs, are still to be put in."""
        return bool(self.augmenters or self.settings.precomputed)

    def repeats(self) -> list[Row]:
        """Once for each of `seeds`, if it trains."""
        count = len(self.settings.training_seeds) if self.training else 1
        return [self.but(repeat=index) for index in range(count)]

    def model_folder(self, first: Path) -> Path:
        return first / f"seed-{self.training_seed}" if self.repeat else first

    @property
    def needs(self) -> list[Weights]:
        tops = [self.model, *self.metrics.values()]
        tops += [spec for x in self.augmenters.values() for spec in (x.model, x.tracker)]
        specs = [spec for top in tops for spec in top.walk()]
        return list(dict.fromkeys(weights for spec in specs for weights in spec.needs))

    def describe(self) -> str:
        """What `--dry-run` prints."""
        if self.settings.skip:
            return f"{self.name}\n  not run  {self.settings.skip}"
        parts = [f"{slot}: {part.name}" for slot, part in self.model.children().items()]
        lines = [f"model    {self.model.name}" + (f" ({', '.join(parts)})" if parts else "")]
        if folder := self.settings.precomputed:
            lines = [f"read     {folder}" + ("" if Path(folder).is_dir() else ", which is missing")]
        for name, augmenter in self.augmenters.items():
            frames, count = "training" if name == "train" else "measured", len(augmenter.styles)
            lines.append(f"augment  {frames} frames: {augmenter.model.name}, {count} styles")
        lines += self._training_lines()
        if self.protocol and self.metrics:
            lines.append(f"measure  {len(self.protocol.pairs)} pairs: {', '.join(self.metrics)}")
        lines += [f"download {weights.name}" for weights in self.needs if not weights.find()]
        return "\n  ".join([self.name, *dict.fromkeys(lines)])

    def _training_lines(self) -> list[str]:
        lines = []
        for spec in self.model.walk():
            if (job := spec.job) and self.training:
                start = "shipped" if job.start == spec.shipped else job.start
                minutes = f" or {job.schedule.minutes:g} min" if job.schedule.minutes else ""
                lines.append(
                    f"train    {spec.name}, {job.schedule.steps} steps{minutes} from "
                    f"{start if job.start else 'scratch'}, on {len(self.training.paths)} pictures"
                )
        if self.validation and (best := (self.settings.train or Train()).best):
            pairs = len(self.validation.pairs)
            lines.append(f"keep     the best {best.by} on {pairs} pairs, every {best.every} steps")
        if len(self.repeats()) > 1:
            lines.append(f"repeat   seeds {', '.join(map(str, self.settings.training_seeds))}")
        return lines
