"""The part of style augmentation that needs torch."""

import datetime
import shutil
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch
from torch import Tensor

from sys_core import device
from sys_core.augmenting import Augmenter, Order
from sys_core.building import Builder, as_generator
from sys_core.codes import generate_from
from sys_core.errors import UserError
from sys_core.faces.finding import find_faces
from sys_core.hashing import file_digest, seed_for
from sys_core.media import as_bytes, read, read_batch, write
from sys_core.provenance import is_synthetic


class Restyler:
    def __init__(self, augmenter: Augmenter) -> None:
        self.augmenter, machine = augmenter, augmenter.machine
        device.reuse_freed_memory()
        self.runtime = device.choose(machine.device, augmenter.model.precision(machine.precision))
        build = Builder(self.runtime.device)
        self.generator, self.tracker = (
            as_generator(build(augmenter.model, self.runtime.precision)),
            build(augmenter.tracker),
        )

    @torch.no_grad()
    def _restyled(self, frame: Path, style: str) -> Tensor | None:
        """None if the face is lost."""
        augmenter = self.augmenter
        paths = (frame, augmenter.styles[style])
        source, look = (read_batch([x], augmenter.size).to(self.runtime.device) for x in paths)
        # One noise for all of a style's frames, as in a video.
        rng = torch.Generator().manual_seed(seed_for(augmenter.machine.seed, file_digest(paths[1])))
        with self.runtime.autocast():
            output = as_bytes(generate_from(self.generator, source, look, [rng])[0])
        return output if find_faces(self.tracker, output, thorough=False) else None

    def write(self, frame: Path, twin: Path, targets: Mapping[str, Path]) -> dict[str, bool]:
        """Whether each style kept the face."""
        write(read(frame, self.augmenter.size), twin, is_synthetic(frame))
        kept = {}
        for style, target in targets.items():
            if (output := self._restyled(frame, style)) is None:
                target.unlink(missing_ok=True)
            else:
                write(output, target)
            kept[style] = output is not None
        return kept

    def estimate(self, orders: Sequence[Order], out: Path) -> str:
        """From three trial pictures: one to warm up, one of a new frame, and that one again."""
        style, times = orders[0].styles[0], []
        with tempfile.TemporaryDirectory() as scratch:
            files = Path(scratch, "twin.png"), Path(scratch, "styled.png")
            for order in (orders[0], orders[-1], orders[-1]):
                started = time.perf_counter()
                self.write(order.frame, files[0], {style: files[1]})
                times.append(time.perf_counter() - started)
            plain, styled = (x.stat().st_size if x.exists() else 0 for x in files)
        pictures = sum(len(order.styles) for order in orders)
        encoding = max(times[1] - times[2], 0) * (len(orders) + len(self.augmenter.styles))
        duration = datetime.timedelta(seconds=round(encoding + pictures * times[2]))
        needed = len(orders) * plain + pictures * (styled or plain)
        free = shutil.disk_usage(next(p for p in (out, *out.parents) if p.exists())).free
        if needed > free:
            raise UserError(
                f"{pictures} pictures need about {needed / 1e6:,.0f} MB, and the disk of {out} has "
                f"{free / 1e6:,.0f} MB free. Use fewer frames or styles, or another disk."
            )
        return (
            f"{pictures} pictures to make from {len(orders)} frames: "
            f"about {duration} and {needed / 1e6:,.0f} MB."
        )
