"""A camp's uploads to a real stack, by a client that tries again until it is answered."""

import random
from contextlib import suppress
from itertools import batched

import cv2
import httpx

from retinaq.shared.errors import Outage
from tests.support.photograph_files import retina, saved
from tests.support.stack import wait_for


def varied_photographs(count, seed=0):
    """Small retinas with their own drawn lesions, so that a result filed under the wrong name would show."""
    chance, files = random.Random(seed), {}
    for number in range(count):
        pixels = retina().copy()
        for _ in range(chance.randrange(40)):
            place, colour = [chance.randrange(110, 400) for _ in "xy"], chance.choice([(110, 25, 20), (250, 220, 110)])
            cv2.circle(pixels, place, chance.randrange(1, 6), colour, cv2.FILLED, cv2.LINE_AA)
        files[f"{number // 2}_{('left', 'right')[number % 2]}.jpg"] = saved(pixels, quality=90)
    return files


def despite_outages(call):
    """What `call` returns, once that is true."""

    def attempt():
        with suppress(Outage, httpx.TransportError):
            return call()

    return wait_for(attempt, 600)


def answered(client, method, path, **request):
    def call():
        answer = client.request(method, f"/api/v1{path}", **request)
        return answer.status_code != httpx.codes.SERVICE_UNAVAILABLE and answer.raise_for_status()

    return despite_outages(call).json()


def open_batch(client):
    return answered(client, "POST", "/batches", json={"name": "camp"})["id"]


def upload(client, batch, files, a_request=8):
    """Returns the id of each file's job."""
    parts, ids = [("file", file) for file in files.items()], {}
    for some in batched(parts, a_request):
        receipts = answered(client, "POST", f"/batches/{batch}/images", files=some)
        ids |= {job["file"]: job["id"] for job in receipts["jobs"]}
    return ids


def await_batch(client, batch):
    def finished():
        progress = answered(client, "GET", f"/batches/{batch}")
        return progress["finished"] == progress["total"] and progress

    return wait_for(finished, 1800, pause=0.5)
