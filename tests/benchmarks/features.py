"""What the work around a camp costs, at two sizes: `python -m tests.benchmarks.features [--patients 50]`.

Everything runs in this process, with no workers. A cost for each patient that grows with the camp is a fault.
"""

import socket
import tempfile
import threading
import time
from contextlib import contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path

import typer
from sqlalchemy import Engine, event, update

from retinaq.services.hospital.receiver import Receiver
from retinaq.services.messages import sending, watches
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from tests.benchmarks.empty_backend import empty_backend
from tests.support.camps import write_files
from tests.support.clinics import graded, review
from tests.support.dicom_peers import answers, instance, storescu
from tests.support.jobs import finish_job, rows, write
from tests.support.laptops import Programme
from tests.support.listeners import Webhook


@contextmanager
def timed(name, patients):
    statements = []

    def count(*_):
        statements.append(None)

    event.listen(Engine, "before_cursor_execute", count)
    began = time.process_time()
    yield
    used = time.process_time() - began
    event.remove(Engine, "before_cursor_execute", count)
    print(f"{patients:>8} {1000 * used / patients:>9.2f} {len(statements) / patients:>10.1f}  {name}", flush=True)


@contextmanager
def receiving(backend):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = Receiver(backend).server(listener)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield listener.getsockname()[1]
        server.ae._servers.append(server)  # as its own start_server would have
        server.shutdown()


def photograph_by_dicom(laptop, patients, measure):
    laptop.admin.post("/dicom-senders", json={"ae_title": "CAMERA", "site": "North"}).raise_for_status()
    files = {f"{n}{eye}.dcm": instance(f"P{n}", eye) for n in range(patients) for eye in "LR"}
    with tempfile.TemporaryDirectory() as name, receiving(laptop.backend) as port:
        paths = sorted(write_files(Path(name), files).iterdir())
        with measure("receiving two DICOM objects"):
            assert [answer for _, answer in answers(storescu(port, paths))] == ["Success"] * len(files)


def tell_a_program(laptop, patients, measure):
    write(laptop.backend, lambda c: c.execute(update(episodes).values(waiting_since=now() - timedelta(days=30))))
    with Webhook() as hook:
        new = {"url": hook.start().url, "events": ["case.overdue"]}
        destination = laptop.admin.post("/subscriptions", json=new).raise_for_status().json()["id"]
        with measure("finding and posting an overdue case"):
            watches.announce_deadlines(laptop.backend.database)
            sending.send_due(laptop.backend, destination)
        assert len(hook.received) == patients


def tell_patients(clinic, patients, measure):
    phone = "+1 202 555 0143"
    with Webhook() as hook:
        new = {"url": f"json://127.0.0.1:{hook.start().port}/sms?:to={{phone}}", "events": ["patient.result"]}
        gateway = clinic.admin.post("/subscriptions", json=new).raise_for_status().json()["id"]
        for number in range(patients):
            case = clinic.screen(f"M{number}", left=2, phone=phone)
            clinic.admin.post(f"/cases/{case}/consent", json={"given": True, "phone": phone}).raise_for_status()
            review(clinic.admin, case, left=2).raise_for_status()
        with measure("checking and sending a patient's result"):
            sending.send_due(clinic.backend, gateway)
        assert len(hook.received) == patients


def camp(programme, patients):
    laptop, centre, measure = programme.laptop(), programme.centre, partial(timed, patients=patients)
    photograph_by_dicom(laptop, patients, measure)
    for job in rows(laptop.backend, jobs):
        finish_job(laptop.backend, job.id, graded(2))
    tell_a_program(laptop, patients, measure)
    for case in rows(laptop.backend, episodes)[::5]:
        review(laptop.admin, case.id, left=2).raise_for_status()
    with measure("a first push, with a fifth of the cases read"):
        laptop.push()
    centre.grade()
    laptop.push()
    with measure("a push with nothing new"):
        laptop.push()
    with measure("the feed of changes as FHIR"):
        centre.admin.get("/exports/changes", params={"limit": min(patients, 500)}).raise_for_status()
    batch = centre.admin.get("/batches").json()["items"][0]["id"]
    with measure("moving the batch to another site"):
        centre.admin.patch(f"/batches/{batch}", json={"site": "South"}).raise_for_status()
    tell_patients(centre, patients, measure)


def main(patients: int = 50):
    print(f"{'patients':>8} {'processor':>9} {'statements':>10}  for each patient, in ms")
    for size in (patients, 10 * patients):
        with Programme(partial(empty_backend, False)) as programme:
            camp(programme, size)


if __name__ == "__main__":
    typer.run(main)
