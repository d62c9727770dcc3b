import pyrage
import pytest
from typer.testing import CliRunner

from retinaq.services.cli.main import app
from retinaq.services.operations.backup import back_up, restore
from retinaq.services.operations.consistency import check
from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.access import audit_log
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.schema import all_tables
from retinaq.shared.domain import Status
from retinaq.shared.errors import OperatorError, Outage
from tests.support.jobs import add_row, admit, finish_job, job, new_batch, new_jobs, rows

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


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


PASSPHRASE = "a caf\u00e9 in Madurai"
LATER_WORK = {
    "files": lambda backend, camp: new_jobs(backend, job(backend, 1).batch_id, [b"tuesday"]),
    "results": lambda backend, camp: finish_job(backend, camp[0].jobs[1]),
    "readings": lambda backend, camp: add_row(backend, audit_log, action="review"),
}


@pytest.mark.parametrize("work", LATER_WORK)
def test_mondays_restored_state_cannot_overwrite_tuesdays_backup(backend, new_backend, camp, tmp_path, work):
    back_up(backend, tmp_path / "monday")
    LATER_WORK[work](backend, camp)
    back_up(backend, tmp_path / "tuesday")
    before = files_in(tmp_path / "tuesday")
    with new_backend() as restored:
        restore(restored, tmp_path / "monday")
        for _ in range(2):  # the second time, other work has taken the same ids
            with pytest.raises(OperatorError, match=f"lacks 1 of its {work}"):
                back_up(restored, tmp_path / "tuesday")
            LATER_WORK[work](restored, camp)
        assert files_in(tmp_path / "tuesday") == before
        assert back_up(restored, tmp_path / "monday").faults == []


def test_a_photograph_that_was_moved_and_then_erased_leaves_the_backup(backend, camp, tmp_path):
    back_up(backend, tmp_path)
    with backend.database.write() as connection:
        connection.execute(jobs.update().where(jobs.c.id == camp[0].jobs[0]).values(episode_id=camp[1].episode))
    erase_patient(backend, camp[1].id)
    assert back_up(backend, tmp_path).jobs == 1
    assert list(files_in(tmp_path / "objects").values()) == [b"007 R"]


@pytest.mark.parametrize("passphrase", [None, PASSPHRASE])
def test_what_was_damaged_in_a_backup_is_mended(backend, new_backend, camp, tmp_path, passphrase):
    back_up(backend, tmp_path, passphrase)
    cut, rotten, *_ = (tmp_path / "objects" / "originals").glob("*/*")
    picture = next((tmp_path / "objects" / "pictures").glob("*/*"))
    for path in (cut, picture):
        path.write_bytes(path.read_bytes()[:-2])
    rotten.write_bytes(rotten.read_bytes()[::-1])
    copied = back_up(backend, tmp_path, passphrase)
    assert (copied.mended, copied.faults) == (3, [])
    with new_backend() as restored:
        assert restore(restored, tmp_path, passphrase).faults == []
        assert check(restored, deep=True).objects == 6


def test_a_backup_keeps_an_original_that_the_store_has_since_lost(backend, camp, tmp_path):
    back_up(backend, tmp_path)
    backend.store.delete(key := job(backend, 1).original_key)
    assert back_up(backend, tmp_path).faults == []
    assert (tmp_path / "objects" / key).read_bytes() == b"007 L"


def test_a_damaged_snapshot_is_not_updated(backend, camp, tmp_path):
    back_up(backend, tmp_path)
    (tmp_path / "retinaq-backup.db").write_bytes(b"")
    with pytest.raises(OperatorError, match="damaged snapshot"):
        back_up(backend, tmp_path)


def run(backend, *arguments, typed=None, **variables):
    environment = backend.settings.environment() | variables
    return CliRunner().invoke(app, list(map(str, arguments)), input=typed, env=environment)


def test_a_new_backup_says_so_and_names_its_disk(backend, camp, tmp_path):
    first, second = (run(backend, "backup", tmp_path / "usb" / "camp").output for _ in range(2))
    assert f"Starting a new backup in {tmp_path / 'usb' / 'camp'}, on the disk " in first
    assert ("holds the data directory too" in first) == bool(backend.settings.s3_local_dir)
    assert "Starting" not in second


def test_an_encrypted_backup_shows_nothing_and_opens_with_its_passphrase_alone(backend, new_backend, camp, tmp_path):
    assert run(backend, "backup", tmp_path, "--encrypt", typed=f"{PASSPHRASE}\n" * 2).exit_code == 0
    erase_patient(backend, camp[0].id)
    assert run(backend, "backup", tmp_path, typed="a cafe\u0301 in Madurai\n").exit_code == 0
    files = files_in(tmp_path)
    assert len(files) == 5
    assert all(data.startswith(b"age-encryption.org/v1") and b"Babu" not in data for data in files.values())
    secret = pyrage.passphrase.decrypt(files[tmp_path / "retinaq-backup.key.age"], PASSPHRASE).decode().strip()
    plain = pyrage.decrypt(files[tmp_path / "retinaq-backup.db.age"], [pyrage.x25519.Identity.from_str(secret)])
    assert (b"Babu Nair" in plain, b"Asha Rao" in plain) == (True, False)
    with new_backend() as restored:
        assert "does not open" in str(run(restored, "restore", tmp_path, typed="a wrong passphrase\n").exception)
        assert run(restored, "restore", tmp_path, RETINAQ_BACKUP_PASSPHRASE=PASSPHRASE).exit_code == 0
        assert everything(restored) == everything(backend)


def test_encryption_is_refused_where_it_would_hide_nothing(backend, camp, tmp_path):
    with pytest.raises(OperatorError, match="12 characters"):
        back_up(backend, tmp_path, "short")
    back_up(backend, tmp_path)
    with pytest.raises(OperatorError, match="not encrypted"):
        back_up(backend, tmp_path, PASSPHRASE)
