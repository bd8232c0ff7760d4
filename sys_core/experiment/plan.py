"""Checks a whole experiment, and decides what each row does, before any model loads."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sys_core import matching, registry
from sys_core.augmenting import Augmenter, read_styles
from sys_core.config import RowConfig, Tree, read_rows
from sys_core.data import FaceSet
from sys_core.errors import UserError, about, suggest
from sys_core.experiment import protocol as protocols
from sys_core.experiment import subjects
from sys_core.experiment.row import NO_MODEL, Row
from sys_core.hashing import digest, file_digest
from sys_core.pictures import open_picture
from sys_core.settings import MODEL_KINDS, MOST_CHECKS, Augment, Machine, Settings, Train
from sys_core.sources import core_digest
from sys_core.spec import Spec
from sys_core.storage import cached_step


def plan(
    experiment: Path | Tree | None, overrides: Sequence[tuple[str, Any]], measure: bool = True
) -> list[Row]:
    """With `measure` off, a file that lists no metrics holds nothing out from training."""
    file = experiment if isinstance(experiment, Path) else None
    folder = (file.parent if file else Path()).absolute()
    with about(file):
        configs = read_rows(experiment, overrides)
    drafts, skipped = [], []
    for config in configs:
        with about(file, place := config.name and f"row {config.name}"):
            if (settings := Settings.parse(config.tree)).skip:
                skipped.append(Row(config.name, settings))
                continue
            row = _draft(config, settings, folder, measure)
            drafts.append((place, row, matching.trains(row.model, settings.train)))
    if not drafts:
        raise UserError(f"{file or 'The experiment'}: every row is skipped.")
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
    return rows + skipped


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

    places = [str(folder), str(Path.cwd()), sys.prefix]
    key = digest(kinds, node, default, places, registry.installed_digest(), core_digest())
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


def check_metrics(nodes: Sequence[Any], folder: Path) -> dict[str, Spec]:
    metrics: dict[str, Spec] = {}
    for index, node in enumerate(nodes):
        spec = matching.with_weights(check(["metric"], node, f"metrics.{index}", folder))
        twins = sum(other.name == spec.name for other in metrics.values())
        metrics[f"{spec.name}_{twins + 1}" if twins else spec.name] = spec
    return metrics


def _draft(config: RowConfig, settings: Settings, folder: Path, measure: bool) -> Row:
    kinds = MODEL_KINDS if measure else (*MODEL_KINDS, "tracker", "base")
    model = NO_MODEL
    if not settings.precomputed:
        model = check_model(settings.model, settings.task, folder, kinds)
    nodes, best = settings.metrics, (settings.train or Train()).best
    if nodes is None:
        nodes = list(registry.defaults(["metric"], settings.task))
    metrics = check_metrics(nodes if measure or best else (), folder)
    if best and best.by.removesuffix(f"_{subjects.CROSS}") not in metrics:
        raise UserError(f"train.best.by is not among the metrics. {suggest(best.by, metrics)}")
    if best and settings.train and settings.train.steps > MOST_CHECKS * best.every:
        raise UserError(f"train.best.every passes the limit of {MOST_CHECKS:,} checks. Raise it.")
    stages = {"train": (settings.train or Train()).augment, "data": settings.data.augment}
    augmenters = {
        name: _augmenter(asked, settings, f"{name}.augment", folder)
        for name, asked in stages.items()
        if asked and (measure or name == "train")
    }
    return Row(
        config.name or model.name,
        settings,
        model,
        metrics,
        discarded=config.discarded,
        variant=config.variant,
        point=config.point,
        augmenters=augmenters,
    )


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
        for node in registry.defaults(MODEL_KINDS, f"{settings.task} floor"):
            name = node.partition("@")[0]
            if not any(
                (other.model.name, other.settings.data, other.settings.seed, other.metrics)
                == (name, settings.data, settings.seed, row.metrics)
                for other in (*rows, *floors)
            ):
                taken = any(other.name == name for other in (*rows, *floors))
                plain = {"model": node, "train": None, "precomputed": None}
                floors.append(
                    Row(
                        f"{name} (for {row.name})" if taken else name,
                        settings.model_copy(update=plain),
                        check_model(node, settings.task, folder),
                        row.metrics,
                        is_floor=True,
                        augmenters=row.augmenters,
                    )
                )
    return floors


def _rules(settings: Settings) -> Any:
    """The module that holds pictures out and pairs them for this task."""
    return subjects if settings.task == "retarget" else protocols


def _complete(row: Row, learns: bool, split: bool, measure: bool) -> Row:
    data, train = row.settings.data, row.settings.train or Train()
    protocol = training = validation = None
    rules = _rules(row.settings)
    if measure or (row.settings.metrics and data.root):
        faces = protocols.scan(data)
        faces = rules.held_out(faces, data.holdout) if split else faces
        protocol = rules.make_protocol(faces, data, row.settings.seed)
        _check_readable(protocol.faces)
        _check_readable(protocol.real)
    if learns:
        training = protocols.training_faces(data, train, protocol)
        _check_readable(training)
        if train.best and row.model.trainable and not row.model.checkpoint:
            with about("train.best"):
                validation, training = _validation(row.settings, training, train.best.holdout)
        model = matching.with_jobs(row.model, train, training.domains)
    else:
        model = matching.with_weights(row.model)
    used = {name: x for name, x in row.augmenters.items() if learns or name != "train"}
    row = row.but(
        model=model, protocol=protocol, training=training, validation=validation, augmenters=used
    )
    for weights in row.needs:
        if not weights.repository:
            weights.path()
    return row


def _validation(
    settings: Settings, training: FaceSet, share: float
) -> tuple[protocols.Protocol, FaceSet]:
    """Pairs like the table's from a share of the training pictures, and the pictures left."""
    rules = _rules(settings)
    faces = rules.held_out(training, share)
    known = {
        key: [name for name in getattr(settings.data, key) or () if name in faces.domains] or None
        for key in ("sources", "targets")
    }
    data = settings.data.model_copy(update=known | {"real": None, "by_source": False})
    if not (rest := training.without(set(map(file_digest, faces.paths)))).domains:
        raise UserError("No picture is left to train on beside those that it holds out.")
    return rules.make_protocol(faces, data, settings.seed), rest


def _check_readable(faces: FaceSet) -> None:
    cached_step("readable", faces.digest(), lambda: all(map(open_picture, faces.paths)))
