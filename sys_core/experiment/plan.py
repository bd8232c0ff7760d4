"""Checks a whole experiment, and decides what each row does, before any model loads."""

import dataclasses
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sys_core import matching, registry
from sys_core.augmenting import Augmenter, read_styles
from sys_core.config import RowConfig, read_rows
from sys_core.data import FaceSet
from sys_core.errors import UserError, about
from sys_core.experiment import protocol as protocols
from sys_core.experiment import subjects
from sys_core.hashing import digest
from sys_core.pictures import open_picture
from sys_core.settings import MODEL_KINDS, Augment, Machine, Settings, Train
from sys_core.sources import core_digest
from sys_core.spec import Spec
from sys_core.storage import cached_step
from sys_core.weights import Weights


@dataclass(frozen=True)
class Row:
    name: str
    settings: Settings
    discarded: list[str]
    model: Spec
    metrics: dict[str, Spec]
    protocol: protocols.Protocol | None
    training: FaceSet | None
    augmenters: dict[str, Augmenter] = field(default_factory=dict)
    """For `data` and for `train`, where they have one."""
    yields: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)
    """Once those have run: for each style, the frames that were kept and that were tried."""

    @property
    def needs(self) -> list[Weights]:
        tops = [self.model, *self.metrics.values()]
        tops += [spec for x in self.augmenters.values() for spec in (x.model, x.tracker)]
        specs = [spec for top in tops for spec in top.walk()]
        return list(dict.fromkeys(weights for spec in specs for weights in spec.needs))


def plan(
    file: Path | None, overrides: Sequence[tuple[str, Any]], measure: bool = True
) -> list[Row]:
    """With `measure` off, a file that lists no metrics holds nothing out from training."""
    folder = (file.parent if file else Path()).absolute()
    with about(file):
        configs = read_rows(file, overrides)
    drafts = []
    for config in configs:
        with about(file, place := config.name and f"row {config.name}"):
            row = _draft(config, folder, measure)
            drafts.append((place, row, matching.trains(row.model, row.settings.train)))
    if measure:
        drafts += [("", row, False) for row in _floors([row for _, row, _ in drafts], folder)]
    # If one row learns from a data.root, all rows are measured on that root's held-out share.
    split = {
        row.settings.data.root
        for _, row, learns in drafts
        if learns and not (row.settings.train and row.settings.train.data)
    }
    rows = []
    for place, row, learns in drafts:
        with about(file, place):
            rows.append(_complete(row, learns, row.settings.data.root in split, measure))
    return rows


def check(kinds: Sequence[str], node: Any, where: str, folder: Path, default: Any = None) -> Spec:
    """`resolve`, remembered: the plugin and torch are imported only if something changed."""

    def compute() -> Any:
        from sys_core.resolve import resolve

        return resolve(kinds, node, where, folder, default).model_dump(mode="json")

    def fresh(stored: Any) -> bool:
        # A checkpoint or a file that the config names may have been replaced or moved since.
        spec = Spec.model_validate(stored)
        named = [w for part in spec.walk() for w in part.needs if not w.repository]
        moved = any((folder / w.file).is_file() != Path(w.file).is_absolute() for w in named)
        return spec.is_current() and not moved and not any(p.checkpoint for p in spec.walk())

    installed = [dataclasses.asdict(component) for component in registry.components()]
    places = [str(folder), str(Path.cwd()), sys.prefix]
    key = digest(kinds, node, default, places, installed, core_digest())
    return Spec.model_validate(cached_step("specs", key, compute, fresh))


def check_tracker(node: Any, folder: Path, where: str = "tracker") -> Spec:
    default = next(iter(registry.defaults(["tracker"], "faces")), None)
    return check(["tracker"], node, where, folder, default)


def check_model(
    node: Any, use: str, folder: Path, kinds: Sequence[str] = MODEL_KINDS, where: str = "model"
) -> Spec:
    """`use` is a task, or `augment`, which takes any model that stylizes."""
    default = next(iter(registry.defaults(MODEL_KINDS, use)), None)
    spec, task = check(kinds, node, where, folder, default), use.replace("augment", "stylize")
    if spec.task not in (None, task):
        raise UserError(f"{spec.name} is a model for `{spec.task}`, not for `{task}`.")
    return spec


