from datetime import timedelta

import pytest

from retinaq.services.operations import consistency
from retinaq.services.operations.consistency import check
from tests.support.jobs import job

pytestmark = pytest.mark.portable


def test_missing_and_damaged_objects_are_named(backend, camp):
    assert check(backend, deep=True).faults == []
    lost, cut, changed = (job(backend, job_id).original_key for job_id in (1, 2, 3))
    backend.store.delete(lost)
    backend.store.put(cut, b"007")
    backend.store.put(changed, b"008 X")
    seen_at_once = [f"job 1: {lost} is missing", f"job 2: {cut} is damaged"]
    assert sorted(check(backend).faults) == seen_at_once
    assert sorted(check(backend, deep=True).faults) == [*seen_at_once, f"job 3: {changed} is damaged"]


def test_an_object_without_a_row_is_an_orphan_once_its_upload_must_be_over(backend, camp, monkeypatch):
    key = backend.store.put_original(b"its row was never committed")
    assert check(backend).orphans == []
    monkeypatch.setattr(consistency, "_ORPHAN_AGE", timedelta(minutes=-1))
    assert check(backend).orphans == [key]
