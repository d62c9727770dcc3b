"""What version 0.1.0 stored still opens, whole. Every migration must pass this, and the archive never changes.

The archive was written by that version's own code, and all of it is synthetic:

    data/           a data directory without its secrets: 23 cases in every state of reading, referral and outcome
    backup/         its backup
    model/          a model folder of format 1. The head and the calibration are the released ones. To stay small, each
                    network is a constant: what the released network made of the demo's synthetic-4_left.jpg, rounded.
    expected.json   what that version answered about them, and the administrator's token and the users' password
"""

import json
import tarfile
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from alembic import command
from sqlalchemy import MetaData, func, insert, select

from retinaq.services.access.passwords import check_password
from retinaq.services.client.demo import write_demo
from retinaq.services.operations import backup, consistency
from retinaq.services.stack.attach import open_backend
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.engine import Database
from retinaq.shared.database.schema import alembic_config
from retinaq.shared.domain import Tier
from retinaq.workers.pipeline import Pipeline
from tests.support.camps import api_client, photograph
from tests.support.clinics import review
from tests.support.jobs import rows

REVISION = "a7a634786d09"


@pytest.fixture
def released(tmp_path):
    with tarfile.open(Path(__file__).with_name("0.1.0.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.fixture
def expected(released):
    return json.loads((released / "expected.json").read_text())


def assert_holds(now, then, where):
    """An answer may have gained fields, but has lost and changed none."""
    if isinstance(then, dict):
        for name, value in then.items():
            assert name in now, f"{where}: {name} is gone"
            assert_holds(now[name], value, f"{where}.{name}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for place, pair in enumerate(zip(now, then, strict=True)):
            assert_holds(*pair, f"{where}[{place}]")
    else:
        assert now == then, where


def assert_whole(backend, expected):
    found = consistency.check(backend, deep=True)
    assert (found.objects, found.faults, found.orphans) == (90, [], [])
    api = api_client(create_app(backend), expected["token"])

    def get(path):
        return api.get(path).raise_for_status()

    assert_holds(get("/audit?limit=1000").json()["items"][-len(expected["audit"]) :], expected["audit"], "audit")
    for path, then in expected["answers"].items():
        assert_holds(get(path).json(), then, path)
    for case, tier in expected["tiers"].items():
        now = get(f"/cases/{case}").json()
        assert list(Tier).index(now["tier"]) <= list(Tier).index(tier), f"the alarm of case {case} fell"
        for shown in (p for p in now["photographs"] if p["status"] != "rejected"):
            assert get(f"/photographs/{shown['id']}/original").content == photograph(shown["file"])
        assert get(f"/cases/{case}/letter?language=fr").json()["caveat"].startswith("Les autres")
    assert check_password(backend.database, "ana", expected["password"], "")
    assert not check_password(backend.database, "gone", expected["password"], "")

    cameras = get("/cameras").json()["items"]
    framed = [job for job in rows(backend, jobs) if job.status in ("graded", "ungradable")]
    assert framed and Counter(job.camera_id for job in framed) == {one["id"]: one["photographs"] for one in cameras}

    [unread] = get("/worklist?search=unread-severe").json()["items"]
    assert review(api, unread["id"], left=4).status_code == 201


def test_a_data_directory_opens(released, expected):
    with open_backend(released / "data") as backend:
        assert_whole(backend, expected)


@pytest.mark.portable
def test_a_backup_restores(released, expected, backend):
    copied = backup.restore(backend, released / "backup")
    assert (copied.jobs, copied.faults) == (46, [])
    assert_whole(backend, expected)


@contextmanager
def tables_of(url, revision=None):
    with closing(Database(url)) as database, database.write() as connection:
        if revision:
            command.upgrade(alembic_config(connection), revision)
        found = MetaData()
        found.reflect(connection, only=lambda name, _: name != "alembic_version")
        yield connection, found


@pytest.mark.portable
@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_a_postgresql_database_is_migrated_in_place(released, expected, postgresql, monkeypatch):
    if not postgresql:
        pytest.skip("needs --database postgresql")
    url = postgresql.new_database()
    with tables_of(f"sqlite:///{released}/data/retinaq.db") as (source, old), tables_of(url, REVISION) as (target, new):
        for table in new.sorted_tables:
            for row in source.execute(select(old.tables[table.name])):
                target.execute(insert(table), row._asdict())
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), func.max(table.c.id))))
    monkeypatch.setenv("RETINAQ_DATABASE_URL", url)
    with open_backend(released / "data") as backend:
        assert_whole(backend, expected)


def test_a_model_folder_of_format_1_grades_as_it_did(released, expected, tmp_path):
    write_demo(tmp_path)
    now = Pipeline(released / "model").assess((tmp_path / "synthetic-4_left.jpg").read_bytes()).assessment
    for name in ("status", "grade", "dme", "flagged", "referable", "eye"):
        assert getattr(now, name) == expected["assessment"][name], name
    assert now.probabilities == pytest.approx(expected["assessment"]["probabilities"], abs=0.02)
