from datetime import timedelta

import pytest
from sqlalchemy import exc, update

from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes, sites
from retinaq.shared.database.results import results
from retinaq.shared.domain import Stage, Status, Tier
from retinaq.shared.jobs import backlog, leases
from tests.support.jobs import HEALTHY, LEASE, add_row, admit, finish_job, job, new_batch, new_jobs, rows, write

pytestmark = pytest.mark.portable
LONG_AGO = now() - timedelta(days=1)


def held_job(backend, **columns):
    new_jobs(backend, new_batch(backend), [b"a"], **columns)
    (ticket,) = admit(backend)
    assert write(backend, leases.claim, ticket, LEASE)
    return ticket


def expire(backend, *, watched_since=LONG_AGO, served=tuple(Stage), by=timedelta(seconds=-1)):
    write(backend, lambda connection: connection.execute(update(jobs).values(lease_until=now() + by)))
    return write(backend, leases.recover, LEASE, 3, watched_since, served)


def test_sites_take_turns_and_so_do_the_batches_of_a_site(backend):
    site = add_row(backend, sites)
    large, small = (new_jobs(backend, new_batch(backend, site), [b"a"] * n) for n in (4, 1))
    other = new_jobs(backend, new_batch(backend), [b"a"] * 3)
    order = [ticket.job_id for ticket in admit(backend)]
    assert order == [large[0], other[0], small[0], other[1], large[1], other[2], large[2], large[3]]


def test_a_single_photograph_goes_first_and_the_window_is_kept(backend):
    batch = new_batch(backend)
    bulk = new_jobs(backend, batch, [b"a"] * 5)
    single = new_jobs(backend, batch, [b"a"], alone=True)
    assert [ticket.job_id for ticket in admit(backend, window=3)] == single + bulk[:2]
    assert admit(backend, window=3) == []


def test_a_bulk_upload_sent_file_by_file_does_not_keep_the_express_lane(backend, monkeypatch):
    monkeypatch.setattr(backlog, "now", lambda: LONG_AGO)
    batch = new_batch(backend)
    for _ in range(7):
        new_jobs(backend, batch, [b"a"], alone=True)
    assert [row.lane == backlog.EXPRESS_LANE for row in rows(backend, jobs)] == [True] * 4 + [False] * 3


def test_a_file_sent_again_keeps_its_job(backend):
    batch = new_batch(backend)
    file, changed = (backlog.NewJob("a.jpg", digit * 64, 1, "key") for digit in "01")
    (first,) = write(backend, backlog.add_jobs, batch, [file])
    again = write(backend, backlog.add_jobs, batch, [changed, file, file])
    assert [row.id == first.id for row in again] == [False, True, True]
    assert len(rows(backend, jobs)) == 2


def test_a_ticket_is_claimed_once(backend):
    assert write(backend, leases.claim, held_job(backend), LEASE) is None


def test_a_late_worker_changes_nothing(backend):
    late = held_job(backend)
    expire(backend)
    (fresh,) = admit(backend)
    write(backend, leases.claim, fresh, LEASE)
    before = job(backend, late.job_id)
    assert not write(backend, leases.advance, late, Stage.SEGMENTATION, LEASE, keep=True)
    assert not write(backend, leases.finish, late, HEALTHY, None)
    write(backend, leases.fault, late, "late", 1)
    assert job(backend, late.job_id) == before
    assert rows(backend, results) == []


def test_finishing_twice_stores_one_result_that_cannot_be_changed(backend):
    ticket = held_job(backend)
    assert write(backend, leases.finish, ticket, HEALTHY, None)
    assert write(backend, leases.finish, ticket, HEALTHY, None)
    (result,) = rows(backend, results)
    assert job(backend, ticket.job_id).result_id == result.id
    with pytest.raises(exc.IntegrityError, match="append-only"), backend.database.write() as connection:
        connection.execute(update(results).values(grade=4))


def test_a_lost_message_is_sent_again_at_no_cost_once_its_stage_has_a_worker(backend):
    new_jobs(backend, new_batch(backend), [b"a"])
    (ticket,) = admit(backend)
    assert expire(backend, served=()) == []
    assert expire(backend) == [ticket]
    assert job(backend, ticket.job_id).faults == 0


def test_a_live_lease_is_left_alone_but_not_one_from_a_clock_that_was_set_back(backend):
    ticket = held_job(backend)
    expire(backend, by=LEASE)
    assert job(backend, ticket.job_id).status is Status.RUNNING
    expire(backend, by=timedelta(days=365))
    assert (job(backend, ticket.job_id).status, job(backend, ticket.job_id).faults) == (Status.QUEUED, 0)


def test_a_lease_lost_in_an_outage_uses_no_attempt(backend):
    ticket = held_job(backend)
    expire(backend, watched_since=now())
    assert (job(backend, ticket.job_id).status, job(backend, ticket.job_id).faults) == (Status.QUEUED, 0)


def test_a_job_that_keeps_losing_its_worker_fails_and_its_patient_is_shown(backend):
    episode = add_row(backend, episodes, site_id=add_row(backend, sites))
    ticket = held_job(backend, episode_id=episode)
    for _ in range(2):
        expire(backend)
        write(backend, leases.claim, admit(backend)[0], LEASE)
    expire(backend)
    failed, (shown,) = job(backend, ticket.job_id), rows(backend, episodes)
    assert (failed.status, failed.reason) == (Status.FAILED, leases.KEPT_STOPPING)
    assert shown.tier is Tier.UNGRADABLE
    assert "failed" in shown.reason


def test_a_cancelled_job_refuses_its_result_and_can_be_retried(backend):
    ticket = held_job(backend)
    batch = job(backend, ticket.job_id).batch_id
    assert backlog.cancel_batch(backend.database, batch) == 1
    assert not write(backend, leases.finish, ticket, HEALTHY, None)
    assert backlog.retry_failed(backend.database, batch) == 1
    assert [again.job_id for again in admit(backend)] == [ticket.job_id]


def test_regrading_keeps_the_old_result_until_the_new_one_is_in(backend):
    batch = new_batch(backend)
    (job_id,) = new_jobs(backend, batch, [b"a"])
    write(backend, backlog.add_jobs, batch, [backlog.NewJob("empty", "0" * 64, 0, rejection="empty")])
    finish_job(backend, job_id)
    assert backlog.regrade_batch(backend.database, batch) == 1
    assert job(backend, job_id).result_id == rows(backend, results)[0].id
    finish_job(backend, job_id)
    assert job(backend, job_id).result_id == rows(backend, results)[1].id
