"""DCMTK's storescu sends photographs to a real `retinaq up`, whose receiver is killed again and again."""

import hashlib
import io
import random
import time
from collections import Counter
from contextlib import contextmanager, suppress

import psutil
import pydicom

from retinaq.services.stack.servers import free_port
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.results import results
from retinaq.shared.domain import OUTCOMES
from tests.support.dicom_peers import answers, instance, storescu
from tests.support.jobs import rows
from tests.support.stack import up, wait_for


@contextmanager
def receiving_stack(folder):
    port = free_port()
    with up(folder / "data", "--dicom-port", port, workers=1) as stack:
        stack.client.post("/api/v1/dicom-senders", json={"ae_title": "CAMERA", "site": "Clinic"}).raise_for_status()
        yield stack, port


def dicom_run(stack, port, folder, photographs, kills, seed=1):
    """As a camera does, it sends again only what was not acknowledged. Then it sends everything once more."""
    chance, files = random.Random(seed), [folder / f"{number}.dcm" for number in range(photographs)]
    for number, file in enumerate(files):
        file.write_bytes(instance(f"H{number // 2}", "LR"[number % 2], side=512))
    moments = set(chance.sample(range(1, photographs - 1), kills))
    acknowledged, figures = set(), Counter()
    while unsent := [file for file in files if file not in acknowledged]:
        figures["associations"] += 1
        assert figures["associations"] <= 2 * kills + 1
        last = time.monotonic()
        for file, answer in answers(storescu(port, unsent)):
            assert answer == "Success"
            acknowledged.add(file)
            if len(acknowledged) in moments:
                time.sleep(chance.random() * min(time.monotonic() - last, 0.1))  # into the next photograph
                figures["kills"] += _kill_receiver(stack)
            last = time.monotonic()
        figures["stored but not acknowledged"] += len(rows(stack.backend, jobs)) - len(acknowledged)

    wait_for(lambda: all(job.status in OUTCOMES for job in rows(stack.backend, jobs)), 120 + 10 * photographs, 1)
    first = rows(stack.backend, jobs)
    assert [answer for _, answer in answers(storescu(port, files))] == ["Success"] * photographs
    assert rows(stack.backend, jobs) == first
    stored = [stack.backend.store.get(job.original_key) for job in first]
    assert sorted(map(_content, stored)) == sorted(_content(file.read_bytes()) for file in files)
    assert sorted(result.job_id for result in rows(stack.backend, results)) == [job.id for job in first]
    return dict(figures + Counter(str(job.status) for job in first), acknowledged=len(acknowledged))


def _kill_receiver(stack):
    for receiver in stack.processes("hospital.receiver"):
        with suppress(psutil.NoSuchProcess):
            receiver.kill()
            return 1
    return 0


def _content(file):
    dataset = pydicom.dcmread(io.BytesIO(file))
    return dataset.SOPInstanceUID, hashlib.sha256(dataset.PixelData).digest()
