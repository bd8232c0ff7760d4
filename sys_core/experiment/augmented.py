"""Style augmentation as a cached stage of a row: of what it trains on, and of what it measures."""

import dataclasses
from pathlib import Path

from filelock import FileLock

from sys_core.augmenting import Augmentation, Augmenter, Order, orders_for
from sys_core.data import FaceSet
from sys_core.errors import UserError
from sys_core.experiment.protocol import Protocol
from sys_core.experiment.row import Row
from sys_core.experiment.subjects import real_frames
from sys_core.hashing import digest, file_digest
from sys_core.storage import cache_folder


def augmented(row: Row) -> Row:
    """The row with restyled frames in place of the planned ones."""
    training, protocol, yields = row.training, row.protocol, {}
    if (augmenter := row.augmenters.get("train")) and row.training:
        asked = row.settings.train and row.settings.train.augment
        assert asked
        orders = orders_for(row.training, list(augmenter.styles), asked.frames, asked.per_clip)
        work = _done(augmenter, orders, row.training)
        made, subjects = work.made(), dict[str, list[Path]]()
        for order in (order for order in orders if made[order.frame]):
            subjects.setdefault(order.subject, []).extend(made[order.frame].values())
        training = FaceSet({name: sorted(own) for name, own in subjects.items()}, augmenter.size)
        yields["train"] = work.yields()
    if (augmenter := row.augmenters.get("data")) and row.protocol:
        protocol, yields["data"] = _styled_protocol(augmenter, row.protocol)
        if row.validation:
            row = row.but(validation=_styled_protocol(augmenter, row.validation)[0])
    return row.but(training=training, protocol=protocol, yields=yields)


def _done(augmenter: Augmenter, orders: list[Order], faces: FaceSet) -> Augmentation:
    # Outputs are named after their inputs, so other pictures of the same names get another folder.
    looks = {name: file_digest(path) for name, path in augmenter.styles.items()}
    names = [path.name for path in faces.paths]
    folder = cache_folder() / "augmented" / digest(augmenter.key, looks, faces.digest(), names)
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):  # rows that run side by side often want the same pictures
        (work := Augmentation(augmenter, orders, folder)).run(force=True)
    if not any(work.made().values()):
        raise UserError(f"No face is left in any frame that {augmenter.model.name} restyled.")
    return work


def _styled_protocol(
    augmenter: Augmenter, protocol: Protocol
) -> tuple[Protocol, dict[str, tuple[int, int]]]:
    """Every pair in every style (section 4.1). The matrix shows a style a column."""
    styles = list(augmenter.styles)
    frames = dict.fromkeys(x for pair in protocol.pairs for x in (pair.source, pair.reference))
    work = _done(augmenter, [Order(x.parent.name, x, styles) for x in frames], protocol.faces)
    made = work.made()
    pairs = [
        dataclasses.replace(pair, source=source, reference=made[pair.reference][style])
        for pair in protocol.pairs
        for style, source in made[pair.source].items()
        if style in made[pair.reference]
    ]
    if not pairs:
        raise UserError(f"No pair has a face left after {augmenter.model.name} restyled it.")
    matrix = [
        [
            dataclasses.replace(
                pair, source=made.get(pair.source, {}).get(styles[i % len(styles)], pair.source)
            )
            for i, pair in enumerate(line)
        ]
        for line in protocol.matrix
    ]
    return Protocol(
        protocol.faces, real_frames(pairs, augmenter.size), pairs, matrix
    ), work.yields()
