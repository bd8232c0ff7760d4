"""What the frozen networks make of pictures, and of a pair of training frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from sys_core import Batch, Code, FaceTracker, Generator, IdentityEncoder, StyleEncoder
from sys_core.hashing import digest, file_digest
from sys_core.media import read_batch
from sys_core.training.caching import stored
from sys_plugins.generators.sd_controlnet import condition
from sys_plugins.networks.diffusion.base import Base

GUIDE = "guide/"
CACHE_FORMAT = 1
"""Raise it when a cached value would come out differently."""


@dataclass(frozen=True)
class Readers:
    base: Base
    identity: IdentityEncoder
    style: StyleEncoder
    tracker: FaceTracker
    guide: Generator | None
    cache: bool

    def embeddings(self, images: Tensor) -> Code:
        vector, tokens = self.style.style(images)
        assert tokens is not None
        # A unit vector's entries are tiny; a projector's first layer expects them near one.
        identity = self.identity.identity(images) * self.identity.width**0.5
        code = {"identity": identity[:, None], "vector": vector[:, None], "tokens": tokens}
        return {name: tensor.half() for name, tensor in code.items()}

    def _in_guides_precision(self, method: Callable[..., Any], *inputs: Any) -> Any:
        assert self.guide
        kind = self.base.empty.device.type
        enabled = self.guide.takes_autocast and torch.is_autocast_enabled(kind)
        with torch.autocast(kind, enabled=enabled):
            return method(*inputs)

    def guide_source(self, images: Tensor) -> Code:
        code = self._in_guides_precision(self.guide.encode_source, images) if self.guide else {}
        return {GUIDE + name: tensor for name, tensor in code.items()}

    def guide_driver(self, images: Tensor) -> Code:
        code = self._in_guides_precision(self.guide.encode_reference, images) if self.guide else {}
        return {GUIDE + name: tensor for name, tensor in code.items()}

    def guide_pictures(self, source: Code, driver: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        assert self.guide
        own = (
            {name.removeprefix(GUIDE): x for name, x in code.items() if name.startswith(GUIDE)}
            for code in (source, driver)
        )
        return self._in_guides_precision(self.guide.generate, *own, rngs).to(self.base.empty)

    def _picture(self, path: Path) -> Tensor:
        return read_batch([path], self.base.size).to(self.base.empty.device)

    def _kept(self, read: Callable[..., Code], parts: Sequence[Any], *paths: Path) -> Code:
        """`read` of the pictures, which depends on the networks in `parts` alone."""

        def compute() -> Code:
            return {name: x.cpu() for name, x in read(*map(self._picture, paths)).items()}

        inputs = [part.fingerprint for part in parts], list(map(file_digest, paths))
        key = digest(CACHE_FORMAT, read.__name__, self.base.size, *inputs)
        return stored(key, compute) if self.cache else compute()

    def _face(self, images: Tensor) -> Code:
        return condition.read_faces(self.tracker, images)

    def _latents(self, images: Tensor) -> Code:
        return {"latents": self.base.encode(images).half()}

    @torch.no_grad()
    def lesson(self, source: Path, target: Path) -> Batch:
        """One training sample. `counted` and `features` say where its loss matters."""
        face = self._kept(self._face, [self.tracker], target)

        def beside_guide(_: Tensor, true: Tensor) -> Code:
            ours = self._kept(self.guide_source, [self.guide], source)
            made = self.guide_pictures(ours, self.guide_driver(true), [torch.Generator()])
            # The crops of two frames are framed apart, which is no fault of the guide's.
            places = face["landmarks"], self._face(made)["landmarks"]
            return self._latents(condition.picture_laid_over(true, *places)) | {
                "guide": self._latents(made)["latents"],
                "landmarks": condition.laid_over(*places),
                "guide_landmarks": places[1],
            }

        if self.guide:
            lesson = self._kept(beside_guide, [self.guide, self.tracker, self.base], source, target)
        else:
            lesson = self._kept(self._latents, [self.base], target) | {
                "landmarks": face["landmarks"]
            }
        drawn = condition.drawings(lesson.pop("landmarks"), self.base.size)
        side = lesson["latents"].shape[2]
        lesson["features"] = condition.feature_area(drawn, side)
        lesson |= self._kept(self.embeddings, [self.identity, self.style], source)
        if self.guide:
            shown = condition.feathered(condition.face_area(drawn), (side, side))
            picture = condition.with_correction(drawn, lesson.pop("guide_landmarks"))
            return lesson | {"condition": picture, "counted": shown}
        before = self._kept(self._face, [self.tracker], source)["mask"]
        area = condition.blended_masks(drawn, before, face["mask"])
        # The target's own backdrop, which a moving crop would otherwise make unpredictable.
        picture = condition.composite(drawn, area, self._picture(target))
        return lesson | {"condition": picture, "counted": torch.ones(1, 1, side, side)}
