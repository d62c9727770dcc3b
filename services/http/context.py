"""How a view reaches the database, the store and the broker."""

from flask import current_app

from retinaq.shared.runtime.backend import Backend

EXTENSION = "retinaq.backend"


def backend() -> Backend:
    found: Backend = current_app.extensions[EXTENSION]
    return found
