"""The keys of an experiment file, and their defaults."""

from collections.abc import Mapping
from typing import Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    field_validator,
)

from sys_core.errors import UserError, suggest

LAYER_KEYS = ("format", "extends", "scale", "scales", "variants", "sweep")
MODEL_KINDS = ("generator", "style_transfer")
MOST_SEEDS, MOST_CHECKS, LARGEST_SIZE, LARGEST_BATCH = 100, 10_000, 4096, 65_536
SMALLEST_SCORED = 32
HUB_PREFIX = "hf://"


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            if first["type"] == "missing":
                raise UserError(f"{key} is required.") from error
            if first["type"] != "extra_forbidden":
                raise UserError(f"{key} is {first['input']!r}. {first['msg']}.") from error
            valid = cls._keys_at(first["loc"][:-1])
            raise UserError(f"{key} is unknown. {suggest(first['loc'][-1], valid)}") from error

    @classmethod
    def _keys_at(cls, path: tuple[str | int, ...]) -> list[str]:
        if not path:
            return [*cls.model_fields, *(LAYER_KEYS if cls is Settings else ())]
        if path[0] not in cls.model_fields:  # a name in a mapping of sections
            return cls._keys_at(path[1:])
        annotation = cls.model_fields[str(path[0])].annotation
        types = (annotation, *get_args(annotation))
        inner = next(t for t in types if isinstance(t, type) and issubclass(t, Section))
        return inner._keys_at(path[1:])


class Schedule(Section):
    """How one component trains. None stands for the component's own choice."""

    steps: PositiveInt = 1000
    minutes: PositiveFloat | None = None
    batch: int | None = Field(default=None, gt=0, le=LARGEST_BATCH)
    learning_rate: PositiveFloat | None = None
    warmup: NonNegativeInt = 20
    decay_after: PositiveInt = 1000
    ema: float = Field(default=0.99, ge=0, lt=1)


class Augment(Section):
    styles: str
    model: Any = None
    tracker: Any = None


class TrainAugment(Augment):
    frames: PositiveInt | None = None
    per_clip: PositiveInt | None = None


class Best(Section):
    by: str
    every: PositiveInt
    holdout: float = Field(default=0.1, gt=0, lt=1)


class Train(Schedule):
    best: Best | None = None
    augment: TrainAugment | None = None
    data: str | None = None
    extra: dict[str, str] = {}
    init: str = "shipped"
    parts: dict[str, Schedule] = {}


class Data(Section):
    root: str | None = None
    real: str | None = None
    size: int = Field(default=256, ge=64, le=LARGEST_SIZE, multiple_of=16)
    sources: list[str] | None = None
    targets: list[str] | None = None
    limit: PositiveInt | None = None
    references: PositiveInt = 1
    by_source: bool = False
    clips: PositiveInt = 3
    frames: PositiveInt = 10
    augment: Augment | None = None
    holdout: float = Field(default=0.2, gt=0, lt=1)


class Machine(Section):
    seed: int = 0
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"


class Settings(Machine):
    """One row of an experiment."""

    task: Literal["stylize", "retarget"] = "stylize"
    data: Data = Data()
    model: Any = None
    train: Train | None = None
    metrics: list[Any] | None = None
    seeds: int | list[int] = 1
    precomputed: str | None = None
    skip: str | None = None
    slurm: dict[str, Any] = {}
    vars: dict[str, Any] = {}

    @field_validator("seeds", mode="before")
    @classmethod
    def _distinct(cls, seeds: Any) -> Any:
        if isinstance(seeds, list) and all(type(seed) is int for seed in seeds):
            if 0 < len(set(seeds)) == len(seeds) <= MOST_SEEDS:
                return seeds
        elif type(seeds) is int and 0 < seeds <= MOST_SEEDS:
            return seeds
        raise ValueError(f"give a count up to {MOST_SEEDS}, or a list of different whole numbers")

    @property
    def training_seeds(self) -> list[int]:
        if isinstance(self.seeds, list):
            return self.seeds
        return list(range(self.seed, self.seed + self.seeds))
