import pytest

from retinaq.services.operations.backup import back_up, restore
from retinaq.services.operations.consistency import check
from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.schema import all_tables
from retinaq.shared.domain import Status
from retinaq.shared.errors import OperatorError, Outage
from tests.support.jobs import admit, job, new_batch, new_jobs, rows

pytestmark = pytest.mark.portable


def everything(backend):
    return {table.name: rows(backend, table) for table in all_tables().sorted_tables}


def test_every_row_and_object_comes_back_and_new_ids_follow_the_old(backend, new_backend, camp, tmp_path):
    assert back_up(backend, tmp_path).objects == 6
    with new_backend() as restored:
        assert restore(restored, tmp_path).faults == []
        assert everything(restored) == everything(backend)
        found = check(restored, deep=True)
        assert (found.objects, found.faults) == (6, [])
        assert new_jobs(restored, new_batch(restored), [b"a"]) == [camp[1].jobs[1] + 1]


def test_jobs_that_were_running_are_queued_again(backend, new_backend, camp, tmp_path):
    admit(backend)
    back_up(backend, tmp_path)
    with new_backend() as restored:
        restore(restored, tmp_path)
        assert [row.status for row in rows(restored, jobs)] == [Status.GRADED, Status.QUEUED] * 2


def test_an_update_copies_what_is_new_and_drops_what_was_erased(backend, camp, tmp_path):
    back_up(backend, tmp_path)
    erase_patient(backend, camp[0].id)
    new_jobs(backend, new_batch(backend), [b"new"])
    assert back_up(backend, tmp_path).objects == 1
    kept = b" ".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"008 L" in kept
    assert b"007 L" not in kept
    assert b"Asha Rao" not in kept


def test_an_update_that_is_cut_short_leaves_the_earlier_backup(backend, new_backend, camp, tmp_path, monkeypatch):
    def fail(key):
        raise Outage

    back_up(backend, tmp_path)
    before = everything(backend)
    new_jobs(backend, new_batch(backend), [b"new"])
    with monkeypatch.context() as patch, pytest.raises(Outage):
        patch.setattr(backend.store, "get", fail)
        back_up(backend, tmp_path)
    with new_backend() as restored:
        assert restore(restored, tmp_path).faults == []
        assert everything(restored) == before
    assert back_up(backend, tmp_path).jobs == 5


def test_nothing_is_overwritten(backend, new_backend, camp, tmp_path):
    back_up(backend, tmp_path / "backup")
    with pytest.raises(OperatorError, match="other files"):
        back_up(backend, tmp_path)
    with pytest.raises(OperatorError, match="not empty"):
        restore(backend, tmp_path / "backup")
    with new_backend() as other, pytest.raises(OperatorError, match="another database"):
        back_up(other, tmp_path / "backup")


def test_damage_is_named_and_the_rest_is_restored(backend, new_backend, camp, tmp_path):
    back_up(backend, tmp_path)
    changed, lost = (job(backend, job_id).original_key for job_id in camp[0].jobs)
    (tmp_path / "objects" / changed).write_bytes(b"rotten")
    (tmp_path / "objects" / lost).unlink()
    with new_backend() as restored:
        copied = restore(restored, tmp_path)
    assert sorted(copied.faults) == [f"job 1: {changed} is damaged", f"job 2: {lost} is missing"]
    assert (copied.jobs, copied.objects) == (4, 4)


def test_a_damaged_snapshot_restores_no_row(backend, new_backend, camp, tmp_path):
    back_up(backend, tmp_path)
    snapshot = tmp_path / "retinaq-backup.db"
    for damaged in (snapshot.read_bytes()[:20_000], b""):
        snapshot.write_bytes(damaged)
        with new_backend() as restored, pytest.raises(OperatorError, match="damaged"):
            restore(restored, tmp_path)
