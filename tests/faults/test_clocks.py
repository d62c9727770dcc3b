"""What was done while the clock was a year ahead, once it is right again."""

import time
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest

from retinaq.services.access.credentials import identify, open_session
from retinaq.services.access.passwords import TRIES_BY_USERNAME, check_password
from retinaq.services.stack import tls
from retinaq.services.stack.data_dir import DataDir
from retinaq.shared.database import columns
from retinaq.shared.domain import Stage
from tests.support.clinics import PASSWORD
from tests.support.jobs import write

YEAR = timedelta(days=365)


class _Ahead(datetime):
    @classmethod
    def now(cls, zone=None):
        return datetime.now(zone) + YEAR


@contextmanager
def a_year_ahead():
    with pytest.MonkeyPatch.context() as patch:
        for module in (columns, tls):
            patch.setattr(module, "datetime", _Ahead)
        patch.setattr(time, "time", lambda right=time.time: right() + YEAR.total_seconds())
        yield


@pytest.mark.portable
def test_a_claim_lapses(clinic):
    case, asha, babu = clinic.screen("P1", left=4), clinic.user("asha"), clinic.user("babu")
    with a_year_ahead():
        asha.put(f"/cases/{case}/claim").raise_for_status()
        assert babu.post("/worklist/next").json()["id"] is None
    assert "Asha" not in babu.get("/worklist").text
    assert babu.post("/worklist/next").json()["id"] == case
    assert asha.put(f"/cases/{case}/claim").status_code == 409


def test_a_session_ends_and_a_lockout_lifts(clinic, backend):
    clinic.user("asha")
    with a_year_ahead():
        session = write(backend, open_session, 1)
        for _ in range(TRIES_BY_USERNAME):
            check_password(backend.database, "asha", "wrong", "here")
    assert identify(backend.database, session, is_session=True) is None
    assert check_password(backend.database, "asha", PASSWORD, "here")


def test_a_dead_worker_is_not_counted_as_alive(backend):
    with a_year_ahead():
        backend.broker.announce("worker", list(Stage))
    assert backend.broker.present() == []


def test_a_certificate_that_is_not_yet_valid_is_replaced(tmp_path):
    (folder := DataDir(tmp_path)).create()

    def certificate():
        return tls.CampNetwork("localhost", 0).files(folder)[0].read_bytes()

    with a_year_ahead():
        early = certificate()
    assert early != certificate() == certificate()
