"""Draws anime faces whose landmarks are known exactly.

The teacher puts small, human eyes on real anime, and style transfer keeps a photo's proportions,
so neither can show the mesh where a large drawn eye begins and ends.
"""

import colorsys

import numpy as np
import scipy
import torch
from PIL import Image, ImageDraw, ImageFilter

from sys_core.faces import topology
from sys_core.faces.topology import BROWS, CHIN, EYES, IRISES, NOSE_TIP, OVAL
from sys_core.media import from_pillow
from sys_plugins.trackers.facemesh.toon_shapes import toon_shape

SIZE = 256
FINE = 2  # Pillow does not antialias, so drawing is done at twice the size
Colour = tuple[int, int, int]


def toon(backdrop: Image.Image, rng: np.random.Generator) -> tuple[torch.Tensor, ...]:
    """A picture (3, 256, 256), its landmarks and its mask (1, 256, 256)."""
    turn = scipy.spatial.transform.Rotation.from_euler(
        "yxz", rng.normal(0, [15, 7, 6]).clip(-35, 35), degrees=True
    )
    width = rng.uniform(105, 150)
    landmarks = width * turn.apply(toon_shape(rng)) + [127.5, rng.uniform(120, 140), 0]
    artist = _Artist(FINE * (landmarks[:, :2] + 0.5), FINE * width, rng)
    figure = artist.draw().resize((SIZE, SIZE), Image.Resampling.BOX)
    picture = Image.alpha_composite(backdrop.convert("RGBA"), figure).convert("RGB")
    return (
        from_pillow(picture),
        torch.from_numpy(landmarks).float(),
        torch.from_numpy(np.array(figure.getchannel("A")))[None],
    )


def _colour(hue: float, saturation: float, value: float) -> Colour:
    red, green, blue = (round(255 * x) for x in colorsys.hsv_to_rgb(hue % 1, saturation, value))
    return red, green, blue


def _shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, round(factor * x)) for x in colour)
    return red, green, blue


