"""What learning a camera's dust gains and costs, through a real worker, store and database.

python -m tests.benchmarks.dust specks MESSIDOR_TABLE      20 drawn specks on a camera's photographs
python -m tests.benchmarks.dust own IDRID_FOLDER           IDRiD's own dust
python -m tests.benchmarks.dust harmless IDRID_FOLDER      a clean camera, a cleaned one, and copies of one sick eye
python -m tests.benchmarks.dust cost IDRID_FOLDER          processor time once the camera is known
"""

import json
import secrets
import time
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import typer

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.web.app import create_app
from retinaq.shared.assessment import Assessment
from retinaq.shared.cameras import schedule
from retinaq.shared.cameras.latest import dust_now
from retinaq.shared.cameras.profiles import current_profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.results import results
from retinaq.shared.domain import Layer, Method, Picture, Stage
from retinaq.shared.jobs.leases import Admission
from retinaq.shared.photographs import decode
from retinaq.workers.cameras.marks import from_bundle
from retinaq.workers.cameras.removal import remove_dust
from retinaq.workers.enhancement.field_of_view import FIELD_SIDE, cut, read_field
from retinaq.workers.evaluation.figures import average_precision
from retinaq.workers.evaluation.trial import run_trial
from retinaq.workers.labels import read_sets
from retinaq.workers.pipeline import Pipeline
from retinaq.workers.segmentation.layers import LESIONS
from retinaq.workers.tasks.runner import Runner
from retinaq.workers.training.dust import drawn_speck
from tests.benchmarks.empty_backend import empty_backend
from tests.support.camps import Camp, api_client
from tests.support.jobs import LEASE, admit, job, rows, write

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
LESION_BITS = sum(1 << list(Layer).index(layer) for layer in LESIONS)
DUSTY, CLEAN = range(1, 181), range(187, 300)  # IDRiD's numbers: its sensor was cleaned in between


@dataclass(frozen=True)
class Graded:
    assessment: Assessment
    lesions: np.ndarray  # the centre of each, in pixels of the original

    def near(self, places, within):
        """Whether each place has a lesion within this share of the field's width."""
        distances = np.linalg.norm(places[:, None] - self.lesions, axis=-1)
        return (distances < within * self.assessment.frame.side).any(axis=1)


class Installation:
    def __init__(self, backend):
        token = secrets.token_hex(32)
        write(backend, ensure_administrator, token)
        self.backend, self.api, self.pipeline = backend, api_client(create_app(backend), token), Pipeline()
        self.pipeline.warm_up()
        self.runners = {
            learning: Runner(
                replace(backend, settings=backend.settings.replace(learn_cameras=learning)),
                list(Stage),
                self.pipeline.run,
            )
            for learning in (True, False)
        }

    def send(self, files, site):
        """Each is another patient's."""
        camp = Camp(self.api, site=site)
        for data in files:
            name = f"{secrets.token_hex(6)}.jpg"
            described = json.dumps([{"file": name, "details": {"patient": name[:-4]}}])
            camp.post([("descriptions", (None, described)), ("file", (name, data))]).raise_for_status()
        return camp

    def step(self, learning):
        """Look at a camera, or grade one photograph. Returns whether either was waiting."""
        looks = write(self.backend, schedule.admit, LEASE, 3) if learning else []
        tickets = [] if looks else admit(self.backend, 1)
        for look in looks:
            self.runners[learning].look(look)
        for ticket in tickets:
            self.runners[learning].run(ticket)
        return bool(looks or tickets)

    def screen(self, files, site, learning=True):
        camp = self.send(files, site)
        while self.step(learning):
            pass
        done = rows(self.backend, jobs, jobs.c.batch_id == camp.id)
        self.camera_id, self.gradings = done[0].camera_id, sum(one.attempt for one in done)
        return [self._graded(*rows(self.backend, results, results.c.id == one.result_id)) for one in done]

    def _graded(self, result):
        assessment = Assessment.model_validate_json(result.assessment)
        overlay = self.backend.store.picture(result.pictures_key, Picture.OVERLAY)
        marked = cv2.imdecode(np.frombuffer(overlay, np.uint8), cv2.IMREAD_GRAYSCALE) & LESION_BITS
        centres, frame = cv2.connectedComponentsWithStats(marked)[3][1:], assessment.frame
        return Graded(assessment, (centres + 0.5) * frame.side / FIELD_SIDE + (frame.left, frame.top))

    def profile(self):
        return write(self.backend, current_profile, self.camera_id)

    def describe(self):
        profile = self.profile()
        specks = write(self.backend, dust_now, profile).specks
        return f"{profile.name if profile else 'no profile'}, {specks} specks now, {self.gradings} gradings"


