"""Draws one step's crops, scenes and masks from a Course."""

import cmath
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from sys_core import Batch
from sys_core.faces import regions
from sys_core.faces.crops import crop
from sys_plugins.networks.pixels import grey
from sys_plugins.trackers.facemesh import mesh
from sys_plugins.trackers.facemesh.lessons import Course, Lesson
from sys_plugins.trackers.facemesh.segmenter import MASK_SIZE

SCENE_SIZE = 128
SCENE_FACES = 3
PICTURE = regions.whole(256, 256)


class Draw:
    def __init__(self, course: Course, recolour: float, rng: torch.Generator) -> None:
        self.course, self.recolour, self.rng = course, recolour, rng
        self.numbers = np.random.default_rng(int(torch.randint(1 << 62, (), generator=rng)))
        self.u = self.numbers.uniform

    def batch(self, size: int) -> Batch:
        """`size` crops for the mesh, one in eight without a face, and fewer scenes and masks."""
        empty = max(1, size // 8)
        faces = [self.face_crop() for _ in range(max(1, size - empty))]
        crops, landmarks, exact = map(torch.stack, zip(*faces, strict=True))
        scenes = [self.scene() for _ in range(max(1, 3 * size // 8))]
        pictures, boxes = map(torch.stack, zip(*scenes, strict=True))
        heads = [self.head() for _ in range(max(1, size // 5))]
        portraits, masks = map(torch.stack, zip(*heads, strict=True))
        images = {
            "crops": torch.cat([crops, torch.stack([self.empty_crop() for _ in range(empty)])]),
            "scenes": pictures,
            "heads": portraits,
        }
        images = {k: v.contiguous(memory_format=torch.channels_last) for k, v in images.items()}
        return images | {"landmarks": landmarks, "exact": exact, "places": boxes, "masks": masks}

    def pick[T](self, items: Sequence[T]) -> T:
        return items[int(self.numbers.integers(len(items)))]

    def lesson(self, masked: bool = False) -> Lesson:
        """Groups weigh as the square root of their size, so that small domains are met often."""
        groups = [g for g in self.course.groups.values() if not masked or g[0].mask is not None]
        weights = np.sqrt([len(group) for group in groups])
        lesson = self.pick(groups[self.numbers.choice(len(groups), p=weights / weights.sum())])
        return lesson.mirrored() if self.u() < 0.5 else lesson

    def shaken(self, region: Tensor, shift: float, zoom: float, turn: float) -> Tensor:
        x, y, scale, angle = self.numbers.normal(0, [shift, shift, zoom, turn])
        return regions.nested(
            torch.tensor([complex(x, y), cmath.exp(complex(scale, angle))]), region
        )

    def face_crop(self) -> tuple[Tensor, Tensor, Tensor]:
        lesson = self.lesson()
        # Mostly as a face that is being followed; sometimes as the detector leaves it.
        error = 0.035 if self.u() < 0.6 else 0.1
        place = self.shaken(regions.around(lesson.landmarks), error, error, 1.3 * error)
        picture = lesson.picture
        image = crop(picture, place, mesh.SIZE)
        if self.u() < 0.1:  # a tight picture, whose edge the crop repeats
            x, y = (round(self.u(0.08, 0.24) * mesh.SIZE) for _ in range(2))
            image = functional.pad(image[:, y:-y, x:-x], (x, x, y, y), "replicate")
        return (
            self.recoloured(image),
            regions.into(lesson.landmarks, place),
            torch.tensor(lesson.exact),
        )

    def clutter(self, size: int) -> Tensor:
        """No whole face: a part of a picture without one, or a detail of a face."""
        if self.u() < 0.75:
            picture, half = self.pick(self.course.empty), self.u(0.3, 1) ** self.pick([1, 1, 2.3])
            shift = (1 - half) * complex(self.u(-1, 1), self.u(-1, 1))
            arrow = half * cmath.exp(
                1j
                * (
                    self.numbers.normal(0, 0.3)
                    + np.pi / 2 * self.numbers.integers(4) * (self.u() < 0.4)
                )
            )
            place = regions.nested(torch.tensor([shift, arrow]), PICTURE)
        else:
            lesson = self.lesson()
            picture, half = lesson.picture, self.u(0.15, 0.33)
            shift = self.u(0.3, 1) * cmath.exp(1j * self.u(0, 2 * np.pi))
            place = regions.nested(torch.tensor([shift, half]), regions.around(lesson.landmarks))
        image = crop(picture, place, size, "reflection")
        return image.flip(2) if self.u() < 0.5 else image

    def decoy(self, size: int, widen: float) -> Tensor:
        if not self.course.decoys or self.u() < 0.4:
            return self.clutter(size)
        picture, place = self.pick(self.course.decoys)
        place = self.shaken(regions.widened(place, widen), 0.08, 0.15, 0.15)
        return crop(picture, place, size)

    def empty_crop(self) -> Tensor:
        return self.recoloured(self.decoy(mesh.SIZE, 1))

    def scene(self) -> tuple[Tensor, Tensor]:
        """Faces of many sizes on clutter, and their regions; an absent face's is zero."""
        scene = self.recoloured(self.decoy(SCENE_SIZE, self.u(1, 4)))
        # Other things are pasted too, or a pasted edge would be enough to tell a face.
        for _ in range(self.numbers.integers(5)):
            side = int(self.u(24, 96))
            x, y = self.numbers.integers(0, SCENE_SIZE - side, 2).tolist()
            scene[:, y : y + side, x : x + side] = self.recoloured(self.decoy(side, self.u(1, 2)))
        if self.u() < 0.25:  # the black around a picture seen from afar
            x, y = self.numbers.integers(0, SCENE_SIZE // 3, 2).tolist()
            scene = functional.pad(scene[:, y : SCENE_SIZE - y, x : SCENE_SIZE - x], (x, x, y, y))
        places = torch.zeros(SCENE_FACES, 2, dtype=torch.complex64)
        for index in range(SCENE_FACES if self.u() < 0.85 else 0):
            half = np.exp(self.u(np.log(0.17), np.log(0.6 if index else 1.35)))
            centre = max(0.15, 1 - 0.55 * half) * complex(self.u(-1, 1), self.u(-1, 1))
            place = torch.tensor([centre, half * cmath.exp(1j * self.numbers.normal(0, 0.3))]).to(
                torch.complex64
            )
            taken = places[places[:, 1] != 0]
            if ((taken[:, 0] - place[0]).abs() > 0.8 * taken[:, 1].abs() + 1.3 * half).all():
                scene, places[index] = scene.lerp(*self.cut_out(place)), place
        return scene, places

    def cut_out(self, place: Tensor) -> tuple[Tensor, Tensor]:
        """A face that lies at `place` in a scene, and how far it covers each pixel."""
        lesson = self.lesson()
        view = regions.nested(regions.inverse(place), regions.around(lesson.landmarks))
        within = torch.view_as_real((regions.lattice(SCENE_SIZE) - place[0]) / place[1])
        edge = torch.tensor(self.u(0.62, 1.3, 2)).float() - within.abs()
        alpha = (edge.amin(-1) * self.pick([6, 6, 100]) + 0.5).clamp(0, 1)
        if lesson.mask is not None and self.u() < 0.6:
            alpha = alpha * crop(lesson.mask, view, SCENE_SIZE)
        return self.recoloured(crop(lesson.picture, view, SCENE_SIZE), fine=False), alpha

    def head(self) -> tuple[Tensor, Tensor]:
        lesson = self.lesson(masked=True)
        assert lesson.mask is not None
        place = self.shaken(regions.widened(PICTURE, 1.1), 0.08, 0.17, 0.12)
        picture, mask = crop(torch.cat([lesson.picture, lesson.mask]), place, MASK_SIZE).split(3)
        if self.u() < 0.3:
            picture = self.clutter(MASK_SIZE).lerp(picture, mask)
        return self.recoloured(picture), mask

    def recoloured(self, image: Tensor, fine: bool = True) -> Tensor:
        """Old prints, poor cameras and line art."""
        u, size = self.u, image.shape[2]
        if u() > self.recolour:
            return image
        if u() < 0.3:
            image = grey(image[None])[0].expand(3, -1, -1)
            if fine and u() < 0.3:  # an engraver's lines, which thicken in the shade
                pitch = u(2.5, 5) * cmath.exp(1j * u(0, np.pi))
                lines = (regions.lattice(size) * (np.pi * size / pitch)).real.sin()
                image = ((image - image.mean() + u(0, 0.2) + 0.2 * lines) * u(3, 10)).sigmoid()
        tint = torch.from_numpy(self.numbers.normal(0, 0.06, (3, 1, 1))).float()
        image = image.clamp_min(1e-3) ** np.exp(self.numbers.normal(0, 0.3))
        low, high = self.numbers.normal([0.03, 0.97], 0.1)
        image = low + (max(high - low, 0.4) + tint) * image
        if fine and u() < 0.25:
            small = round(size * u(0.17, 0.6))
            image = functional.interpolate(image[None], small, mode="bilinear", antialias=True)
            image = functional.interpolate(image, size, mode="bilinear")[0]
        if u() < 0.3:
            image = image + u(0, 0.05) * torch.randn(1, size, size, generator=self.rng)
        return image.clamp(0, 1)
