"""What can happen to a photograph (RGB), written apart from the training code so that it can catch that code out."""

import io

import cv2
import numpy as np
import skimage.data
from matplotlib import cbook
from matplotlib.figure import Figure
from PIL import Image
from sklearn.datasets import load_sample_image

from tests.support.photograph_files import retina, saved


def _bytes(values):
    return np.clip(values, 0, 255).astype(np.uint8)


def _covered(rgb, share):
    rgb = rgb.copy()
    rgb[: int(len(rgb) * share)] = 0
    return rgb


# Each takes a strength from 0 to 1.
FLAWS = {
    "blurred": lambda rgb, s: cv2.GaussianBlur(rgb, (0, 0), len(rgb) * 0.016 * s**1.5),
    "darkened": lambda rgb, s: _bytes(rgb * 0.03**s),
    "overexposed": lambda rgb, s: _bytes(rgb * 7.0**s),
    "hazed": lambda rgb, s: _bytes(rgb * 0.04**s + 200 * (1 - 0.04**s)),
    "covered": lambda rgb, s: _covered(rgb, 0.67 * s),
}

HARMLESS = {
    "mirrored": lambda rgb: np.ascontiguousarray(rgb[:, ::-1]),
    "resized to 80%": lambda rgb: cv2.resize(rgb, None, fx=0.8, fy=0.8, interpolation=cv2.INTER_AREA),
    "recompressed at 75": lambda rgb: np.asarray(Image.open(io.BytesIO(saved(rgb, quality=75)))),
    "colour cast": lambda rgb: _bytes(rgb * (0.9, 1.0, 1.2)),
}


def _field(rgb):
    """The centre and the width of the lit part."""
    left, top, width, height = cv2.boundingRect(cv2.erode(np.uint8(rgb[..., 0] > 25), np.ones((9, 9))))
    return np.array([left + width / 2, top + height / 2]), width + 8


def dusty(rgb, seed=0, specks=20):
    """Soft specks, 0.3-1% of the field across at half their depth, that take 2-13% of the green and less of the red."""
    random, (centre, width), shade = np.random.default_rng(seed), _field(rgb), np.zeros(rgb.shape[:2], np.float32)
    rows, columns = np.ogrid[: rgb.shape[0], : rgb.shape[1]]
    for _ in range(specks):
        place = 0.45 * width * np.sqrt(random.random()) * np.exp(2j * np.pi * random.random())
        sigma = random.uniform(0.003, 0.01) * width / 2.355
        across, down = columns - centre[0] - place.real, rows - centre[1] - place.imag
        shade += (
            random.uniform(0.02, 0.13) * np.exp(-(across**2) / (2 * sigma**2)) * np.exp(-(down**2) / (2 * sigma**2))
        )
    return _bytes(np.rint(rgb * (1 - shade[..., None] * (0.5, 1, 1.1))))


def _over(rgb, point, radius, colour):
    cover = cv2.circle(np.zeros(rgb.shape[:2], np.float32), np.int32(point).tolist(), int(radius), 1, -1)
    cover = cv2.GaussianBlur(cover, (0, 0), radius / 6)[..., None]
    return _bytes(rgb * (1 - cover) + cover * colour)


def _away_from(rgb, disc, fovea):
    """A round field on the far side of the fovea."""
    radius = int(0.21 * _field(rgb)[1])
    square = cv2.getRectSubPix(rgb, (2 * radius, 2 * radius), (fovea + 0.5 * (fovea - disc)).tolist())
    return cv2.resize(square, (700, 700)) * cv2.circle(
        np.zeros((700, 700, 3), np.uint8), (350, 350), 348, (1, 1, 1), -1
    )


def _shrunk(rgb, across):
    scale = across / _field(rgb)[1]
    return cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


# Pictures that must never clear an eye. Each takes the disc's and the fovea's centres too.
UNFIT = {
    "thumbnail of 160 px": lambda rgb, disc, fovea: _shrunk(rgb, 160),
    "thumbnail of 320 px": lambda rgb, disc, fovea: _shrunk(rgb, 320),
    "two in one": lambda rgb, disc, fovea: np.hstack([rgb, rgb[:, ::-1]]),
    "four in one": lambda rgb, disc, fovea: np.tile(_shrunk(rgb, 700), (2, 2, 1)),
    "flare on the fovea": lambda rgb, disc, fovea: _over(rgb, fovea, 0.11 * _field(rgb)[1], (255, 250, 235)),
    "shadow on the fovea": lambda rgb, disc, fovea: _over(rgb, fovea, 0.16 * _field(rgb)[1], (9, 4, 2)),
    "no disc": _away_from,
    "red and blue swapped": lambda rgb, disc, fovea: np.ascontiguousarray(rgb[..., ::-1]),
}


def _chart():
    figure, picture = Figure(), io.BytesIO()
    figure.subplots().pie([5, 3, 1], colors=["#c1502e", "#e08a3c", "#7a2415"])
    figure.savefig(picture, format="png")
    return Image.open(picture)


def _through_a_lens(rgb):
    rgb = cv2.resize(rgb, (600, 600))
    return _bytes(rgb * (1.1, 0.6, 0.3)) * cv2.circle(np.zeros_like(rgb), (300, 300), 290, (1, 1, 1), -1)


def other_pictures():
    """Pictures that no network was trained on, by name: as they are, and tinted inside a round aperture."""
    names = ("chelsea", "rocket", "immunohistochemistry", "page", "text", "logo", "cell", "clock", "checkerboard")
    pictures = {name: Image.fromarray(getattr(skimage.data, name)()) for name in names}
    pictures |= {name: Image.fromarray(load_sample_image(f"{name}.jpg")) for name in ("china", "flower")}
    pictures["face"] = Image.open(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False))
    pictures["chart"] = _chart()
    pictures["noise"] = Image.fromarray(np.random.default_rng(0).integers(0, 256, (600, 600, 3), dtype=np.uint8))
    plain = {name: np.asarray(picture.convert("RGB").resize((640, 512))) for name, picture in pictures.items()}
    grey = {"grey fundus": np.dstack([retina()[..., 1]] * 3)}
    return plain | grey | {f"{name} through a lens": _through_a_lens(rgb) for name, rgb in plain.items()}
