"""Drawn eyes behind a dusty sensor, and a worker that needs no network to be misled by the dust."""

import json
from functools import cache
from types import SimpleNamespace

import cv2
import numpy as np
from PIL import ExifTags, Image

from retinaq.shared.cameras import schedule
from retinaq.shared.domain import Picture, Stage
from retinaq.workers.artefact import jpeg
from retinaq.workers.cameras.learning import different_eyes, learn
from retinaq.workers.cameras.marks import Window
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE, find_field, read_field
from retinaq.workers.tasks.runner import Runner
from tests.support.clinics import graded
from tests.support.jobs import LEASE, admit, write
from tests.support.photograph_files import saved

WIDTH, HEIGHT, RADIUS = 720, 600, 280
FOVEA = (400, 300)
_ROWS, _COLUMNS = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


def blot(x, y, radius):
    """From 1 at its centre to 0."""
    return 0.5 ** (np.hypot(_COLUMNS - x, _ROWS - y) / radius).clip(0, 4) ** 2.5


@cache
def drawn_eye(number, radius=RADIUS):
    """Its vessels are its own. Its fovea and its disc are at the very same place as every other's."""
    random = np.random.default_rng(number)
    vessels = np.zeros((HEIGHT, WIDTH), np.uint8)
    for _ in range(24):
        angles = random.uniform(0, 7) + random.normal(0, 0.25, 30).cumsum()
        path = random.normal((200, 300), 8) + (14 * np.column_stack([np.cos(angles), np.sin(angles)])).cumsum(axis=0)
        cv2.polylines(
            vessels, [path.astype(np.int32)], False, (int(random.integers(20, 60)),), int(random.integers(1, 4))
        )
    grain = cv2.GaussianBlur(random.standard_normal((HEIGHT, WIDTH), np.float32), (0, 0), 1.2)
    light = np.exp(_anatomy() + 0.04 * grain - cv2.GaussianBlur(vessels / np.float32(255), (0, 0), 1))
    light *= np.hypot(_COLUMNS - WIDTH / 2, _ROWS - HEIGHT / 2) < radius + random.integers(-2, 3)  # so the crop wanders
    return (light[..., None] * np.float32([45, 100, 170]) * random.uniform(0.8, 1.1)).clip(0, 255).astype(np.uint8)


@cache
def _anatomy():
    return 0.3 * blot(200, 300, 35) - 0.25 * blot(*FOVEA, 14)


@cache
def specks(seed, count=12):
    """The x, y, radius and darkening of each, well apart, and off the fovea and the disc."""
    random = np.random.default_rng([seed, 1])
    grid = [(x, y) for x in range(270, 580, 30) for y in range(120, 500, 30) if 45 < np.hypot(x - 400, y - 300) < 200]
    places = np.array(grid)[random.permutation(len(grid))[:count]] + random.uniform(-6, 6, (count, 2))
    return tuple((x, y, random.uniform(1.6, 2.8), random.uniform(0.07, 0.13)) for x, y in places.tolist())


@cache
def _shade(spots):
    darkening = sum((depth * blot(x, y, radius) for x, y, radius, depth in spots), np.zeros_like(_ROWS))
    return np.exp(-darkening[..., None] * np.float32([1.1, 1, 0.5]))


def darkened(picture, spots):
    return np.rint(picture * _shade(tuple(spots))).clip(0, 255).astype(np.uint8)


def learned_from(pictures, fovea=None):
    """What is learned from these pictures, the latest first."""
    fields = [find_field(picture) for picture in pictures]
    window = Window.of(fields[0].frame)
    foveae = [window.pixel(fovea[0] / WIDTH, fovea[1] / WIDTH)] * len(fields) if fovea else []
    return learn(different_eyes(fields, window), window, foveae)


def depth_at(field, x, y):
    """How much darker green is at a point of the sensor, 720 pixels wide, than about it."""
    frame = field.frame
    column, row = (
        round(((value + 0.5) * frame.width / WIDTH - edge) * FIELD_SIDE / frame.side - 0.5)
        for value, edge in ((x, frame.left), (y, frame.top))
    )
    green = np.log(field.pixels[row - 12 : row + 13, column - 12 : column + 13, 1] + 1.0)
    return np.median(green) - green[11:14, 11:14].mean()


def file_of(picture, model=None, serial=None):
    exif = Image.Exif()
    if model:
        exif[ExifTags.Base.Model] = model
    if serial:
        exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.BodySerialNumber] = serial
    return saved(picture[..., ::-1], "JPEG", quality=95, exif=exif)


def send(camp, patients, spots=(), **tags):
    """One eye of each patient, who is a number. Returns the jobs' ids."""
    files = {f"{number}.jpg": file_of(darkened(drawn_eye(number), spots), **tags) for number in patients}
    described = [{"file": name, "details": {"patient": f"p{name[:-4]}", "eye": "left"}} for name in files]
    parts = [("descriptions", (None, json.dumps(described))), *(("file", item) for item in files.items())]
    return [job["id"] for job in camp.post(parts).raise_for_status().json()["jobs"]]


class Worker:
    """A real runner. Its one stage takes a photograph for moderate disease if it still has dark spots at `watched`."""

    def __init__(self, backend, watched=()):
        self.backend, self.watched, self.graded = backend, watched, 0
        self.runner = Runner(backend, list(Stage), self._run_stage)

    def _run_stage(self, stage, method, data, keep_masks, clean):
        self.graded += 1
        taken = read_field(data)
        cleaned = clean(taken)
        spotted = self.watched and np.median([depth_at(cleaned, x, y) for x, y, *_ in self.watched]) > 0.035
        assessment = graded(2 if spotted else 0, frame=taken.frame)
        return SimpleNamespace(artefact=None, pictures={Picture.PREVIEW: jpeg(taken.pixels, 85)}, assessment=assessment)

    def grade(self):
        for ticket in (tickets := admit(self.backend, 1000)):
            self.runner.run(ticket)
        return len(tickets)

    def look(self):
        for look in (looks := write(self.backend, schedule.admit, LEASE, 3)):
            self.runner.look(look)
        return len(looks)

    def finish(self):
        while self.grade() + self.look():
            pass
