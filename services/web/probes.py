"""What machines ask: is it alive, is it ready, and how is it doing."""

import hmac

from apiflask import APIBlueprint
from flask import request
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from retinaq.services.access.credentials import identify
from retinaq.services.http.context import backend
from retinaq.services.http.roles import Permission
from retinaq.services.operations.metrics import Metrics
from retinaq.shared.errors import Outage
from retinaq.shared.refusal import NotSignedIn
from retinaq.shared.runtime.deadline import prompt_answers
from retinaq.shared.runtime.readiness import readiness, troubles

blueprint = APIBlueprint("probes", __name__, tag="Operations")


@blueprint.get("/healthz")
def healthz() -> ResponseReturnValue:
    """Whether the web server is alive."""
    return {"message": "alive"}


@blueprint.get("/readyz")
@blueprint.doc(responses={503: "A part does not answer, or the disk is full"})
def readyz() -> ResponseReturnValue:
    """Whether database, store, broker, dispatcher and a worker for every queue answer, and the disk has room."""
    parts = readiness(backend())
    return {"message": "; ".join(troubles(parts)) or "ready", "parts": parts}, 200 if all(parts.values()) else 503


@blueprint.get("/metrics")
@blueprint.doc(responses={401: "Neither the metrics token nor an administrator's"})
def metrics() -> ResponseReturnValue:
    """Metrics in Prometheus's text format."""
    if not _may_read_metrics((request.authorization and request.authorization.token) or ""):
        raise NotSignedIn("Send the metrics token, or an administrator's.")
    return generate_latest(Metrics(backend())), {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}


def _may_read_metrics(token: str) -> bool:
    """The metrics token opens nothing else, and works while the database is down."""
    expected = backend().settings.metrics_token.get_secret_value()
    if expected and hmac.compare_digest(token.encode(), expected.encode()):
        return True
    if not token:
        return False
    database = backend().database
    answers = prompt_answers({"caller": lambda: identify(database, token, is_session=False)})
    if not answers:
        raise Outage("The database does not answer.")
    return bool((caller := answers["caller"]) and caller.may(Permission.ADMINISTER))
