"""Plugins so simple that their results can be worked out by hand."""

import os
import signal
import time
from collections import Counter
from pathlib import Path
from typing import Annotated

import torch
from torch import nn

from sys_core import (
    INFERENCE,
    TRAINING,
    Generator,
    IdentityEncoder,
    Metric,
    Style,
    StyleEncoder,
    StyleTransfer,
    Trainable,
)
from sys_core.training.muon import Muon
from sys_core.training.sampling import draw
from sys_plugins.networks.domain_classifier import DomainClassifier

calls = Counter()


class Blend(StyleTransfer):
    def __init__(self, *, amount: float = 0.5, noise: float = 0.0):
        super().__init__()
        calls["built"] += 1
        self.amount, self.noise = amount, noise

    def transfer(self, content, style):
        calls["generated"] += len(content)
        blend = content.lerp(style.mean((2, 3), keepdim=True), self.amount)
        return blend + self.noise * torch.rand_like(content)


class Broken(StyleTransfer):
    def __init__(self):
        super().__init__()

    def transfer(self, content, style):
        raise RuntimeError("out of <paint>")


class Colour(StyleEncoder):
    width = 3
    gives_gradients = False

    def style(self, images):
        return Style(images.mean((2, 3)))


class Patches(StyleEncoder, IdentityEncoder):
    label = "Patches"
    width = 3
    gives_tokens = True

    def __init__(self, *, side: int = 4):
        super().__init__()
        self.side = side

    def style(self, images):
        tokens = nn.functional.adaptive_avg_pool2d(images, self.side).flatten(2).mT
        return Style(tokens.mean(1), tokens)

    def identity(self, faces):
        return nn.functional.normalize(faces.mean((2, 3)))


class Bulky(Generator):
    has_large_codes = True

    def __init__(self):
        super().__init__()

    def encode_source(self, images):
        calls["encoded"] += 1
        return {"flag": torch.ones(1, 3, dtype=torch.bool), "images": images.half()}

    encode_reference = encode_source

    def generate(self, source, reference, rngs):
        return (source["images"] + reference["images"]).float() / 2


class Learned(DomainClassifier):
    width = 3

    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(3, 3)

    def style(self, images):
        return Style(self.mix(images.mean((2, 3))))


class Tint(Generator, Trainable):
    averages_references = True

    def __init__(
        self,
        *,
        encoder: StyleEncoder | None,
        judge: Annotated[StyleEncoder | None, TRAINING],
        hidden: int = 4,
        penalty: Annotated[float, TRAINING] = 1.0,
        gain: Annotated[float, INFERENCE] = 1.0,
    ):
        super().__init__()
        self.encoder, self.penalty, self.gain = encoder, penalty, gain
        self.layers = nn.Sequential(nn.Linear(3, hidden), nn.Dropout(0.3), nn.Linear(hidden, 3))

    def encode_reference(self, images):
        return {
            "colour": self.encoder.style(images).vector if self.encoder else images.mean((2, 3))
        }

    def generate(self, source, reference, rngs):
        return source["images"] + self.gain * self.layers(reference["colour"])[..., None, None]

    def batch(self, faces, size, rng):
        return {"images": draw(faces, size, rng)}

    def loss(self, batch, step, rng):
        calls["steps"] += 1
        shift = self.layers(self.encode_reference(batch["images"])["colour"])
        return {
            "shift": self.penalty * (shift - 0.1 * torch.rand(3, generator=rng)).square().mean()
        }


class Interrupted(Tint):
    def loss(self, batch, step, rng):
        if step == 3:
            signal.raise_signal(int(os.environ["TOY_SIGNAL"]))
        return super().loss(batch, step, rng)


class Doomed(Tint):
    def loss(self, batch, step, rng):
        return {"shift": super().loss(batch, step, rng)["shift"] / (step < 5)}


class Waiting(Tint):
    """If the file `hold` is there, its sixth step lasts until SIGTERM has come."""

    def loss(self, batch, step, rng):
        if step == 5 and Path("hold").exists():
            handler = signal.getsignal(signal.SIGTERM)
            Path("hold").rename("held")
            while signal.getsignal(signal.SIGTERM) == handler:
                time.sleep(0.05)
        if step == 6 and Path("held").exists():
            Path("held").rename("let go")
            time.sleep(60)  # until it is killed
        return super().loss(batch, step, rng)


class MuonTint(Tint):
    def __init__(self):
        super().__init__(encoder=None, judge=None, hidden=32)
        self.layers.insert(1, nn.Linear(32, 32))

    def optimizer(self, parameters):
        return Muon(parameters)


class Change(Metric):
    def __init__(self, *, blind_above: float = 1.0):
        super().__init__()
        self.blind_above = blind_above

    def measure(self, output, source, reference):
        calls["measured"] += len(output)
        change = (output - source).abs().mean((1, 2, 3))
        return change.masked_fill(source.mean((1, 2, 3)) > self.blind_above, torch.nan)


class Boldness(Change):
    lower_is_better = False


class Swap(Generator):
    """Answers with the driver itself."""

    task = "retarget"

    def __init__(self):
        super().__init__()

    def generate(self, source, reference, rngs):
        return reference["images"]


class LearnedSwap(Tint):
    task = "retarget"
