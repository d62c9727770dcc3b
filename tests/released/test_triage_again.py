"""The upgrade brings back the alarms that version 0.1.0 lost. Its faults are replayed on the archive's database."""

import json
import sqlite3
from contextlib import closing

import pytest

from retinaq.services.stack.attach import open_backend
from retinaq.services.web.app import create_app
from tests.released.test_released_data import expected, released
from tests.support.camps import api_client

__all__ = ["expected", "released"]

CLEARED, MISSED_BY_MODEL, UNREACHABLE, OVERRULED, GLAUCOMA_AS_RECALL, FIRST_READ = 1, 6, 10, 11, 12, 21
AS_0_1_0_LEFT_IT = f"""
-- The photographs that a clinician read as PDR were moved to a patient who stayed cleared, and was given a slip.
UPDATE jobs SET episode_id = {CLEARED} WHERE episode_id = {MISSED_BY_MODEL};
INSERT INTO audit_log (at, action, episode_id, detail) VALUES ('2026-01-01 10:00:00', 'view-slip', {CLEARED}, '{{}}');
-- An unreachable patient was amended to recall.
CREATE TEMP TABLE amendment AS SELECT * FROM reviews WHERE episode_id = {UNREACHABLE};
UPDATE amendment SET id = 100, read_round = 2, reading = json_set(reading, '$.action', 'recall', '$.left.grade', 0);
INSERT INTO reviews SELECT * FROM amendment;
UPDATE episodes SET decision_id = 100, read_round = 3, tier = 'clear' WHERE id = {UNREACHABLE};
-- A picture that is no fundus had a case of its own.
CREATE TEMP TABLE phantom AS SELECT * FROM episodes WHERE id = 20;
UPDATE phantom SET id = 100;
INSERT INTO episodes SELECT * FROM phantom;
UPDATE jobs SET episode_id = 100 WHERE status = 'rejected';
"""


@pytest.fixture
def api(released, expected):
    with closing(sqlite3.connect(released / "data/retinaq.db")) as database:
        database.executescript(AS_0_1_0_LEFT_IT)
    with open_backend(released / "data") as backend:
        yield api_client(create_app(backend), expected["token"])


def test_the_upgrade_mends_what_was_lost_and_leaves_the_rest(api):
    def standing(case):
        found = api.get(f"/cases/{case}").json()
        return found["tier"], found["state"]

    def listed(show):
        return [entry["id"] for entry in api.get("/calls", params={"show": show}).json()["items"]]

    assert standing(CLEARED) == ("urgent", "unread")
    assert "Proliferative retinopathy" in json.dumps(api.get(f"/cases/{CLEARED}/letter").json())
    assert listed("changed") == [CLEARED]
    assert standing(GLAUCOMA_AS_RECALL) == ("refer", "unread")
    assert UNREACHABLE not in listed("lost")
    assert api.get("/cases/100").status_code == 404
    assert [standing(case) for case in (OVERRULED, FIRST_READ)] == [("clear", "reviewed"), ("urgent", "second_read")]

    moved = api.patch("/jobs/13", json={"patient": "someone else"}).json()
    assert moved["episode"] in listed("open")
