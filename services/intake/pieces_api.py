"""The API for sending one file in pieces."""

import re

from apiflask import APIBlueprint
from flask import Response, request

from retinaq.services.http.context import backend
from retinaq.services.http.guard import Permission, caller, requires
from retinaq.services.intake.batches import find_batch
from retinaq.services.intake.pieces import MAX_PIECE_BYTES, Completion, Pieces, Place, Received
from retinaq.services.intake.schemas import Receipts
from retinaq.shared.refusal import Refusal

blueprint = APIBlueprint("pieces", __name__, url_prefix="/api/v1", tag="Intake")
_PIECES = "/batches/<int:batch_id>/pieces/<sha256>"


def _pieces(batch_id: int, sha256: str) -> Pieces:
    with backend().database.read() as connection:
        batch = find_batch(connection, caller(), batch_id)
    if not re.fullmatch("[0-9a-f]{64}", sha256):
        raise Refusal("Name the file by its SHA-256, in 64 lower-case hexadecimal digits.")
    return Pieces(backend().store, batch, sha256)


@blueprint.get(_PIECES)
@requires(Permission.UPLOAD)
@blueprint.output(Received)
def received(batch_id: int, sha256: str) -> Received:
    """How much of the file with this SHA-256 has come."""
    return Received(received=_pieces(batch_id, sha256).received())


@blueprint.put(_PIECES)
@requires(Permission.UPLOAD)
@blueprint.input(Place, location="query", arg_name="place")
@blueprint.doc(responses={204: "The piece is kept", 413: "The piece is larger than 8 MB"})
def add(batch_id: int, sha256: str, place: Place) -> Response:
    """Send the file's bytes from `offset` on, or some of them, as the body."""
    pieces = _pieces(batch_id, sha256)
    request.max_content_length = MAX_PIECE_BYTES
    pieces.add(place.offset, request.get_data())
    return Response(status=204, mimetype="application/json")


@blueprint.post(_PIECES)
@requires(Permission.UPLOAD)
@blueprint.input(Completion, arg_name="completion")
@blueprint.output(Receipts, 202)
@blueprint.doc(responses={409: "Pieces are missing, or are not this file's"})
def complete(batch_id: int, sha256: str, completion: Completion) -> Receipts:
    """Join the pieces, and give the file a job as an upload does."""
    return _pieces(batch_id, sha256).complete(backend(), completion)
