"""The process that takes C-ECHO and C-STORE from registered senders, on a socket that its supervisor holds open."""

import logging
import socket
from collections import defaultdict
from contextlib import suppress
from typing import Any

from pydicom import Dataset
from pynetdicom import AE, _config, build_context, evt
from pynetdicom.association import Association
from pynetdicom.pdu_primitives import A_ASSOCIATE
from pynetdicom.presentation import AllStoragePresentationContexts, PresentationContext
from pynetdicom.sop_class import Verification  # type: ignore[attr-defined]
from pynetdicom.transport import ThreadedAssociationServer
from sqlalchemy import Row

from retinaq.services.hospital.senders import find_sender
from retinaq.services.hospital.storing import PHOTOGRAPH_CLASSES, Answer, StoreStatus, note_too_large, store
from retinaq.services.messages.pacs.address import OWN_TITLE
from retinaq.shared.errors import Outage
from retinaq.shared.photographs.dicom import READABLE_SYNTAXES
from retinaq.shared.photographs.limits import MAX_FILE_BYTES
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.pulse import pulse
from retinaq.shared.runtime.readiness import note_outage
from retinaq.shared.runtime.settings import Settings

log = logging.getLogger(__name__)

_MOST_ASSOCIATIONS = 32
_IDLE_SECONDS = 600  # a camera may keep its association open from one eye to the other
_PDU_BYTES = 1 << 18
_LONGEST_COMMENT = 64
# The result, source and reason of a rejected association.
_UNKNOWN_CALLER, _WRONG_CALLED_TITLE, _TRY_LATER = (1, 1, 3), (1, 1, 7), (2, 3, 1)
_OTHER_CLASSES = {Verification, *(context.abstract_syntax for context in AllStoragePresentationContexts)}


class Receiver:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def server(self, listener: socket.socket) -> ThreadedAssociationServer:
        _config.LOG_HANDLER_LEVEL = "none"
        entity = AE(OWN_TITLE)
        entity.maximum_associations, entity.maximum_pdu_size = _MOST_ASSOCIATIONS, _PDU_BYTES
        entity.network_timeout = _IDLE_SECONDS
        entity.add_supported_context(Verification)
        handlers: list[Any] = [
            (evt.EVT_REQUESTED, self._admit),
            (evt.EVT_PDU_RECV, self._hold_to_limit),
            (evt.EVT_C_STORE, self._answer),
        ]

        class Server(ThreadedAssociationServer):
            def server_bind(self) -> None:
                assert self.socket
                self.socket.close()
                self.socket = listener

            def service_actions(self) -> None:
                super().service_actions()
                pulse()

        return entity.make_server(listener.getsockname(), evt_handlers=handlers, server_class=Server)

    def _admit(self, event: evt.Event) -> None:
        association, request = event.assoc, _request(event.assoc)
        try:
            refusal = None if self._sender(association) else _UNKNOWN_CALLER
        except Exception:  # pynetdicom would swallow it, and admit the caller
            refusal = _TRY_LATER
        if not refusal and request.called_ae_title.strip() != OWN_TITLE:
            refusal = _WRONG_CALLED_TITLE
        if refusal:
            titles = {"calling": request.calling_ae_title, "called": request.called_ae_title}
            log.warning("refused a DICOM association", extra=titles | {"address": association.requestor.address})
            association.acse.send_reject(*refusal)
            association.kill()  # it waits until the rejection is sent
        else:
            association.acceptor.supported_contexts = _acceptable(request.presentation_context_definition_list)

    def _hold_to_limit(self, event: evt.Event) -> None:
        """An object is held in memory until it is whole."""
        message = event.assoc.dimse.message
        if message and message.data_set and message.data_set.tell() > MAX_FILE_BYTES and event.assoc.is_established:
            with suppress(Outage):
                if sender := self._sender(event.assoc):
                    note_too_large(self._backend, sender)
            event.assoc.abort(block=False)

    def _answer(self, event: evt.Event) -> Dataset:
        answer, status = self._store(event), Dataset()
        status.Status = int(answer.status)
        if answer.reason:
            status.ErrorComment = answer.reason.encode("ascii", "ignore").decode()[:_LONGEST_COMMENT]
        return status

    def _store(self, event: evt.Event) -> Answer:
        request: Any = event.request
        try:
            sender = self._sender(event.assoc)
            if sender is None:
                return Answer(StoreStatus.NOT_AUTHORISED, "This sender is no longer registered.")
            sop_class, instance = request.AffectedSOPClassUID, request.AffectedSOPInstanceUID
            return store(self._backend, sender, sop_class, instance, event.encoded_dataset())
        except Outage as outage:
            log.warning(str(outage))
            note_outage(self._backend, outage)
            return Answer(StoreStatus.OUT_OF_RESOURCES, str(outage))
        except Exception:  # such as too little memory, or a batch that was withdrawn at this moment
            log.exception("a DICOM object could not be stored")
            return Answer(StoreStatus.OUT_OF_RESOURCES, "It was not stored. Send it again.")

    def _sender(self, association: Association) -> Row[Any] | None:
        with self._backend.database.read() as connection:
            return find_sender(
                connection, _request(association).calling_ae_title.strip(), association.requestor.address
            )


def _request(association: Association) -> A_ASSOCIATE:
    assert association.requestor.primitive
    return association.requestor.primitive


def _acceptable(proposed: list[PresentationContext]) -> list[PresentationContext]:
    """In the sender's own order, so that it need not convert what it holds. A photograph must be readable here."""
    syntaxes: dict[Any, list[str]] = defaultdict(list)
    for context in proposed:
        if context.abstract_syntax in PHOTOGRAPH_CLASSES:
            syntaxes[context.abstract_syntax] += [one for one in context.transfer_syntax if one in READABLE_SYNTAXES]
        elif context.abstract_syntax in _OTHER_CLASSES:
            syntaxes[context.abstract_syntax] += context.transfer_syntax
    return [build_context(sop_class, accepted) for sop_class, accepted in syntaxes.items() if accepted]


def main(descriptor: str) -> None:
    Receiver(Backend.of(Settings())).server(socket.socket(fileno=int(descriptor))).serve_forever()
