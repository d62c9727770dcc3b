"""Answer times of pages and calls: `python -m tests.benchmarks.worklist`, with `--help` for its options.

Every GET route is asked, and every change whose cost could grow with the number of patients. Calls go through the Flask
application, with its login and audit log but without a socket. The processor time leaves out PostgreSQL's own.
"""

import io
import re
import shutil
import statistics
import time
from contextlib import contextmanager
from datetime import timedelta
from itertools import count
from pathlib import Path
from typing import Annotated, get_args

import typer
from sqlalchemy import event, text

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.follow_up.call_lists import CallQuery
from retinaq.services.web.app import create_app
from retinaq.shared.database.batches import batches
from retinaq.shared.database.columns import now
from tests.benchmarks.empty_backend import empty_backend
from tests.benchmarks.many_patients import CAMP, store_programme
from tests.support.camps import photograph
from tests.support.jobs import rows, write

TARGET_MS, REPEATS = 100, 5
NOT_ASKED = r"/static/.*|/(healthz|readyz)|.*/pieces/.*"  # they read no patient's row
BULK = r".*/(exports/.*|results\.csv|slips|manifest)(\?.*)?"  # these grow with their batch, and have no target


class Stopwatch:
    def __init__(self, backend, only):
        self.client, self.only, self.queries, self.slow = create_app(backend).test_client(), only, 0, []
        event.listen(backend.database.engine, "before_cursor_execute", self._count)

    def _count(self, *_):
        self.queries += 1

    def call(self, method, path, **body):
        return self.client.open(path, method=method, headers={"Authorization": "Bearer token"}, buffered=True, **body)

    def time(self, method, path, body=dict):
        """`path` and `body` may be functions, which are called before each try. The first try is not counted."""
        tries = []
        for _ in range(1 + REPEATS):
            address = path() if callable(path) else path
            if not re.search(self.only, address):
                return
            given = body()
            self.queries, began, used = 0, time.perf_counter(), time.process_time()
            answer = self.call(method, address, **given)
            tries.append((1000 * (time.perf_counter() - began), 1000 * (time.process_time() - used), self.queries))
            assert answer.status_code < 500, address
        wall, processor, queries = map(statistics.median, zip(*tries[1:], strict=True))
        refused = f"  (answered {answer.status_code}, so this says little)" if answer.status_code >= 400 else ""
        print(f"{wall:>9.1f} {processor:>9.1f} {queries:>8.0f}  {method} {address[:60]}{refused}", flush=True)
        if wall > TARGET_MS and not re.fullmatch(BULK, address):
            self.slow.append(f"{method} {address}")


