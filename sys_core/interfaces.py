"""What plugins implement. Images are RGB float tensors (B, 3, H, W) in [0, 1]."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from sys_core.data import FaceSet
from sys_core.faces import Face
from sys_core.weights import Weights

Code = dict[str, Tensor]
"""What a generator keeps of a picture. Every tensor has the batch first."""

Batch = dict[str, Tensor]


class Borrowed(nn.Module):
    """A module with weights of its own, which its holder neither trains nor saves."""


class Part(Borrowed, ABC):
    """Any component. Its constructor's typed keywords are its options."""

    label: str = ""
    """The network's name as a table's heading should give it."""

    fingerprint: str = ""
    """Once built and frozen: a digest of its options, weights and code, for keys of caches."""

    takes_autocast: ClassVar[bool] = True
    """False if it must run in fp32. Geometry must: bf16 cannot hold a place to within a pixel."""

    @classmethod
    def requires(cls, options: Mapping[str, Any]) -> Sequence[Weights]:
        """The files that these options need; raises UserError if the options conflict.

        It runs at planning, when a slot holds a Spec or None.
        """
        return ()


class Trainable(Part):
    """Mixed into a component of any kind that the trainer can fit."""

    learning_rate: ClassVar[float] = 1e-3
    betas: ClassVar[tuple[float, float]] = (0.9, 0.99)
    gradient_limit: ClassVar[float] = math.inf
    batch_size: ClassVar[int] = 4

    scaffold: nn.Module
    """Layers that only the loss uses. `prepare` makes them, and inference does not load them."""

    def prepare(self, faces: FaceSet, rng: torch.Generator) -> None:
        """Fits what depends on the data, before starting weights load over it."""

    def optimizer(self, parameters: Iterable[Tensor]) -> torch.optim.Optimizer:
        """Its state must be tensors: `step`, and others of their parameter's shape."""
        return torch.optim.Adam(parameters, betas=self.betas, foreach=True)

    @abstractmethod
    def batch(self, faces: FaceSet, size: int, rng: torch.Generator) -> Batch:
        """Draws one step's data. Exact resuming needs all chance to come from `rng`."""

    def share(self, batch: Batch, index: int, count: int) -> Batch:
        """One of `count` processes' part of a batch; the mean of their losses should be its loss.

        Override this if the batch's tensors do not all have a row for each sample.
        """
        return {name: x.tensor_split(count)[index] if x.ndim else x for name, x in batch.items()}

    @abstractmethod
    def loss(self, batch: Batch, step: int, rng: torch.Generator) -> dict[str, Tensor]:
        """Named, weighted scalar terms, whose sum is minimised.

        Each process has its own `rng`. Chance that is drawn in `batch` is the same for any number.
        """


class DiffusionBase(Trainable):
    """What `sys-run train` fits for diffusion plugins to build on. They read its folder alone."""

    kind: ClassVar[str] = "base"

    @abstractmethod
    def publish(self, folder: Path) -> None:
        """Writes it in the folder layout of diffusers."""


class DomainLearner(Trainable):
    """What `sys-run learn` fits. It holds its generator, which stays frozen.

    Its faces are the new domain's pictures, and others to restyle. Its `scaffold` starts from the
    generator's, wherever names and shapes agree.
    """

    @abstractmethod
    def code(self) -> Code:
        """The reference code of the domain."""


class Style(NamedTuple):
    vector: Tensor  # (B, width)
    tokens: Tensor | None = None  # (B, N, D)


class Encoder(Part):
    width: int
    gives_gradients: ClassVar[bool] = True

    takes_patches: ClassVar[bool] = True
    """False if it counts on a whole, aligned face."""


class IdentityEncoder(Encoder):
    kind: ClassVar[str] = "identity_encoder"

    caveat: ClassVar[str] = ""
    """Goes under any table that it measured."""

    @abstractmethod
    def identity(self, faces: Tensor) -> Tensor:
        """Standard crops to unit vectors (B, width)."""


class StyleEncoder(Encoder):
    kind: ClassVar[str] = "style_encoder"
    gives_tokens: ClassVar[bool] = False
    gives_text: ClassVar[bool] = False

    @abstractmethod
    def style(self, images: Tensor) -> Style: ...

    def text(self, prompts: Sequence[str]) -> Tensor:
        """Prompts to vectors (N, width) in the space of `style`, if `gives_text`."""
        raise NotImplementedError


