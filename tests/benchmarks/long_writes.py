"""How long a change to a whole batch holds SQLite's lock, and how long a reader waits meanwhile."""

import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import typer
from sqlalchemy import insert, select

from retinaq.services.access.bootstrap import ensure_administrator
from retinaq.services.stack.data_dir import DataDir
from retinaq.services.stack.servers import await_servers, local_servers
from retinaq.services.web.app import create_app
from retinaq.shared.database.access import audit_log
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.register import episodes
from retinaq.shared.database.schema import migrate
from retinaq.shared.register.details import Identity
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.settings import Settings
from tests.support.camps import Camp, api_client

KEY = "k" * 16


def add_nameless(backend, batch_id, count):
    with backend.database.write() as connection:
        site_id = connection.scalar(select(batches.c.site_id))
        connection.execute(insert(episodes), [{"site_id": site_id}] * count)
        file = {"batch_id": batch_id, "original_key": "originals/none", "identity": Identity().dump(), "lane": site_id}
        names = (f"{1000 + n // 2}/{('left', 'right')[n % 2]}.jpg" for n in range(count))
        rows = [file | {"path": name, "sha256": str(n), "episode_id": n + 1} for n, name in enumerate(names)]
        connection.execute(insert(jobs), rows)


def measure(backend, name, work):
    """A reader's view is one entry in the audit log, which is the only write that it waits for."""
    write, held, waits, done = backend.database.write, [], [], threading.Event()

    @contextmanager
    def measured(**options):
        with write(**options) as connection:
            began = time.thread_time()
            yield connection
        held.append(time.thread_time() - began)

    def read():
        while not done.wait(0.05):
            began = time.monotonic()
            with write(durable=False) as connection:
                waits.append(time.monotonic() - began)
                connection.execute(insert(audit_log).values(action="view"))

    backend.database.write = measured
    (reader := threading.Thread(target=read)).start()
    began = time.monotonic()
    work().raise_for_status()
    done.set()
    reader.join()
    backend.database.write = write
    print(
        f"{name}: {len(held)} transactions in {time.monotonic() - began:.0f} s, the longest of {max(held):.3f} s of "
        f"processor time; {len(waits)} views waited {sorted(waits)[len(waits) * 99 // 100]:.3f} s at the 99th "
        f"percentile and {max(waits):.3f} s at most",
        flush=True,
    )


def main(files: int = 20_000):
    with (
        tempfile.TemporaryDirectory() as folder,
        DataDir(Path(folder)).own(),
        local_servers(Settings(data_dir=folder)) as (supervisor, settings),
    ):
        backend = Backend.of(settings)
        migrate(backend.database)
        await_servers(supervisor, backend)
        with backend.database.write() as connection:
            ensure_administrator(connection, token := "t" * 64)
        api = api_client(create_app(backend), token)
        batch = Camp(api, key=KEY).id
        add_nameless(backend, batch, files)
        again = {"name": "camp", "key": KEY, "pattern": "{patient}/{eye}"}
        measure(backend, "new pattern", lambda: api.post("/batches", json=again))
        for call in ("cancel", "retry"):
            measure(backend, call, lambda call=call: api.post(f"/batches/{batch}/{call}"))


if __name__ == "__main__":
    typer.run(main)