def reading_paths(watch, size):
    """Row 2 of each kind is of the second camp, which no change below touches, or is a case in the middle."""
    for rule in sorted(watch.client.application.url_map.iter_rules(), key=str):
        if "GET" in rule.methods and not re.fullmatch(NOT_ASKED, rule.rule):
            path = re.sub(r"<int:\w+>", "2", rule.rule.replace("<int:episode_id>", str(size // 2)))
            path = re.sub("<.*>", "original", path.replace("<language>", "en"))
            yield f"{path}?batch=2" if "/exports/" in path else path
    cursor = watch.call("GET", "/api/v1/worklist?tier=clear&limit=100").json["next"]
    filters = ["tier=clear", "site=3", "site=99", "batch=2", "state=overdue", "state=arbitration", "state=reviewed"]
    filters += [f"since={now().date()}", f"search=P{size // 2}", "search=name", f"cursor={cursor}"]
    yield from (f"/worklist?{query}" for query in filters)
    yield from (f"/calls?show={show}" for show in get_args(CallQuery.model_fields["show"].annotation))
    yield from ("/calls?show=recall&site=3", "/dashboard?site=3", "/dashboard?batch=2")
    yield from (f"/dashboard?since={now().date() - timedelta(days=days)}" for days in (30, 365))


def time_changes(watch, batch_key, camp):
    numbers, sent = count(1), {}

    def each_case(tail):
        def path():
            sent["case"] = next(numbers)
            return f"/api/v1/cases/{sent['case']}{tail}"

        return path

    def reading():
        version, eye = watch.call("GET", f"/api/v1/cases/{sent['case']}").json["version"], {"grade": 3, "dme": 2}
        return {"json": {"version": version, "left": eye, "right": eye}}

    def json(**fields):
        return lambda: {"json": {name: value() if callable(value) else value for name, value in fields.items()}}

    def new_id():
        return f"N{next(numbers)}"

    def upload():
        return {"data": {"file": (io.BytesIO(photograph(name := f"{new_id()}_left.jpg")), name)}}

    def manifest():
        """For the third camp, with a new telephone number and a note for everyone."""
        turn, files = next(numbers), range(4 * camp + 1, 6 * camp + 1)
        lines = (f"{job}.jpg,P{(job + 1) // 2},555 {turn},no,Village {turn}" for job in files)
        return {
            "data": {
                "manifest": (io.BytesIO("\n".join(["file,patient,phone,pregnant,village", *lines]).encode()), "m.csv")
            }
        }

    def open_referral():
        return f"/api/v1/referrals/{watch.call('GET', '/api/v1/calls?limit=1').json['items'][0]['referral_id']}"

    def asked():
        whose = {"batch": batch_key, "known": {"patient": "P1"}, "created_at": now().isoformat(), "files": []}
        return {"json": {"cases": [whose]}}

    for method, path, body in [
        ("POST", "/api/v1/worklist/next", dict),
        ("POST", each_case("/reviews"), reading),
        ("PUT", each_case("/claim"), dict),
        ("PUT", each_case("/absent"), json(left=True, right=False)),
        ("POST", each_case("/calls"), json(note="No answer")),
        ("POST", each_case("/told"), json(advice="recall")),
        ("POST", each_case("/consent"), json(given=False)),
        ("PUT", each_case("/programme-id"), json(programme_id=new_id)),
        ("PUT", each_case("/status"), json(status="dead")),
        ("PUT", each_case("/recall"), json(months=3)),
        ("PATCH", open_referral, json(treatment="laser")),
        ("PATCH", lambda: f"/api/v1/jobs/{next(numbers)}", json(patient=new_id)),
        ("DELETE", lambda: f"/api/v1/jobs/{next(numbers)}/patient", dict),
        ("PATCH", lambda: f"/api/v1/episodes/{next(numbers)}/patient", json(patient=new_id)),
        ("POST", "/api/v1/batches", json(name="New", site="Site 1")),
        ("POST", "/api/v1/batches/lookups", json(resume=[{"file": "1.jpg", "sha256": f"{1:064x}"}])),
        ("POST", "/api/v1/batches/1/images", upload),
        ("POST", "/api/v1/batches/1/rows", json(rows=lambda: [{"details": {"patient": new_id()}}])),
        ("POST", "/api/v1/batches/3/manifest", manifest),
        ("POST", "/api/v1/batches/3/retry", dict),
        ("PATCH", "/api/v1/batches/3", json(name=new_id)),
        ("PATCH", "/api/v1/programme", json(recall_months=12)),
        ("POST", "/api/v1/sync/erased", asked),
    ]:
        watch.time(method, path, body)


def measure(backend, size, only="", camp=CAMP):
    watch = Stopwatch(backend, only)
    print(f"{size:,} patients; medians\n{'ms':>9} {'processor':>9} {'queries':>8}")
    for path in reading_paths(watch, size):
        watch.time("GET", path)
    time_changes(watch, rows(backend, batches, batches.c.id == 1)[0].key, camp)
    print(f"Over {TARGET_MS} ms: {', '.join(watch.slow) or 'none'}")


@contextmanager
def programme(size, postgresql=False, keep=None, camp=CAMP):
    """A backend with so many patients. `keep` is a SQLite file that spares later runs the making of them."""
    kept = keep if keep and keep.exists() else None
    with empty_backend(postgresql, kept) as backend:
        if not kept:
            write(backend, ensure_administrator, "token")
            store_programme(backend, size, camp)
        if keep and not kept:
            backend.database.forget_old_pages()
            shutil.copyfile(backend.database.engine.url.database, keep)
        if postgresql:  # as autovacuum would have
            write(backend, lambda connection: connection.execute(text("ANALYZE")))
        yield backend


def main(
    size: Annotated[int, typer.Option("--patients", min=4 * CAMP)] = 100_000,
    postgresql: bool = False,
    only: Annotated[str, typer.Option(help="A regular expression: ask only the addresses that hold it.")] = "",
    keep: Annotated[Path | None, typer.Option(help="Keep the SQLite database here, or use the one kept.")] = None,
    camp: Annotated[int, typer.Option(min=1, help="Patients in a batch.")] = CAMP,
):
    if size < 3 * camp:
        raise typer.BadParameter("--patients must fill three batches")
    if keep and postgresql:
        raise typer.BadParameter("--keep is for SQLite")
    with programme(size, postgresql, keep, camp) as backend:
        measure(backend, size, only, camp)


if __name__ == "__main__":
    typer.run(main)
