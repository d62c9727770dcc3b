"""What machines ask: is it alive, and is it ready. Neither needs a token."""

from apiflask import APIBlueprint
from flask.typing import ResponseReturnValue

from retinaq.services.web.context import backend
from retinaq.shared.readiness import readiness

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
