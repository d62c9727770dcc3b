"""What a call costs the database, in counts that no other work on the machine alters."""

from contextlib import contextmanager

import pytest
from sqlalchemy import event

from tests.benchmarks.many_patients import store_programme
from tests.support.camps import api_client, read_csv

PATIENTS, CAMP = 1000, 100


@pytest.fixture
def api(app, admin_token):
    return api_client(app, admin_token)


@contextmanager
def statements(backend):
    sent = []

    def note(_connection, _cursor, statement, *_):
        sent.append(statement)

    event.listen(backend.database.engine, "before_cursor_execute", note)
    yield sent
    event.remove(backend.database.engine, "before_cursor_execute", note)


@pytest.mark.portable
def test_forty_slips_take_as_many_statements_as_two(backend, api):
    store_programme(backend, 40, 40)
    api.put("/wordings/hi", json={}).raise_for_status()
    costs = []
    for count in (2, 40):
        with statements(backend) as sent:
            assert len(api.get("/batches/1/slips", params={"limit": count}).json()["items"]) == count
        costs.append(len(sent))
    assert costs[0] == costs[1]


@pytest.mark.portable
def test_a_manifest_takes_a_few_statements_for_each_changed_row(backend, api):
    store_programme(backend, CAMP, CAMP)
    lines = (f"{job}.jpg,P{(job + 1) // 2},555 0100,yes,Melur" for job in range(1, 2 * CAMP + 1))
    manifest = "\n".join(["file,patient,phone,pregnant,village", *lines])
    with statements(backend) as sent:
        api.post("/batches/1/manifest", files={"manifest": ("m.csv", manifest)}).raise_for_status()
    rows = read_csv(api.get("/exports/screenings.csv").content.decode("utf-8-sig"))
    assert [(row["phone"], row["history"], row["village"]) for row in rows] == [
        ("555 0100", "pregnant", "Melur")
    ] * CAMP
    assert len(sent) < 5 * 2 * CAMP


def test_the_dashboard_and_the_changed_results_are_counted_from_indexes(backend, api):
    if not backend.database.is_sqlite:
        pytest.skip("it reads SQLite's plans")
    store_programme(backend, PATIENTS, CAMP)
    plans = []

    @event.listens_for(backend.database.engine, "before_cursor_execute")
    def explain(_connection, cursor, statement, parameters, _context, many):
        if not many:
            plans.extend(step for *_, step in cursor.execute(f"EXPLAIN QUERY PLAN {statement}", parameters).fetchall())

    middle = api.get(f"/cases/{PATIENTS // 2}/slip").json()["particulars"][1][1][:10]
    plans.clear()
    for path in ("/dashboard", f"/dashboard?since={middle}", f"/dashboard?until={middle}", "/calls?show=changed"):
        api.get(path).raise_for_status()
    assert [step for step in plans if step.startswith("SCAN jobs")] == []
    assert [step for step in plans if step.startswith(("SCAN episodes", "SEARCH papers")) and "COVER" not in step] == []
    assert any("ix_episodes_referred" in step for step in plans)
