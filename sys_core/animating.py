"""Moves chosen faces of a whole picture with any retargeting generator."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from sys_core.device import Runtime
from sys_core.faces import Face, crops, regions
from sys_core.hashing import seed_for
from sys_core.interfaces import Animator, Code, Generator
from sys_core.media import as_bytes, as_float


class Portrait:
    """An 8-bit picture whose `chosen` faces are encoded once, for any number of frames."""

    def __init__(
        self,
        animator: Animator,
        image: Tensor,
        chosen: Sequence[Face],
        others: Sequence[Face],
        seed: int,
    ) -> None:
        self.animator, self.image, self.seed = animator, image, seed_for(seed, "retarget")
        self.heads = []
        for face in reversed(chosen):  # the largest is likely in front, so it is drawn last
            centre, arrow = regions.standard(face.landmarks).tolist()
            window = regions.square(centre.real, centre.imag, 2 * animator.reach * abs(arrow))
            rows, columns = crops.bounds(window, *image.shape[1:])
            corner = torch.tensor([columns.start, rows.start, 0])
            ours, *theirs = (
                replace(f, landmarks=f.landmarks - corner)
                for f in (face, *(other for other in (*chosen, *others) if other is not face))
            )
            code = animator.encode_portrait(as_float(image[:, rows, columns]), ours, theirs)
            self.heads.append((rows, columns, code))

    @property
    def bytes(self) -> int:
        return self.image.nbytes + sum(x.nbytes for *_, code in self.heads for x in code.values())

    def moved(self, motion: Code, pixels: Tensor | None = None) -> Tensor:
        """`pixels` take the place of the picture's own."""
        canvas = (self.image if pixels is None else pixels).clone()
        for index, (rows, columns, code) in enumerate(self.heads):
            if index or pixels is not None:  # an earlier head may reach into this window
                code = code | {"images": as_float(canvas[None, :, rows, columns])}
            rng = torch.Generator().manual_seed(self.seed)
            drawn = as_bytes(self.animator.generate(code, motion, [rng])[0])
            # A channel at a time is twice as fast where the two differ in layout.
            for channel, values in zip(canvas[:, rows, columns], drawn, strict=True):
                channel.copy_(values)
        return canvas


class _ThroughCrops(Animator):
    reach = 1.5
    size: int

    def __init__(self, generator: Generator, size: int, runtime: Runtime) -> None:
        super().__init__()
        self.generator, self.size, self.runtime = generator, size, runtime

    def _crop(self, image: Tensor, face: Face) -> Tensor:
        return crops.standard_crop(image, face.landmarks, self.size)[None].to(self.runtime.device)

    def encode_portrait(self, image: Tensor, face: Face, others: Sequence[Face] = ()) -> Code:
        crop = self._crop(image, face)
        with self.runtime.autocast():
            inner = self.generator.encode_source(crop)
        own = {
            "images": image[None],
            "crop": crop,
            "region": regions.standard(face.landmarks)[None],
        }
        return own | {f"inner/{name}": tensor for name, tensor in inner.items()}

    def encode_motion(self, image: Tensor, face: Face, anchor: Face | None = None) -> Code:
        crop = self._crop(image, face)
        with self.runtime.autocast():
            return self.generator.encode_reference(crop)

    def generate(self, source: Code, reference: Code, rngs: Sequence[torch.Generator]) -> Tensor:
        inner = {k.removeprefix("inner/"): v for k, v in source.items() if k.startswith("inner/")}
        with self.runtime.autocast():
            outputs = self.generator.generate(inner, reference, rngs).float()
        pictures = source["images"].clone()
        for picture, output, crop, region in zip(
            pictures, outputs, source["crop"], source["region"], strict=True
        ):
            # What the generator left as it was keeps the picture's full resolution.
            changed = (255 * (output - crop).abs().amax(0)).clamp_max(1)
            crops.paste(picture, output.cpu(), region, changed.cpu())
        return pictures


def as_animator(generator: Generator, size: int, runtime: Runtime) -> Animator:
    return generator if isinstance(generator, Animator) else _ThroughCrops(generator, size, runtime)
