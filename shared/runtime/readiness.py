"""Whether a photograph sent now would be graded."""

from collections.abc import Callable, Mapping
from typing import Any

from retinaq.shared.domain import Stage
from retinaq.shared.errors import DiskFull, Outage
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.broker import DISPATCHER
from retinaq.shared.runtime.deadline import prompt_answers

DISK = "disk"


def readiness(backend: Backend) -> dict[str, bool]:
    """Whether database, store, broker, dispatcher and a worker of each stage answer, and the disk has room."""
    return parts_from(prompt_answers(questions(backend)))


def questions(backend: Backend) -> dict[str, Callable[[], Any]]:
    return {
        "database": backend.database.ping,
        "store": backend.store.ping,
        "broker": backend.broker.present,
        "room": backend.store.has_room,
        "refused": backend.broker.disk_was_full,
    }


def parts_from(answers: Mapping[str, Any]) -> dict[str, bool]:
    roles = {role for process in answers.get("broker", ()) for role in process}
    return (
        {server: server in answers for server in ("database", "store", "broker")}
        | {str(role): role in roles for role in (DISPATCHER, *Stage)}
        | {DISK: bool(answers.get("room")) and not answers.get("refused")}
    )


def troubles(parts: Mapping[str, bool]) -> list[str]:
    """What is wrong, in words. Empty when everything is ready."""
    silent = [part for part, answers in parts.items() if not answers and part != DISK]
    said = [f"no answer from: {', '.join(silent)}"] if silent else []
    return said if parts[DISK] else [*said, "the disk is full, so uploads wait"]


def note_outage(backend: Backend, outage: Outage) -> None:
    """A disk that we cannot measure, such as another machine's, is known to be full only by the writes it refuses."""
    if isinstance(outage, DiskFull) and backend.store.has_room():
        backend.broker.note_full_disk()
