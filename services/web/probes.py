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
from retinaq.shared.refusal import NotSignedIn
from retinaq.shared.runtime.readiness import readiness

blueprint = APIBlueprint("probes", __name__, tag="Operations")


@blueprint.get("/healthz")
def healthz() -> ResponseReturnValue:
    """Whether the web server is alive."""
    return {"message": "alive"}


@blueprint.get("/readyz")
@blueprint.doc(responses={503: "A part does not answer"})
def readyz() -> ResponseReturnValue:
    """Whether database, store, broker, dispatcher and a worker for every queue answer."""
    parts = readiness(backend())
    silent = [part for part, answers in parts.items() if not answers]
    message = f"no answer from: {', '.join(silent)}" if silent else "ready"
    return {"message": message, "parts": parts}, 503 if silent else 200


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
    caller = token and identify(backend().database, token, is_session=False)
    return bool(caller and caller.may(Permission.ADMINISTER))
