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
