"""The one wrapper around the four stages. It holds everything that they know nothing of: leases, store and queues."""

import logging
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import timedelta
from itertools import pairwise
from typing import Protocol

from sqlalchemy import Connection

from retinaq.shared.assessment import Assessment
from retinaq.shared.cameras import schedule
from retinaq.shared.cameras.schedule import Lesson, Look
from retinaq.shared.cameras.shots import Shot
from retinaq.shared.domain import Method, Stage
from retinaq.shared.errors import Outage, RefusedObject
from retinaq.shared.jobs import leases
from retinaq.shared.jobs.artefacts import artefact_key
from retinaq.shared.jobs.ticket import Ticket
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.readiness import note_outage
from retinaq.shared.runtime.store import MissingObject, bundle, pictures_key, unbundle
from retinaq.workers.tasks.cleaning import Cleaner, Cleaners
from retinaq.workers.tasks.looking import Looker
from retinaq.workers.tasks.memory import give_back_memory

log = logging.getLogger(__name__)
_NEXT_STAGE = dict(pairwise(Stage))
_READS_FROM_A_WORKING_STORE = 20  # a store answers 500 both for a passing trouble and for an object that has rotted
_ARTEFACT, _SHOT = "artefact", "shot"  # their names in a bundle, beside the pictures made so far


class Output(Protocol):
    @property
    def artefact(self) -> bytes | None: ...
    @property
    def pictures(self) -> Mapping[str, bytes]: ...
    @property
    def assessment(self) -> Assessment | None: ...


type RunStage = Callable[[Stage, Method, bytes, bool, Cleaner | None], Output]