class _Artist:
    def __init__(self, points: np.ndarray, width: float, rng: np.random.Generator) -> None:
        self.points, self.width, self.rng, self.u = points, width, rng, rng.uniform
        u = self.u
        self.canvas = Image.new("RGBA", (FINE * SIZE,) * 2)
        self.pen = ImageDraw.Draw(self.canvas)
        self.skin = _colour(u(0.03, 0.12), u(0.08, 0.33), u(0.88, 1) if u() < 0.8 else u(0.5, 0.9))
        self.hair = _colour(u(0, 0.14) if u() < 0.5 else u(), u(0.1, 0.75), u(0.12, 0.98))
        self.ink, self.line = _colour(u(-0.1, 0.1), u(0.1, 0.7), u(0.05, 0.35)), u(1, 3)
        red, green, blue = self.skin
        self.shadow = _shade((red, round(0.81 * green), round(0.75 * blue)), u(0.85, 0.92))
        self.eye_middle = points[EYES[0].outline + EYES[1].outline].mean(0)

    def fill(self, points: np.ndarray, colour: Colour, outlined: bool = False) -> None:
        self.pen.polygon(points.flatten().tolist(), colour)
        if outlined:
            self.stroke(points, self.line)

    def stroke(self, points: np.ndarray, width: float, colour: Colour | None = None) -> None:
        self.pen.line(points.flatten().tolist(), colour or self.ink, max(1, round(width)), "curve")

    def oval(self, centre: np.ndarray, across: float, down: float) -> np.ndarray:
        angles = np.linspace(0, 2 * np.pi, 33)
        return centre + np.c_[across * np.cos(angles), down * np.sin(angles)]

    def lock(self, root: np.ndarray, tip: np.ndarray, half: float, colour: Colour) -> None:
        t = np.linspace(0, 1, 9)[:, None]
        spine = root + t * (tip - root) + np.sin(np.pi * t) * [self.u(-0.07, 0.07) * self.width, 0]
        side = (1 - t**2.5) * [half, 0]
        edge = np.r_[spine - side, (spine + side)[::-1]]
        self.fill(edge, colour)
        self.stroke(edge[3:-3], self.line, _shade(colour, 0.45))

    def draw(self) -> Image.Image:
        p, w, u = self.points, self.width, self.u
        crown = (p[[234, 454]].mean(0) + self.eye_middle) / 2 - [0, u(0.2, 0.35) * w]
        across, down = u(0.58, 0.75) * w, u(0.6, 0.78) * w
        length = u(0.4, 1.8) * w
        for x in self.rng.uniform(-1, 1, 14):
            tip = crown + [x * across * u(0.9, 1.4), length * u(0.8, 1.2)]
            self.lock(crown + [0.7 * x * across, 0], tip, 0.22 * w, _shade(self.hair, u(0.6, 1)))
        self.fill(self.oval(crown, across, down), self.hair, True)
        self.body(np.array([(crown[0] + p[CHIN, 0]) / 2, p[CHIN, 1]]))
        for ear in (234, 454):
            self.fill(self.oval(p[ear], u(0.03, 0.08) * w, 0.1 * w), self.skin, True)
        self.fill(p[OVAL], self.skin, True)
        if u() < 0.35:
            for cheek in (118, 347):
                pink = (self.skin[0], *_shade(self.skin, 0.86)[1:])
                self.fill(self.oval(p[cheek] + [0, 0.03 * w], 0.09 * w, 0.04 * w), pink)
        self.nose_and_mouth()
        self.eyes()
        self.fringe(crown, across)
        if u() < 0.6:
            for brow in BROWS:
                self.stroke((p[brow[:5]] + p[brow[:4:-1]]) / 2, 1.3 * self.line)
        if u() < 0.1:
            for eye in EYES:
                self.stroke(self.oval(p[eye.outline].mean(0), 0.19 * w, 0.14 * w), 2 * self.line)
        return self.canvas

    def body(self, chin: np.ndarray) -> None:
        w, u = self.width, self.u
        neck, drop = u(0.11, 0.2), u(0.08, 0.35)
        cloth = _colour(u(), u(0, 0.8), u(0.15, 1))
        self.fill(self.oval(chin + [0, (drop + 0.75) * w], u(0.7, 1.1) * w, 0.8 * w), cloth, True)
        collar = [[-neck, -0.3], [-neck, drop], [0, drop + u(0, 0.3)], [neck, drop], [neck, -0.3]]
        self.fill(chin + w * np.array(collar), self.skin, True)
        self.fill(self.oval(chin - [0, 0.05 * w], neck * w, u(0.1, 0.25) * w), self.shadow)
        for _ in range(self.rng.integers(5)):
            patch = chin + w * (self.rng.normal(0, 0.18, (4, 2)) + [u(-0.5, 0.5), drop + 0.35])
            self.fill(patch, _colour(u(), u(0, 0.8), u(0.2, 1)), True)

    def nose_and_mouth(self) -> None:
        p, w, u = self.points, self.width, self.u
        tip = p[NOSE_TIP]
        mark = tip + w * np.array(
            [[u(-0.02, 0.02), -u(0.005, 0.09) * u()], [0, 0], [u(-0.02, 0.02), 0.008]]
        )
        self.stroke(mark, 1.3 * self.line, self.ink if u() < 0.5 else _shade(self.shadow, 0.8))
        if u() < 0.2:
            self.fill(p[topology.LIPS.outline], _colour(u(-0.05, 0.03), u(0.25, 0.7), u(0.7, 1)))
        mouth = topology.MOUTH
        self.fill(p[mouth.outline], _colour(u(-0.03, 0.04), u(0.3, 0.7), u(0.35, 0.95)))
        if u() < 0.4:
            teeth = 0.7 * p[mouth.upper] + 0.3 * p[mouth.lower]
            self.fill(np.r_[p[mouth.upper], teeth[::-1]], (250, 248, 245))
        self.stroke(p[mouth.outline + mouth.outline[:1]], self.line * u(0.8, 1.4))

    def eyes(self) -> None:
        p, w, u = self.points, self.width, self.u
        iris_colour, white = (
            _colour(u(), u(0.2, 0.9), u(0.3, 1)),
            _colour(u(), u(0, 0.08), u(0.88, 1)),
        )
        white = white if u() < 0.7 else _shade(self.skin, 1.04)
        tall, pupil, lash, lower = u(0.5, 0.66), u(0.25, 0.6), u(0.012, 0.04) * w, u()
        glints = self.rng.uniform([-0.7, -0.6, 0.1], [0.7, 0.5, 0.4], (self.rng.integers(1, 4), 3))
        glow = u(0.9, 2.2)
        crease, corner = u(0.02, 0.045) * w, self.rng.integers(3)
        canvas, pen = self.canvas, self.pen
        for side, (eye, iris) in enumerate(zip(EYES, IRISES, strict=True)):
            centre, across = p[iris[0]], np.linalg.norm(p[iris[1]] - p[iris[3]]) / 2
            down = max(across, tall * np.linalg.norm(p[eye.upper[4]] - p[eye.lower[4]]))
            ball, opening = Image.new("RGBA", canvas.size, white), Image.new("L", canvas.size)
            self.pen = ImageDraw.Draw(ball)
            self.fill(self.oval(centre, across, down), _shade(iris_colour, 0.55), True)
            self.fill(
                self.oval(centre + [0, 0.45 * down], 0.75 * across, 0.45 * down),
                _shade(iris_colour, glow),
            )
            self.fill(self.oval(centre, pupil * across, pupil * down), _shade(iris_colour, 0.2))
            ball = ball.filter(ImageFilter.BoxBlur(1))
            self.pen = ImageDraw.Draw(ball)
            for x, y, size in glints:
                self.fill(
                    self.oval(centre + [x * across, y * down], size * across, size * across),
                    (255, 255, 255),
                )
            self.pen = pen
            ImageDraw.Draw(opening).polygon(p[eye.outline].flatten().tolist(), 255)
            canvas.paste(ball, mask=opening)

            upper, under = (p[edge[::-1] if side else edge] for edge in eye)  # outer corner first
            thickness = lash * np.array([0.5, 1, 1.1, 1.1, 1, 0.9, 0.7, 0.4, 0])[:, None]
            outward = [(2 * side - 1) * 0.5, -1]
            self.fill(np.r_[upper[:-1], (upper + thickness * outward)[-2::-1]], self.ink, True)
            self.stroke(under[: corner + 1], 0.5 * lash)
            for spike in self.rng.integers(0, 4, self.rng.integers(4)):
                self.stroke(
                    upper[spike] + [[0, 0], [(2 * side - 1) * 1.5 * lash, -u(0.5, 1.7) * lash]],
                    1.5 * self.line,
                )
            if lower < 0.85:
                self.stroke(under[1:8] if lower < 0.25 else under[2:6], self.line * (0.7 + lower))
            if crease < 0.04 * w:
                self.stroke(upper[3:8] - [0, lash + crease], 0.7 * self.line)

    def fringe(self, crown: np.ndarray, across: float) -> None:
        p, w, u = self.points, self.width, self.u
        lids = min(p[EYES[0].upper[4], 1], p[EYES[1].upper[4], 1])
        reach = lids - (u(-0.04, 0.1) if u() < 0.75 else u(0.1, 0.4)) * w
        sweep, ragged = self.rng.normal(0, 0.1) * w, u(0.01, 0.12) * w
        top = crown[1] - 0.5 * w
        self.fill(
            self.oval(np.array([p[10, 0], top + 0.1 * w]), 0.5 * w, p[10, 1] - top), self.hair
        )
        for x in self.rng.permutation(np.linspace(-0.5, 0.5, self.rng.integers(5, 13))):
            tip = np.array([self.eye_middle[0] + x * w + sweep, reach + self.rng.normal(0, ragged)])
            root = np.array([crown[0] + 0.6 * x * w, top])
            self.lock(root, tip, u(0.08, 0.16) * w, _shade(self.hair, u(0.93, 1.07)))
        for side, ear in ((-1, 234), (1, 454)):
            if u() < 0.8:
                tip = p[ear] + w * np.array([side * u(-0.1, 0.1), u(0.1, 0.9)])
                root = crown + [side * 0.75 * across, -0.3 * w]
                self.lock(root, tip, u(0.06, 0.13) * w, self.hair)
        shine = self.oval(crown, 0.8 * across, 0.4 * w)[19:30]
        self.stroke(
            shine + self.rng.normal(0, 0.015 * w, shine.shape),
            u(0, 0.06) * w,
            _shade(self.hair, 1.4),
        )
