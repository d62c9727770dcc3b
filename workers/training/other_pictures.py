"""Pictures that are not colour fundus photographs, as they might land in a camp's folder."""

import string
from functools import cache

import cv2
import numpy as np
import skimage.data
from numpy.random import Generator

from retinaq.workers.arrays import Array
from retinaq.workers.training import augmentation

# scikit-image's other pictures are left for testing on kinds that were never seen.
_SCENES = (
    "astronaut",
    "coffee",
    "camera",
    "brick",
    "grass",
    "gravel",
    "coins",
    "moon",
    "colorwheel",
    "hubble_deep_field",
)


@cache
def _scene(name: str) -> Array:
    picture = getattr(skimage.data, name)()
    return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR if picture.ndim == 3 else cv2.COLOR_GRAY2BGR)


def _colour(random: Generator, low: float = 0, high: float = 255) -> list[float]:
    return list(random.uniform(low, high, 3))


def _skin(random: Generator) -> Array:
    return np.asarray(random.uniform(70, 245) * random.uniform((0.4, 0.62, 1), (0.8, 0.85, 1)))


def _texture(random: Generator, side: int) -> Array:
    return np.asarray(
        sum(augmentation.smooth_noise(random, side, n, 3) * random.uniform(0.2, 1) for n in (3, 8, 24, 64))
    )


def scene(random: Generator, side: int) -> Array:
    """Part of an everyday photograph, often in a retina's colours."""
    picture = _scene(_SCENES[int(random.integers(len(_SCENES))) if random.random() < 0.6 else int(random.integers(2))])
    size = np.array(picture.shape[1::-1])
    zoom = side / size.min() * augmentation.log_uniform(random, 0.8, 3)
    matrix = augmentation.placement(random, size * random.uniform(0.25, 0.75, 2), np.full(2, side / 2), zoom)
    picture = cv2.warpAffine(picture, matrix, (side, side), borderMode=cv2.BORDER_REFLECT)
    if random.random() < 0.4:
        return cv2.transform(picture, np.diag(random.uniform((0.1, 0.35, 0.9), (0.5, 0.8, 1.4))))
    return np.ascontiguousarray(picture[..., random.permutation(3)]) if random.random() < 0.4 else picture


def pattern(random: Generator, side: int) -> Array:
    """Blotches and shapes, as in slides, skin, screens and charts."""
    base = _skin(random) if random.random() < 0.5 else np.array(_colour(random))
    picture = np.clip(base + _texture(random, side) * random.uniform(0, 50), 0, 255).astype(np.uint8)
    for _ in range(random.integers(3, 90)):
        start, colour = (
            random.integers(0, side, 2),
            _colour(random) if random.random() < 0.5 else list(base * random.uniform(0.2, 1.5)),
        )
        reach = int(side * augmentation.log_uniform(random, 0.02, 0.4))
        end = start + random.integers(-reach, reach, 2)
        match random.integers(3):
            case 0:
                cv2.circle(picture, start.tolist(), reach // 2, colour, -1, cv2.LINE_AA)
            case 1:
                cv2.rectangle(picture, start.tolist(), end.tolist(), colour, -1)
            case _:
                cv2.line(picture, start.tolist(), end.tolist(), colour, int(random.integers(1, 6)), cv2.LINE_AA)
    return picture


def document(random: Generator, side: int) -> Array:
    picture = np.full((side, side, 3), _colour(random, 190), np.uint8)
    ink, height = _colour(random, 0, 110), int(random.integers(12, 40))
    letters = list(string.ascii_letters + string.digits + " " * 12)
    for y in range(height, side, height):
        line = "".join(random.choice(letters, random.integers(60)))
        cv2.putText(picture, line, (side // 12, y), cv2.FONT_HERSHEY_SIMPLEX, height / 45, ink, 1, cv2.LINE_AA)
    return picture if random.random() < 0.8 else 255 - picture


def outer_eye(random: Generator, side: int) -> Array:
    """Lids, sclera, iris and pupil, which may glow red as it does in a fundus camera."""
    centre = (side * random.uniform(0.4, 0.6, 2)).astype(int).tolist()
    iris = int(side * random.uniform(0.12, 0.42))
    ball = np.full((side, side, 3), random.uniform(150, 250) * random.uniform((0.6, 0.8, 1), 1), np.uint8)
    shade = np.array(_colour(random, 30, 130)) if random.random() < 0.4 else _skin(random) * 0.45
    cv2.circle(ball, centre, iris, list(shade), -1, cv2.LINE_AA)
    for angle in random.uniform(0, 2 * np.pi, 70):
        tip = (centre + 0.95 * iris * np.array([np.cos(angle), np.sin(angle)])).astype(int).tolist()
        cv2.line(ball, centre, tip, list(shade * random.uniform(0.6, 1.5)), 2, cv2.LINE_AA)
    pupil = _colour(random, 0, 25) if random.random() < 0.5 else list(random.uniform((5, 30, 130), (50, 120, 255)))
    cv2.circle(ball, centre, int(iris * random.uniform(0.25, 0.75)), pupil, -1, cv2.LINE_AA)
    cv2.circle(ball, (centre + random.integers(-iris, iris, 2) // 3).tolist(), iris // 10, (255, 255, 255), -1)
    axes = int(iris * random.uniform(1.8, 2.6)), int(iris * random.uniform(0.8, 1.3))
    opening = cv2.ellipse(np.zeros((side, side), np.uint8), centre, axes, 0, 0, 360, (255,), -1)
    picture = cv2.copyTo(ball, opening, np.full((side, side, 3), _skin(random), np.uint8))
    for x, y in cv2.ellipse2Poly(centre, axes, 0, 190, 350, 3):
        cv2.line(
            picture,
            (x, y),
            (x + int(random.integers(-15, 15)), y - int(random.integers(5, 45))),
            (15, 15, 25),
            1,
            cv2.LINE_AA,
        )
    picture = np.clip(picture * (1 + 0.08 * _texture(random, side)[..., :1]), 0, 255).astype(np.uint8)
    return cv2.GaussianBlur(picture, (0, 0), random.uniform(0.5, 4))


def grey_fundus(random: Generator, pixels: Array) -> Array:
    """A red-free photograph, or an angiogram with its bright vessels."""
    green = pixels[..., 1]
    if random.random() < 0.6:
        green = cv2.copyTo(255 - cv2.equalizeHist(green), augmentation.lit_part(pixels))
    return cv2.cvtColor(green, cv2.COLOR_GRAY2BGR)


def draw(random: Generator, side: int) -> Array:
    """One picture of any drawn kind, often seen through a round aperture so that the outline gives nothing away."""
    kind = (scene, scene, scene, pattern, pattern, document, outer_eye, outer_eye)[int(random.integers(8))]
    picture = kind(random, side)
    return cv2.copyTo(picture, augmentation.aperture(random, side)) if random.random() < 0.5 else picture