@contextmanager
def installation():
    with empty_backend(postgresql=False) as backend:
        yield Installation(backend)


def accuracy(labelled, graded):
    sick = np.array([row.grade >= 2 or bool(row.dme) for row in labelled])
    referred = np.array([one.assessment.referable for one in graded])
    return (
        f"sensitivity {referred[sick].mean():.3f} of {sick.sum()}, "
        f"specificity {1 - referred[~sick].mean():.3f} of {(~sick).sum()}"
    )


def idrid(folder, numbers=None):
    table = read_sets([folder / "grading.csv"])
    return [row for row in table if numbers is None or int(row.path.stem[-3:]) in numbers]


def files_of(labelled):
    return (row.path.read_bytes() for row in labelled)


def drawn_dust(frame, seed, count=20):
    """The light that a sensor with these specks lets through, and their places."""
    random, darkening = np.random.default_rng(seed), np.zeros((FIELD_SIDE, FIELD_SIDE, 3), np.float32)
    angles, distances = random.uniform(0, 2 * np.pi, count), 0.44 * FIELD_SIDE * np.sqrt(random.random(count))
    places = (FIELD_SIDE / 2 + distances[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])).astype(int)
    for x, y in places:
        reach = len(speck := drawn_speck(random)) // 2
        darkening[y - reach : y + reach + 1, x - reach : x + reach + 1] += speck
    scale = frame.side / FIELD_SIDE
    onto = np.array([[scale, 0, frame.left + (scale - 1) / 2], [0, scale, frame.top + (scale - 1) / 2]])
    light = np.exp(-cv2.warpAffine(darkening, onto, (frame.width, frame.height)))
    return light, (places + 0.5) * scale + (frame.left, frame.top)


@app.command()
def specks(table: Path, photographs: int = 240, seed: int = 1):
    """The table's photographs must be of one size. A speck matters if it makes a lesion in a tenth of the eyes."""
    labelled = read_sets([table])[:photographs]
    light, places = drawn_dust(read_field(labelled[0].path.read_bytes()).frame, seed)

    def dusty():
        for data in files_of(labelled):
            yield cv2.imencode(".png", np.rint(decode(data, 1 << 14).pixels * light).astype(np.uint8))[1].tobytes()

    with installation() as one:
        runs = {"clean": one.screen(files_of(labelled), "a"), "dusty, model alone": one.screen(dusty(), "b", False)}
        runs["dusty, learned"] = one.screen(dusty(), "c")
        print(one.describe())
        rings = np.vstack(one.profile().dust.patterns) * len(light[0])
    shares = {name: np.mean([graded.near(places, 0.006) for graded in run], axis=0) for name, run in runs.items()}
    for name, run in runs.items():
        print(f"{name}: {accuracy(labelled, run)}; lesions at the specks, an eye: {shares[name].sum():.2f}")
    found = (np.linalg.norm(places[:, None] - rings[:, :2], axis=-1) < rings[:, 2] / 2).any(axis=1)
    matter = shares["dusty, model alone"] - shares["clean"] >= 0.1
    print(f"Found {found.sum()} of {len(found)} specks, and {found[matter].sum()} of the {matter.sum()} that matter")


def median_dust(labelled):
    """Where the dust is, by a plainer method than the one on trial: the peaks of the median fine detail."""
    field = read_field(labelled[0].path.read_bytes())
    details = []
    for data in files_of(labelled):
        light = np.log(cut(decode(data, FIELD_SIDE).pixels, field.frame, FIELD_SIDE)[..., 1] + np.float32(4))
        details.append((cv2.GaussianBlur(light, (0, 0), 8) - light).astype(np.float16))
    darkening = cv2.GaussianBlur(np.median(details, axis=0).astype(np.float32), (0, 0), 1.5)
    inside = cv2.erode(field.mask(FIELD_SIDE), np.ones((31, 31), np.uint8), borderValue=0) > 0
    peaks = (darkening == cv2.dilate(darkening, np.ones((15, 15), np.uint8))) & (darkening > 0.012) & inside
    return (np.argwhere(peaks)[:, ::-1] + 0.5) * field.frame.side / FIELD_SIDE + (field.frame.left, field.frame.top)


