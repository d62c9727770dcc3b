"""The append-only record of who saw and changed what. Entries hold ids, never a patient's details."""

import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress

from flask import current_app, g, request
from sqlalchemy import Connection, insert

from retinaq.services.http.context import backend
from retinaq.shared.database.access import audit_log
from retinaq.shared.database.columns import now
from retinaq.shared.database.engine import Database
from retinaq.shared.errors import DiskFull, Outage

_MOST_WAITING = 100_000
type _Entry = dict[str, object]


def record(
    connection: Connection,
    action: str,
    *,
    episode_id: int | None = None,
    site_id: int | None = None,
    detail: Mapping[str, object] | None = None,
    user_id: int | None = None,
) -> None:
    """Log what the caller did, in the transaction that does it. `user_id` is for one who is not signed in yet."""
    connection.execute(insert(audit_log), _entry(action, episode_id, site_id, detail, user_id))


def record_sight(action: str, *, episode_id: int | None = None, site_id: int | None = None, **detail: object) -> None:
    """Log that the caller is about to be shown something. On a full disk the entry waits, and reading goes on."""
    _write_or_keep([_entry(action, episode_id, site_id, detail)])


def record_sights(action: str, episode_ids: Iterable[int]) -> None:
    """The same, with an entry for each of several cases."""
    entry = _entry(action, None, None, None)
    _write_or_keep([entry | {"episode_id": episode_id} for episode_id in episode_ids])


def _write_or_keep(entries: list[_Entry]) -> None:
    database = backend().database
    try:
        _write(database, entries)
    except DiskFull:
        for entry in entries:
            current_app.extensions.setdefault(__name__, _Unwritten(database)).add(entry)


class _Unwritten:
    """Entries that a thread writes as soon as there is room."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._entries: list[_Entry] = []
        self._lock = threading.Lock()

    def add(self, entry: _Entry) -> None:
        with self._lock:
            if len(self._entries) >= _MOST_WAITING:
                raise DiskFull
            self._entries.append(entry)
            if len(self._entries) == 1:
                threading.Thread(target=self._write_when_possible, daemon=True).start()

    def _write_when_possible(self) -> None:
        while True:
            some = self._entries[:500]
            with suppress(Outage):
                _write(self._database, some)
                with self._lock:
                    del self._entries[: len(some)]
                    if not self._entries:
                        return
            time.sleep(0.5)


def _entry(
    action: str,
    episode_id: int | None,
    site_id: int | None,
    detail: Mapping[str, object] | None,
    user_id: int | None = None,
) -> _Entry:
    who = g.get("caller")
    return {
        "at": now(),
        "user_id": who.id if who else user_id,
        "credential_id": who and who.credential_id,
        "address": request.remote_addr,
        "action": action,
        "site_id": site_id,
        "episode_id": episode_id,
        "detail": dict(detail or {}),
    }


def _write(database: Database, entries: list[_Entry]) -> None:
    with database.write(durable=False) as connection:
        connection.execute(insert(audit_log), entries)
