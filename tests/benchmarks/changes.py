"""What a page of changes costs in a small and a large database: `python -m tests.benchmarks.changes`.

The cost is in thousands of steps of SQLite's virtual machine, which no other work on the machine alters.
"""

from collections import Counter

from sqlalchemy import event, update

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.web.app import create_app
from retinaq.shared.changes import has_unplaced, note_changes, place_changes
from retinaq.shared.database.register import episodes, patients
from tests.benchmarks.empty_backend import empty_backend
from tests.benchmarks.many_patients import store_programme
from tests.support.camps import api_client
from tests.support.jobs import write


def measure(backend, count):
    steps = Counter()
    write(backend, ensure_administrator, "token")
    store_programme(backend, count)
    write(backend, note_changes)
    api = api_client(create_app(backend), "token")

    @event.listens_for(backend.database.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.update(["hundreds"]), 100)

    def page(name, cursor):
        steps.clear()
        answer = api.get("/exports/changes", params={"cursor": cursor}).raise_for_status().json()
        print(f"{count:>8,} patients  {name:12} {len(answer['items']):>4} items {steps['hundreds'] / 10:>7.1f}")
        return answer["cursor"]

    key = page("first page", None).partition("-")[0]
    while write(backend, has_unplaced):
        place_changes(backend.database)
    cursor = page("last page", f"{key}-{count - 100}")
    cursor = page("nothing new", cursor)
    with backend.database.write() as connection:
        connection.execute(update(patients).where(patients.c.id == 1).values(name="Another"))
        connection.execute(update(episodes).where(episodes.c.id == 2).values(acuity_left=0.5))
    page("two changes", cursor)


if __name__ == "__main__":
    for patient_count in (2_000, 100_000):
        with empty_backend(False) as empty:
            measure(empty, patient_count)
