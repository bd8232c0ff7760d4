"""A checked component with every option filled in. Reading one imports nothing of the plugin."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from sys_core.hashing import digest, file_digest, unchanged
from sys_core.options import Role
from sys_core.settings import Schedule
from sys_core.weights import Weights


class Job(BaseModel):
    """The training that a component still needs."""

    schedule: Schedule
    start: Path | None
    """The checkpoint that it starts from."""


class Spec(BaseModel):
    kind: str
    name: str
    target: str
    folder: Path
    """Where a local module is looked for."""
    options: dict[str, Any]
    parts: dict[str, Spec | None]
    roles: dict[str, Role]
    given: list[str]
    """The options and slots that the config set."""
    traits: list[str]
    """The class's `gives_*` and `takes_*` flags that are true."""
    needs: list[Weights]
    code: dict[Path, str]
    token: str | None = None
    """Stands for code that has no file to digest, such as a notebook's class."""
    task: str | None = None
    """What a model does."""
    trainable: bool
    shipped: Path | None
    checkpoint: Path | None = None
    job: Job | None = None

    @property
    def checkpoint_digest(self) -> str | None:
        return file_digest(self.checkpoint) if self.checkpoint else None

    def precision(self, asked: str) -> str:
        return asked if "takes_autocast" in self.traits else "fp32"

    def but(self, **changes: Any) -> Spec:
        return self.model_copy(update=changes)

    def children(self) -> dict[str, Spec]:
        return {slot: part for slot, part in self.parts.items() if part}

    def walk(self) -> Iterator[Spec]:
        """Parts before their holders."""
        for part in self.children().values():
            yield from part.walk()
        yield self

    def for_inference(self) -> Spec:
        """Without the parts that only a loss needs."""
        parts = {
            slot: part.for_inference() if part and self.roles[slot] != Role.TRAINING else None
            for slot, part in self.parts.items()
        }
        return self.but(parts=parts)

    def key(self, without: Role | None = None) -> str:
        """A digest of all that decides its behaviour, but for options of the role `without`."""
        job = self.job and [
            self.job.schedule.model_dump(),
            self.job.start and file_digest(self.job.start),
        ]
        return digest(
            self.target,
            {name: value for name, value in self.options.items() if self.roles[name] != without},
            {slot: p.key() for slot, p in self.children().items() if self.roles[slot] != without},
            [weights.digest() for weights in self.needs],
            [*self.code.values(), *filter(None, [self.token])],
            self.checkpoint_digest,
            job,
        )

    def is_current(self) -> bool:
        """Whether the code that it was read from is still the same."""
        files = [item for spec in self.walk() for item in spec.code.items()]
        return unchanged(files) and not any(spec.token for spec in self.walk())
