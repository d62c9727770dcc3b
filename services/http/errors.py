"""The answer to a request that is refused or cannot be served."""

import errno
import logging
from typing import Any

from apiflask import APIFlask, HTTPError
from flask import render_template, request
from flask.typing import ResponseReturnValue
from pydantic import ValidationError

from retinaq.services.http.context import backend
from retinaq.services.http.guard import is_api_call
from retinaq.services.http.plain_words import faults_by_field
from retinaq.shared.errors import DiskFull, Outage
from retinaq.shared.refusal import BadRequest, Conflict, Forbidden, NotFound, NotSignedIn, Refusal, TooManyTries
from retinaq.shared.runtime.readiness import note_outage

log = logging.getLogger(__name__)

_STATUSES = {BadRequest: 400, NotSignedIn: 401, Forbidden: 403, NotFound: 404, Conflict: 409, TooManyTries: 429}
_INSTEAD_OF = {
    "Not Found": "There is nothing at this address.",
    "Method Not Allowed": "This address cannot be used in that way.",
    "Internal Server Error": "Something went wrong on the server. Try again, and tell an administrator if it lasts.",
}


def install(app: APIFlask) -> None:
    app.error_processor(_answer_error)
    app.register_error_handler(Refusal, _answer_refusal)
    app.register_error_handler(Outage, _answer_outage)
    app.register_error_handler(OSError, _answer_full_disk)


def _answer_refusal(refusal: Refusal) -> ResponseReturnValue:
    status = next((status for kind, status in _STATUSES.items() if isinstance(refusal, kind)), 422)
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(refusal, NotSignedIn) else {}
    return _answer_error(HTTPError(status, str(refusal), headers=headers))


def _answer_error(error: HTTPError) -> tuple[str | dict[str, Any], int, Any]:
    """JSON with a `message` that names what is wrong or, for a person who followed a link, a page."""
    faults = faults_by_field(error.__cause__) if isinstance(error.__cause__, ValidationError) else {}
    message = "; ".join(f"{field}: {fault}" if field else fault for field, fault in faults.items())
    message = message or _INSTEAD_OF.get(error.message or "", error.message or "")
    fields = {} if "" in faults else faults
    if not is_api_call() and error.status_code < 500 and "text/html" in request.headers.get("Accept", ""):
        return render_template("error.html", message=message), error.status_code, error.headers
    return {"message": message, "detail": error.detail, "fields": fields}, error.status_code, error.headers


def _answer_outage(error: Outage) -> ResponseReturnValue:
    log.warning(str(error), extra={"endpoint": request.endpoint})
    note_outage(backend(), error)
    return {"message": str(error)}, 507 if isinstance(error, DiskFull) else 503, {"Retry-After": "2"}


def _answer_full_disk(error: OSError) -> ResponseReturnValue:
    if error.errno not in (errno.ENOSPC, errno.EDQUOT):
        raise error
    return _answer_outage(DiskFull())