def _draft(config: RowConfig, folder: Path, measure: bool) -> Row:
    settings = Settings.parse(config.tree)
    kinds = MODEL_KINDS if measure else (*MODEL_KINDS, "tracker", "base")
    model = check_model(settings.model, settings.task, folder, kinds)
    nodes = settings.metrics
    if nodes is None:
        nodes = list(registry.defaults(["metric"], settings.task))
    metrics: dict[str, Spec] = {}
    for index, node in enumerate(nodes if measure else ()):
        spec = matching.with_weights(check(["metric"], node, f"metrics.{index}", folder))
        twins = sum(other.name == spec.name for other in metrics.values())
        metrics[f"{spec.name}_{twins + 1}" if twins else spec.name] = spec
    stages = {"train": (settings.train or Train()).augment, "data": settings.data.augment}
    augmenters = {
        name: _augmenter(asked, settings, f"{name}.augment", folder)
        for name, asked in stages.items()
        if asked and (measure or name == "train")
    }
    name = config.name or model.name
    return Row(name, settings, config.discarded, model, metrics, None, None, augmenters)


def _augmenter(asked: Augment, settings: Settings, where: str, folder: Path) -> Augmenter:
    if settings.task != "retarget":
        raise UserError(f"{where} restyles the frames of videos, so it needs `task: retarget`.")
    model = check_model(asked.model, "augment", folder, where=f"{where}.model")
    tracker = check_tracker(asked.tracker, folder, f"{where}.tracker")
    with about(where):
        styles = read_styles(Path(asked.styles))
        model, tracker = map(matching.with_weights, (model, tracker))
    machine = Machine(seed=settings.seed, device=settings.device, precision=settings.precision)
    return Augmenter(model, tracker, styles, machine, settings.data.size)


def _floors(rows: Sequence[Row], folder: Path) -> list[Row]:
    """The task's do-nothing row, if it has one, for each way of measuring that lacks it."""
    floors: list[Row] = []
    for row in rows:
        settings = row.settings
        for name in registry.defaults(MODEL_KINDS, f"{settings.task} floor"):
            if not any(
                (other.model.name, other.settings.data, other.settings.seed, other.metrics)
                == (name, settings.data, settings.seed, row.metrics)
                for other in (*rows, *floors)
            ):
                taken = any(other.name == name for other in (*rows, *floors))
                floors.append(
                    dataclasses.replace(
                        row,
                        name=f"{name} (for {row.name})" if taken else name,
                        settings=settings.model_copy(update={"model": name, "train": None}),
                        discarded=[],
                        model=check_model(name, settings.task, folder),
                    )
                )
    return floors


def _complete(row: Row, learns: bool, split: bool, measure: bool) -> Row:
    data, train = row.settings.data, row.settings.train or Train()
    protocol = training = None
    if measure or (row.settings.metrics and data.root):
        faces = protocols.scan(data)
        rules = subjects if row.settings.task == "retarget" else protocols
        faces = rules.held_out(faces, data.holdout) if split else faces
        protocol = rules.make_protocol(faces, data, row.settings.seed)
        _check_readable(protocol.faces)
        _check_readable(protocol.real)
    if learns:
        training = protocols.training_faces(data, train, protocol)
        _check_readable(training)
        model = matching.with_jobs(row.model, train, training.domains)
    else:
        model = matching.with_weights(row.model)
    used = {name: x for name, x in row.augmenters.items() if learns or name != "train"}
    row = dataclasses.replace(
        row, model=model, protocol=protocol, training=training, augmenters=used
    )
    for weights in row.needs:
        if not weights.repository:
            weights.path()
    return row


def _check_readable(faces: FaceSet) -> None:
    cached_step("readable", faces.digest(), lambda: all(map(open_picture, faces.paths)))


def describe(row: Row) -> str:
    """What `--dry-run` prints."""
    parts = [f"{slot}: {part.name}" for slot, part in row.model.children().items()]
    lines = [f"model    {row.model.name}" + (f" ({', '.join(parts)})" if parts else "")]
    for name, augmenter in row.augmenters.items():
        frames, count = "training" if name == "train" else "measured", len(augmenter.styles)
        lines.append(f"augment  {frames} frames: {augmenter.model.name}, {count} styles")
    for spec in row.model.walk():
        if spec.job and row.training:
            start = "shipped" if spec.job.start == spec.shipped else spec.job.start
            minutes = f" or {spec.job.schedule.minutes:g} min" if spec.job.schedule.minutes else ""
            lines.append(
                f"train    {spec.name}, {spec.job.schedule.steps} steps{minutes} from "
                f"{start if spec.job.start else 'scratch'}, on {len(row.training.paths)} pictures"
            )
    if row.protocol and row.metrics:
        lines.append(f"measure  {len(row.protocol.pairs)} pairs: {', '.join(row.metrics)}")
    lines += [f"download {weights.name}" for weights in row.needs if not weights.find()]
    return "\n  ".join([row.name, *dict.fromkeys(lines)])