class Runner:
    """Runs tickets, one at a time.

    When this worker serves the next stage too, it carries on with the artefact in memory. Later stages come first
    anyway, so the order of work is the same, and a trip through the store and the broker is saved.
    """

    def __init__(self, backend: Backend, stages: Collection[Stage], run_stage: RunStage) -> None:
        self._backend = backend
        self._store = backend.store
        self._stages = stages
        self._run_stage = run_stage
        self._lease = timedelta(seconds=backend.settings.lease_seconds)
        self._counts: dict[str, float] = {}
        self._cleaners = Cleaners(backend, self._read)
        self._looker = Looker(backend, self._cleaners, self._read_for_look)
        # Read by the watchdog's threads.
        self.looking: Look | None = None
        self.held: Ticket | None = None
        self.computing_since: float | None = None
        self.taken = 0

    def run(self, ticket: Ticket) -> None:
        self.taken += 1
        self.held = ticket
        try:
            if work := self._write(lambda connection: leases.claim(connection, ticket, self._lease)):
                self._attempt(ticket, work)
        finally:
            self.held = None
            self._backend.broker.wake(self._counts)
            self._counts = {}

    def look(self, look: Look) -> None:
        """A look that fails is left to its lease, and the dispatcher counts the attempt."""
        self.taken += 1
        self.looking, used = look, time.thread_time()
        try:
            if lesson := self._write(lambda connection: schedule.claim(connection, look, self._lease)):
                self._patiently(lambda: self._look(look, lesson))
        except Exception:
            log.exception("a look at a camera failed", extra={"camera": look.camera_id})
        finally:
            self.looking = None
            give_back_memory()
            self._backend.broker.wake({"processor cameras": time.thread_time() - used})

    def _look(self, look: Look, lesson: Lesson) -> None:
        self.computing_since = time.monotonic()
        try:
            self._looker.look(look, lesson)
        finally:
            self.computing_since = None

    def _read_for_look(self, key: str) -> bytes:
        """Each photograph has a stage's time, and waiting for the store uses none of it."""
        self.computing_since = None
        try:
            return self._read(key)
        finally:
            self.computing_since = time.monotonic()

    def renew(self) -> None:
        if look := self.looking:
            with self._backend.database.write(durable=False) as connection:
                schedule.renew(connection, look, self._lease)
        if ticket := self.held:
            with self._backend.database.write(durable=False) as connection:
                leases.renew(connection, ticket, self._lease)

    def _attempt(self, ticket: Ticket, work: leases.Work) -> None:
        first = ticket.stage is Stage.ENHANCEMENT
        try:
            data = self._read(work.original_key if first else artefact_key(ticket))
            pictures = {} if first else unbundle(data)
            self._carry(ticket, work, data if first else pictures.pop(_ARTEFACT), pictures)
        except MissingObject:
            if first:
                self._fault("its original is missing from the store")
            else:
                self._write(lambda connection: leases.release(connection, ticket))
        except RefusedObject as refusal:
            self._fault(str(refusal).removesuffix(".").replace("The", "the", 1))
        except MemoryError:
            self._fault(f"the worker ran out of memory in {(self.held or ticket).stage}")
        except Exception as error:
            self._fault(f"an internal error in {(self.held or ticket).stage} ({type(error).__name__})")
        if not first:
            self._discard(artefact_key(ticket))

    def _carry(self, ticket: Ticket, work: leases.Work, data: bytes, pictures: dict[str, bytes]) -> None:
        """Run the ticket's stage, then finish the job, carry on with it, or hand it on."""
        first = ticket.stage is Stage.ENHANCEMENT
        cleaner = self._patiently(lambda: self._cleaners.for_job(work, data)) if first else None
        output = self._compute(ticket.stage, work, data, cleaner)
        pictures.update(output.pictures)
        if cleaner:
            pictures[_SHOT] = cleaner.shot.model_dump_json().encode()
        if output.assessment:
            self._finish(ticket, work, output.assessment, pictures)
            return
        if (artefact := output.artefact) is None:
            raise ValueError("a stage must give an artefact or an assessment")
        onward = ticket._replace(stage=_NEXT_STAGE[ticket.stage])
        keep = onward.stage in self._stages
        if not keep:
            self._patiently(lambda: self._store.put(artefact_key(onward), bundle({_ARTEFACT: artefact, **pictures})))
        if not self._write(lambda connection: leases.advance(connection, ticket, onward.stage, self._lease, keep=keep)):
            return
        if keep:
            self.held = onward
            self._carry(onward, work, artefact, pictures)
        else:
            self._hand_on(onward)

    def _compute(self, stage: Stage, work: leases.Work, data: bytes, cleaner: Cleaner | None) -> Output:
        self.computing_since = began = time.monotonic()
        used = time.thread_time()
        try:
            return self._run_stage(stage, work.method, data, work.keep_masks, cleaner)
        finally:
            self.computing_since = None
            self._counts |= {f"seconds {stage}": time.monotonic() - began, f"runs {stage}": 1}
            self._counts[f"processor {stage}"] = time.thread_time() - used

    def _hand_on(self, ticket: Ticket) -> None:
        try:
            self._backend.broker.send(ticket)
        except Outage as outage:  # the dispatcher sends it when its lease runs out
            log.warning(str(outage), extra=ticket._asdict())

    def _finish(self, ticket: Ticket, work: leases.Work, assessment: Assessment, pictures: dict[str, bytes]) -> None:
        shot = Shot.model_validate_json(pictures.pop(_SHOT, b"{}"))
        key = pictures_key(work.original_key, ticket.attempt) if pictures else None
        if key:
            self._patiently(lambda: self._store.put(key, bundle(pictures)))
            self._store.flush([key])
        if self._write(lambda connection: leases.finish(connection, ticket, assessment, key, shot), durable=True):
            self._counts[f"outcome {assessment.status}"] = 1
            log.info("finished", extra=ticket._asdict() | {"status": assessment.status})
        elif key:
            self._discard(key)

    def _fault(self, reason: str) -> None:
        if ticket := self.held:
            log.exception("attempt failed", extra=ticket._asdict())
            limit = self._backend.settings.max_attempts
            self._write(lambda connection: leases.fault(connection, ticket, reason, limit))

    def _write[T](self, change: Callable[[Connection], T], *, durable: bool = False) -> T:
        def commit() -> T:
            with self._backend.database.write(durable=durable) as connection:
                return change(connection)

        return self._patiently(commit)

    def _read(self, key: str) -> bytes:
        failures = 0

        def get() -> bytes:
            nonlocal failures
            try:
                return self._store.get(key)
            except RefusedObject:
                raise
            except Outage as outage:
                self._store.ping()
                failures += 1
                if failures == _READS_FROM_A_WORKING_STORE:
                    raise RefusedObject(f"{str(outage).removesuffix('.')} for this object, each time.") from outage
                raise

        return self._patiently(get)

    def _discard(self, key: str) -> None:
        with suppress(RefusedObject):  # an object that nothing needs does no harm
            self._patiently(lambda: self._store.delete(key))

    def _patiently[T](self, call: Callable[[], T]) -> T:
        """Wait out an outage, still holding the lease, so that it uses up no attempt."""
        while True:
            try:
                return call()
            except RefusedObject:
                raise
            except Outage as outage:
                log.warning(str(outage))
                note_outage(self._backend, outage)
                time.sleep(1)
