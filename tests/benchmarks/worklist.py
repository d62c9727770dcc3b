"""Answer times of the worklist and a case: `python -m tests.benchmarks.worklist [--patients N] [--postgresql]`.

Rows are written straight into the tables: ten sites, two graded photographs a patient, and nobody reviewed, which is
the longest worklist. Calls go through the Flask application, with its login and audit log but without a socket.
"""

import random
import statistics
import timeit
from datetime import timedelta
from functools import partial
from typing import Annotated

import typer
from sqlalchemy import insert, text

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.database.results import SUMMARY_FIELDS, results
from retinaq.shared.domain import Laterality, Stage, Status, Tier
from retinaq.shared.triage.decision import decide
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.tiers import RANKS
from tests.benchmarks.empty_backend import empty_backend
from tests.support.clinics import graded
from tests.support.jobs import add_row, new_batch, write

CAMP = 500
SHARES = {Tier.URGENT: 3, Tier.REFER: 10, Tier.UNGRADABLE: 7, Tier.AUDIT: 8, Tier.CLEAR: 72}
FINDING = graded(3, dme=2)
RESULT = {name: getattr(FINDING, name) for name in SUMMARY_FIELDS} | {"assessment": FINDING.model_dump_json()}
DECISION = decide(Facts([], now().date(), now().date())).model_dump_json(exclude_defaults=True)


def store_camp(backend, number, site, chance):
    batch, day = new_batch(backend, site), now() - timedelta(days=number)
    people = range(number * CAMP + 1, (number + 1) * CAMP + 1)
    tiers = chance.choices(list(SHARES), SHARES.values(), k=CAMP)
    files = [(2 * n + offset, n, eye) for n in people for offset, eye in enumerate(Laterality)]
    tables = {
        patients: [
            {"id": n, "site_id": site, "identifier": f"P{n}", "name": f"Name {n}", "phone": str(n)} for n in people
        ],
        episodes: [
            {"id": n, "site_id": site, "patient_id": n, "started_on": day.date(), "waiting_since": day}
            | {"tier": tier, "rank": RANKS[tier][-1], "severity": chance.random(), "reason": "stored"}
            | {"decision": DECISION, "advice": "incomplete"}
            for n, tier in zip(people, tiers, strict=True)
        ],
        jobs: [
            {"id": job, "batch_id": batch, "episode_id": n, "result_id": job, "eye": eye, "path": f"{job}.jpg"}
            | {"sha256": f"{job:064x}", "status": Status.GRADED, "stage": Stage.GRADING}
            for job, n, eye in files
        ],
        results: [{"id": job, "job_id": job, "attempt": 1, **RESULT} for job, _, _ in files],
    }
    with backend.database.write(durable=False) as connection:
        for table, values in tables.items():
            connection.execute(insert(table), values)


def measure(backend, count):
    write(backend, ensure_administrator, "token")
    client = create_app(backend).test_client()

    def get(path):
        answer = client.get(path, headers={"Authorization": "Bearer token"}, buffered=True)
        assert answer.status_code == 200, path
        return answer

    cursor = get("/api/v1/worklist?tier=clear&limit=100").json["next"]
    filters = ["tier=clear", "site=3", "site=99", "batch=2", "state=overdue", "state=arbitration", "state=reviewed"]
    filters += [f"since={now().date()}", f"search=P{count // 2}", "search=name", f"cursor={cursor}"]
    often = ["/api/v1/worklist", "/worklist", *(f"/worklist?{query}" for query in filters)]
    often += [f"/api/v1/cases/{count // 2}", f"/cases/{count // 2}", "/api/v1/worklist/next", "/api/v1/worklist/urgent"]
    seldom = [
        "/calls?show=recall",
        "/dashboard",
        "/api/v1/exports/screenings.csv?batch=2",
        "/api/v1/exports/fhir.json?batch=2",
    ]
    print(f"{count:,} patients\n{'median ms':>10} {'slowest':>8}")
    for path in often + seldom:
        get(path)
        times = timeit.repeat(partial(get, path), number=1, repeat=11 if path in often else 3)
        print(f"{1000 * statistics.median(times):>10.1f} {1000 * max(times):>8.1f}  {path[:50]}", flush=True)


def main(count: Annotated[int, typer.Option("--patients", min=2 * CAMP)] = 100_000, postgresql: bool = False):
    with empty_backend(postgresql) as backend:
        places, chance = [add_row(backend, sites, name=f"Site {number}") for number in range(10)], random.Random(0)
        for number in range(count // CAMP):
            store_camp(backend, number, places[number % len(places)], chance)
        if postgresql:  # as autovacuum would have
            write(backend, lambda connection: connection.execute(text("ANALYZE")))
        measure(backend, count)


if __name__ == "__main__":
    typer.run(main)
