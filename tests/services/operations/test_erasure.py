from pathlib import Path

import pytest
from typer.testing import CliRunner

from retinaq.services.cli.main import app
from retinaq.services.operations.consistency import check
from retinaq.services.operations.erasure import erase_patient
from retinaq.shared.database.access import audit_log
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import calls
from retinaq.shared.database.register import episodes, patients, sites
from retinaq.shared.database.results import results
from tests.support.jobs import add_row, finish_job, rows

pytestmark = pytest.mark.portable


def test_all_of_one_patient_goes_and_nothing_of_another(backend, camp):
    erased, other = camp
    finish_job(backend, erased.jobs[0], pictures={"thumbnail.jpg": b"Asha's eye" * 200_000})
    assert erase_patient(backend, erased.id) == 2
    assert [row.id for row in rows(backend, patients)] == [other.id]
    assert [row.id for row in rows(backend, episodes)] == [row.episode_id for row in rows(backend, calls)]
    assert [row.id for row in rows(backend, jobs)] == other.jobs
    assert [row.job_id for row in rows(backend, results)] == other.jobs[:1]
    assert check(backend).objects == len(list(backend.store.list(""))) == 3
    assert rows(backend, audit_log)[-1].detail == {"patient_id": erased.id, "jobs": erased.jobs}
    if objects := backend.settings.s3_local_dir:
        assert not [path for path in objects.rglob("part.*") if b"Asha's eye" in path.read_bytes()]
    if backend.database.is_sqlite:
        file = Path(backend.database.engine.url.database)
        on_disk = b"".join(part.read_bytes() for part in file.parent.glob(f"{file.name}*"))
        assert b"Babu Nair" in on_disk
        assert b"Asha Rao" not in on_disk


def test_the_command_erases_only_one_named_patient_and_asks_first(backend, camp):
    def erase(*arguments, answer="y"):
        return CliRunner().invoke(app, ["erase", *arguments], input=answer, env=backend.settings.environment())

    add_row(backend, patients, site_id=add_row(backend, sites, name="Salem"), identifier="007")
    assert "Several patients" in str(erase("007").exception)
    assert "No patient" in str(erase("7").exception)
    assert erase("007", "--site", "Madurai", answer="n").exit_code == 1
    assert len(rows(backend, patients)) == 3
    assert erase("007", "--site", "Madurai").exit_code == 0
    assert [row.name for row in rows(backend, patients)] == ["Babu Nair", None]
