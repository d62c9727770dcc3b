"""Batches and cases far larger than a camp's. The tests count work, and do not time it."""

import cProfile
import pstats

import pytest
from sqlalchemy import insert, select, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.results import results
from retinaq.shared.triage import retriage
from tests.support.clinics import review


def add_copies(backend, job_id, count):
    """More graded photographs in the job's episode."""
    with backend.database.write() as connection:
        job = connection.execute(select(jobs).where(jobs.c.id == job_id)).one()._asdict()
        result = connection.execute(select(results).where(results.c.id == job["result_id"])).one()._asdict()
        del job["id"], result["id"]
        for number in range(count):
            copy = job | {"path": f"{count}/{number}.jpg", "sha256": f"{count}-{number}"}
            new = connection.scalar(insert(jobs).values(copy).returning(jobs.c.id))
            graded = connection.scalar(insert(results).values(result | {"job_id": new}).returning(results.c.id))
            connection.execute(update(jobs).where(jobs.c.id == new).values(result_id=graded))
        retriage(connection, job["episode_id"])


def calls_made_by(work):
    with cProfile.Profile() as profile:
        work()
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize("read", [False, True])
def test_the_case_page_costs_no_more_for_each_photograph_when_there_are_many(clinic, backend, read):
    case, reader = clinic.screen("P1", left=3), clinic.user("asha")
    page, calls = f"http://localhost/cases/{case}", []
    for more in (0, 100, 300):
        add_copies(backend, 1, more)
        if read:
            review(reader, case, left=3, note="again").raise_for_status()
        reader.get(page).raise_for_status()  # to fill every cache
        calls.append(calls_made_by(lambda: reader.get(page)))
    assert (calls[2] - calls[1]) / 300 < 1.1 * (calls[1] - calls[0]) / 100
