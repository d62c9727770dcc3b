"""Whether a photograph sent now would be graded."""

from collections.abc import Callable
from contextlib import suppress

from retinaq.shared.domain import Stage
from retinaq.shared.errors import Outage
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.broker import DISPATCHER


def readiness(backend: Backend) -> dict[str, bool]:
    """Whether each part answers: database, store, broker, dispatcher, and a worker of each stage."""
    parts = {"database": _answers(backend.database.ping), "store": _answers(backend.store.ping), "broker": False}
    roles: set[str] = set()
    with suppress(Outage):
        roles = roles.union(*backend.broker.present())
        parts["broker"] = True
    return parts | {str(role): role in roles for role in (DISPATCHER, *Stage)}


def _answers(ping: Callable[[], None]) -> bool:
    try:
        ping()
    except Outage:
        return False
    return True
