"""Styleverse's two identity distances: one minus the cosine of embeddings."""

from torch import Tensor

from sys_core import IdentityEncoder, Metric
from sys_core.codes import vectors_once


class _IdentityDistance(Metric):
    def __init__(self, *, encoder: IdentityEncoder) -> None:
        super().__init__()
        self.encoder, self.label = encoder, encoder.label
        self.meaning = f"{self.meaning} {encoder.caveat}".strip()

    def _distance(self, first: Tensor, second: Tensor) -> Tensor:
        a, b = (vectors_once(self.encoder.identity, faces) for faces in (first, second))
        return 1 - (a * b).sum(1)


class IdStyle(_IdentityDistance):
    title = "ID_style"
    meaning = "1 - cosine to the reference's face. It should stay above ID_content."
    takes_source = False

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return self._distance(output, reference)


class IdContent(_IdentityDistance):
    title = "ID_content"
    meaning = "1 - cosine to the source's face. An unchanged picture scores 0."
    takes_reference = False

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return self._distance(output, source)