@app.command()
def own(folder: Path):
    labelled, places = idrid(folder), median_dust(idrid(folder, DUSTY)[::2])
    with installation() as one:
        runs = {
            "model alone": one.screen(files_of(labelled), "a", False),
            "learned": one.screen(files_of(labelled), "b"),
        }
        print(one.describe())
        patterns = from_bundle(one.backend.store.get(one.profile().marks_key))
    recurring = None
    for name, run in runs.items():
        healthy = [graded for row, graded in zip(labelled, run, strict=True) if row.grade == 0]
        false = sum(graded.near(places, 0.005) for graded in healthy)
        recurring = false >= 4 if recurring is None else recurring
        # The same places, mirrored, tell how many would be there by chance.
        chance = sum(graded.near(places * (1, -1) + (0, 1424), 0.005).sum() for graded in healthy)
        print(f"{name}: {accuracy(labelled, run)}")
        print(f"  lesions at {len(places)} places in {len(healthy)} healthy eyes: {false.sum()}; by chance {chance}")
        print(f"  at the {recurring.sum()} where the model alone makes four or more: {false[recurring].sum()}")
    cleaning = partial(one.pipeline.assess, clean=lambda field: remove_dust(field, patterns)[0])
    learned = SimpleNamespace(warm_up=one.pipeline.warm_up, assess=cleaning)
    for name, pipeline in (("model alone", one.pipeline), ("learned", learned)):
        trials = [run_trial(Method.DEFAULT, pipeline, row) for row in read_sets([folder / "lesions.csv"])]
        areas = {layer: average_precision(np.array([trial.tallies[layer] for trial in trials])) for layer in LESIONS}
        print(f"{name}: AUPR", ", ".join(f"{layer} {area:.3f}" for layer, area in areas.items()))


def retakes(row, count):
    random, pixels = np.random.default_rng(0), decode(row.path.read_bytes(), FIELD_SIDE).pixels
    for _ in range(count):
        moved = cv2.getRotationMatrix2D((len(pixels[0]) / 2, len(pixels) / 2), random.uniform(-1, 1), 1)
        moved[:, 2] += random.uniform(-3, 3, 2)
        copy = cv2.convertScaleAbs(cv2.warpAffine(pixels, moved, pixels.shape[1::-1]), alpha=random.uniform(0.9, 1.1))
        yield cv2.imencode(".jpg", copy)[1].tobytes()


@app.command()
def harmless(folder: Path):
    """Each is graded with and without learning, and every lesion of the one is sought in the other."""
    clean = list(files_of(idrid(folder, CLEAN)[:70]))
    sick = next(row for row in idrid(folder, CLEAN) if row.grade == 3)
    cases = {
        "no dust": ([], clean),
        "cleaned": (files_of(idrid(folder, DUSTY)[:60]), clean),
        "100 copies": ([], list(retakes(sick, 100))),
    }
    with installation() as one:
        plain = {id(files): one.screen(files, name + ", alone", False) for name, (_, files) in list(cases.items())[1:]}
        for name, (earlier, files) in cases.items():
            if earlier:
                one.screen(earlier, name)
            pairs = list(zip(plain[id(files)], one.screen(files, name), strict=True))
            lost = sum((~after.near(before.lesions, 0.003)).sum() for before, after in pairs)
            made = sum((~before.near(after.lesions, 0.003)).sum() for before, after in pairs)
            lesions = sum(len(before.lesions) for before, _ in pairs)
            print(f"{name}: {lost} lost and {made} made, of {lesions} lesions in {len(files)} eyes; {one.describe()}")


@app.command()
def cost(folder: Path):
    """120 photographs of a very dusty camera that is known from 60 others, each graded with and without learning."""
    labelled, seconds = idrid(folder, DUSTY), {"with": 0.0, "without": 0.0, "looks": 0.0}
    with installation() as one:
        one.screen(files_of(labelled[:60]), "a")
        known = one.send(files_of(labelled[60:]), "a")
        one.send(files_of(labelled[60:]), "b")
        by_turns = Admission(LEASE)  # of the two sites, so that the machine's moods are the same for both

        def timed(name, work, given):
            began = time.process_time()
            work(given)
            seconds[name] += time.process_time() - began

        while tickets := write(one.backend, by_turns.admit, 1):
            learning = job(one.backend, tickets[0].job_id).batch_id == known.id
            timed("with" if learning else "without", one.runners[learning].run, tickets[0])
            for look in write(one.backend, schedule.admit, LEASE, 3):
                timed("looks", one.runners[True].look, look)
        print(one.describe())
    print("ms a photograph:", *(f"{name} {1000 * total / len(labelled[60:]):.1f}" for name, total in seconds.items()))
    print(f"{(seconds['with'] + seconds['looks']) / seconds['without'] - 1:+.1%}")


if __name__ == "__main__":
    app()
