"""Call times as the database grows: `python -m tests.benchmarks.stored_jobs [--most N] [--postgresql]`.

Rows are written straight into the tables: batches of 2,000, four graded photographs a patient, nobody reviewed, and
a backlog of 2,000. Calls go through the Flask application, without a socket. Each figure is a median.
"""

import random
import statistics
import timeit
from functools import partial

import typer
from sqlalchemy import insert, text

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.operations.status import backlog
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.database.results import SUMMARY_FIELDS, results
from retinaq.shared.domain import Laterality, Stage, Status, Tier
from retinaq.shared.jobs import leases
from tests.benchmarks.empty_backend import empty_backend
from tests.support.jobs import HEALTHY, LEASE, new_batch, write

BATCH = 2000
RESULT = {name: getattr(HEALTHY, name) for name in SUMMARY_FIELDS} | {"assessment": HEALTHY.model_dump_json()}


def store_batch(backend, number, chance):
    """The first batch is the backlog. Each batch is its own site, so their ids agree."""
    batch = new_batch(backend)
    ids, people = (range(number * size + 1, (number + 1) * size + 1) for size in (BATCH, BATCH // 4))
    ended = {"status": Status.GRADED, "stage": Stage.GRADING} if number else {}
    tables = {
        patients: [{"id": n, "site_id": batch, "identifier": str(n)} for n in people],
        episodes: [
            {"id": n, "site_id": batch, "patient_id": n, "severity": chance.random()}
            | ({"tier": Tier.URGENT, "rank": 0} if number == 1 and n % 10 == 0 else {})
            for n in people
        ],
        jobs: [
            {"id": n, "batch_id": batch, "lane": batch, "episode_id": (n + 3) // 4, "result_id": n if number else None}
            | {"path": f"{n}.jpg", "sha256": f"{chance.getrandbits(256):064x}", "eye": list(Laterality)[n % 2], **ended}
            for n in ids
        ],
        results: [{"id": n, "job_id": n, "attempt": 1, **RESULT} for n in ids if number],
    }
    with backend.database.write(durable=False) as connection:
        for table, values in tables.items():
            if values:
                connection.execute(insert(table), values)


def calls(backend):
    write(backend, ensure_administrator, "token")
    client, admission = create_app(backend).test_client(), leases.Admission(LEASE)

    def get(path):
        assert client.get(f"/api/v1/{path}", headers={"Authorization": "Bearer token"}).status_code == 200

    def status():
        with backend.database.read() as connection:
            assert backlog(connection).queued == BATCH

    def admit():
        with backend.database.write(durable=False) as connection:
            assert admission.admit(connection, 1)
            leases.release_all(connection)

    paths = {"batch status": "batches/2", "job status": f"jobs/{BATCH + 1}", "worklist": "worklist"}
    return {name: partial(get, path) for name, path in paths.items()} | {"retinaq status": status, "admission": admit}


def main(most: int = 1_000_000, postgresql: bool = False):
    with empty_backend(postgresql) as backend:
        timed, chance = calls(backend), random.Random(0)
        print(f"{'ms at':>10}", *(f"{name:>15}" for name in timed))
        for number in range(most // BATCH):
            store_batch(backend, number, chance)
            if (stored := (number + 1) * BATCH) in (10_000, 100_000, most):
                if postgresql:  # as autovacuum would have
                    write(backend, lambda connection: connection.execute(text("ANALYZE")))
                medians = (statistics.median(timeit.repeat(call, number=1, repeat=21)) for call in timed.values())
                print(f"{stored:>10,}", *(f"{1000 * median:>15.1f}" for median in medians), flush=True)


if __name__ == "__main__":
    typer.run(main)
