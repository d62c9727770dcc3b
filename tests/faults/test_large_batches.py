"""Batches and cases far larger than a camp's. The tests count work, and do not time it."""

import cProfile
import itertools
import pstats
from types import SimpleNamespace

import pytest
from sqlalchemy import event, insert, select, update

from retinaq.services.intake import batch_updates
from retinaq.shared.database import engine
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.database.results import results
from retinaq.shared.errors import Outage
from retinaq.shared.triage import retriage
from tests.support.camps import SEVERE, Camp
from tests.support.clinics import review
from tests.support.jobs import finish_job, rows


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


KEY = "k" * 16


def statements_a_transaction(backend, work):
    counts = [0]

    def count(*_):
        counts[-1] += 1

    listeners = {"before_cursor_execute": count, "commit": lambda _: counts.append(0)}
    for name, listener in listeners.items():
        event.listen(backend.database.engine, name, listener)
    work()
    for name, listener in listeners.items():
        event.remove(backend.database.engine, name, listener)
    return counts


@pytest.fixture
def nameless(api, monkeypatch):
    """Forty patients' photographs, under names that the default pattern cannot read."""
    monkeypatch.setattr(engine, "_LARGEST_STEP", 8)
    camp = Camp(api, key=KEY)
    camp.send(*(f"{100 + patient}/{eye}.jpg" for patient in range(40) for eye in ("left", "right")))
    return camp


def resume(api, pattern):
    return api.post("/batches", json={"name": "camp", "key": KEY, "pattern": pattern})


@pytest.mark.portable
def test_no_transaction_changes_a_whole_batch(api, backend, nameless):
    def change(call):
        return lambda: api.post(f"/batches/{nameless.id}/{call}").json()["jobs"] == 80 or pytest.fail(call)

    for work in (lambda: resume(api, "{patient}/{eye}").raise_for_status(), change("cancel"), change("retry")):
        counts = statements_a_transaction(backend, work)
        assert max(counts) < sum(counts) / 4
    assert nameless.who()["139/left.jpg"] == ("139", "left")
    assert len(rows(backend, episodes)) == 40


@pytest.mark.portable
@pytest.mark.parametrize("then", [None, "{patient}/{eye}", "{patient}/*"])
def test_a_change_of_pattern_that_was_cut_short_is_finished_at_the_next_resume(api, backend, nameless, then):
    steps, read_names_again = itertools.count(), batch_updates.read_names_again

    def until_the_cut(*arguments):
        if next(steps) == 2:
            raise Outage
        read_names_again(*arguments)

    finish_job(backend, 1, SEVERE)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch_updates, "read_names_again", until_the_cut)
        assert resume(api, "{patient}/{eye}").status_code == 503
    assert 0 < len(rows(backend, patients)) < 40
    resume(api, then).raise_for_status()
    assert all(patient == file[:3] for file, (patient, _) in nameless.who().items())
    assert (len(rows(backend, episodes)), nameless.visits()["100"]["tier"]) == (40, "urgent")


def test_patients_who_exchange_photographs_keep_their_episodes(api, backend, monkeypatch):
    monkeypatch.setattr(engine, "_FIRST_STEP", 1)
    camp = Camp(api, key=KEY, pattern="{patient}/*")
    camp.send("1/2.jpg", "5/6.jpg", "7/8.jpg", "2/1.jpg")
    before = {patient: visit["episode"] for patient, visit in camp.visits().items()}
    resume(api, "*/{patient}").raise_for_status()
    assert [camp.visits()[patient]["episode"] for patient in "12"] == [before["1"], before["2"]]
    assert camp.who()["1/2.jpg"][0] == "2"


def test_a_thread_that_writes_in_a_loop_leaves_gaps_for_the_others(backend, monkeypatch):
    if not backend.database.is_sqlite:
        pytest.skip("PostgreSQL locks rows, and queues those who wait")
    clock, gaps = [1000.0], []
    monkeypatch.setattr(engine, "time", SimpleNamespace(monotonic=lambda: clock[0], sleep=gaps.append))
    for idle in (0, 0, 0, 1, 1):
        clock[0] += idle
        with backend.database.write():
            clock[0] += 0.04
    assert gaps == [0.03, 0.03]