class FaceTracker(Part):
    """Only detects and measures; `sys_core.faces` searches pictures and follows faces with it.

    Tensors come and go on the processor. Places are in a square's own coordinates, -1 to 1.
    """

    kind: ClassVar[str] = "tracker"
    takes_autocast = False
    gives_expression: ClassVar[bool] = False
    gives_foreground: ClassVar[bool] = False

    view_size: ClassVar[int]
    crop_size: ClassVar[int]

    least_evidence: ClassVar[float] = 0.0
    """A new face counts if the log odds of `detect` and of `measure` add up to more than this."""

    @abstractmethod
    def detect(self, views: Tensor) -> list[tuple[Tensor, Tensor]]:
        """For each square of `view_size`: likely faces as regions (N, 2), and their scores (N,).

        A region is `sys_core.faces.regions.around` the face. Overlaps are welcome.
        """

    @abstractmethod
    def measure(self, crops: Tensor) -> tuple[Tensor, Tensor]:
        """Squares of `crop_size` to landmarks (B, 478, 3), and the chance of a face (B,)."""

    def expression(self, landmarks: Tensor) -> Tensor:
        """Landmarks in pixels to MediaPipe's coefficients (B, 52), if `gives_expression`."""
        raise NotImplementedError

    def foreground(self, crops: Tensor) -> Tensor:
        """Squares around a head to the person's mask (B, 1, H, W), if `gives_foreground`."""
        raise NotImplementedError


class Generator(Part):
    kind: ClassVar[str] = "generator"
    task: ClassVar[str] = "stylize"

    averages_references: ClassVar[bool] = False
    """Whether the mean of reference codes is a code, which training then stores for each domain."""

    takes_any_scale: ClassVar[bool] = True
    """False if it only works on faces of the size that it was trained at."""

    size: int | None = None
    """The side of the pictures that it is made for, if its training does not say."""

    has_large_codes: ClassVar[bool] = False
    """True if codes cost much and would not fit in memory. They then wait on disk, one a call."""

    takes_threads: ClassVar[bool] = False
    """Whether `encode_source` and `generate` may run on several threads at once."""

    def encode_source(self, images: Tensor) -> Code:
        return {"images": images}

    def encode_reference(self, images: Tensor) -> Code:
        return {"images": images}

    @abstractmethod
    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        """Images of the sources' size. Sample i draws its noise from `rngs[i]` alone."""

    def learner(self, domain: str, start: Code) -> DomainLearner | None:
        """What improves on `start`, the mean code of a new domain's pictures, if anything can."""
        return None


class Animator(Generator):
    """A retargeting generator that moves a face where it lies, at any size and framing.

    Any other generator whose `task` is "retarget" is given standard crops, and is pasted back.
    """

    task: ClassVar[str] = "retarget"

    reach: ClassVar[float] = 1.0
    """It is given, and may change, this many standard crops around the face."""

    expressions: ClassVar[Sequence[str]] = ()
    """The names that `encode_expression` knows."""

    @abstractmethod
    def encode_portrait(self, image: Tensor, face: Face, others: Sequence[Face] = ()) -> Code:
        """One picture (3, H, W). `generate` must take its pixels from the code's "images"."""

    @abstractmethod
    def encode_motion(self, image: Tensor, face: Face, anchor: Face | None = None) -> Code:
        """One driving picture. In a video, `anchor` is the face as its shot began."""

    def encode_expression(self, name: str, amount: float) -> Code:
        raise NotImplementedError

    def mix_expressions(self, amounts: Mapping[str, float]) -> Code:
        """Several at once: the sum of their codes, unless a plugin knows better."""
        first, *rest = (self.encode_expression(*item) for item in amounts.items())
        return {name: sum((code[name] for code in rest), x) for name, x in first.items()}


class StyleTransfer(Part):
    kind: ClassVar[str] = "style_transfer"
    task: ClassVar[str] = "stylize"

    @abstractmethod
    def transfer(self, content: Tensor, style: Tensor) -> Tensor:
        """Images of the content's size."""


class Metric(Part):
    kind: ClassVar[str] = "metric"
    lower_is_better: ClassVar[bool] = True

    title: ClassVar[str] = ""
    """Its column's heading, if that is not its name."""

    meaning: str = ""
    """What a reader of the table needs to know."""

    takes_source: ClassVar[bool] = True
    takes_reference: ClassVar[bool] = True
    takes_real: ClassVar[bool] = False
    """What it reads beside the output, so that `score` can ask for those folders."""

    takes_truth: ClassVar[bool] = False
    """Whether it compares pixels with `source`. Retargeting then gives it the true picture there,
    and only the self pairs, which have one."""

    takes_unstyled: ClassVar[bool] = False
    """Whether that true picture is to be the frame as it was before `augment`."""

    minimum: int = 1
    """A domain with fewer measured pictures gets no value."""

    @abstractmethod
    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        """A row a sample, (B,) or (B, D); NaN where a sample cannot be measured."""

    def reduce(self, rows: Tensor, real: Tensor | None) -> float:
        """One domain's rows to a value. Only a DistributionMetric gets `real`."""
        return float(rows.mean())


class DistributionMetric(Metric):
    """Compares the outputs for a domain, as a set, with that domain's real pictures."""

    takes_source: ClassVar[bool] = False
    takes_reference: ClassVar[bool] = False
    takes_real = True

    @abstractmethod
    def features(self, images: Tensor) -> Tensor:
        """A row a picture, (B, D)."""

    def measure(self, output: Tensor, source: Tensor, reference: Tensor) -> Tensor:
        return self.features(output)

    def as_rows(self, features: Tensor) -> Tensor:
        """Real pictures' features as the rows of perfect outputs, for the table's floor."""
        return features
