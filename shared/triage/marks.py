"""What people say of a patient and not of one screening: that they have left, or when they are to be recalled."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from enum import StrEnum, auto

from dateutil.relativedelta import relativedelta

from retinaq.shared.triage.reading import Frozen


class PatientStatus(StrEnum):
    ACTIVE = auto()
    MOVED = auto()
    OPTED_OUT = auto()
    DEAD = auto()


class Subject(StrEnum):
    STATUS = auto()
    RECALL = auto()


USUAL = {Subject.STATUS: PatientStatus.ACTIVE.value, Subject.RECALL: "0"}
"""The value of a mark that takes the earlier ones back. Any other of `RECALL` is a number of months."""


@dataclass(frozen=True)
class Mark:
    id: int
    record: int
    episode: int
    screened_on: date
    subject: Subject
    value: str
    said_on: date
    heard_at: datetime


@dataclass(frozen=True)
class Sighting:
    """A photograph of the patient."""

    record: int
    taken_on: date
    arrived_at: datetime

    def follows(self, mark: Mark) -> bool:
        """A photograph has a day and no hour, so within one day the order of arrival decides."""
        return (self.taken_on, self.arrived_at) > (mark.said_on, mark.heard_at)


class Presence(Frozen):
    status: PatientStatus = PatientStatus.ACTIVE
    """Of this record. Its site's users may learn nothing of a linked one."""
    linked_status: PatientStatus = PatientStatus.ACTIVE
    death_in_doubt: bool = False
    """Whether this record was marked dead, and the patient has been photographed since."""

    @property
    def has_left(self) -> bool:
        """Whether they are no longer to be recalled."""
        return {self.status, self.linked_status} != {PatientStatus.ACTIVE}

    @property
    def is_dead(self) -> bool:
        return PatientStatus.DEAD in (self.status, self.linked_status)

    @property
    def may_be_written_to(self) -> bool:
        return {self.status, self.linked_status} <= {PatientStatus.ACTIVE, PatientStatus.MOVED}


class OwnRecall(Frozen):
    months: int
    may_be_longer: bool = False
    """Than the programme's interval."""

    def due_on(self, screened_on: date) -> date:
        return screened_on + relativedelta(months=self.months)


def presence_of(record: int, marks: Sequence[Mark], sightings: Sequence[Sighting]) -> Presence:
    """`marks`, the oldest first, and `sightings` are those of all the person's records.

    To have moved is to have left one site, and lapses when they are photographed there again. Death and opting out
    hold at every site, and a photograph at any site puts an end to a death.
    """
    last = {mark.record: mark for mark in marks if mark.subject is Subject.STATUS}
    statuses = {owner: _unless_seen_since(mark, sightings) for owner, mark in last.items()}
    own = statuses.pop(record, PatientStatus.ACTIVE)
    shared = (one for one in (PatientStatus.DEAD, PatientStatus.OPTED_OUT) if one in statuses.values())
    return Presence(
        status=own,
        linked_status=next(shared, PatientStatus.ACTIVE),
        death_in_doubt=record in last and last[record].value == PatientStatus.DEAD and own is not PatientStatus.DEAD,
    )


def recall_of(episode: int, screened_on: date, marks: Sequence[Mark]) -> OwnRecall | None:
    """A short interval holds for later screenings too. A long one is only for the screening that its reader saw."""
    said = [mark for mark in marks if mark.subject is Subject.RECALL]
    last = next((mark for mark in reversed(said) if mark.screened_on <= screened_on), None)
    if last is None or last.value == USUAL[Subject.RECALL]:
        return None
    return OwnRecall(months=int(last.value), may_be_longer=last.episode == episode)


def _unless_seen_since(mark: Mark, sightings: Sequence[Sighting]) -> PatientStatus:
    status = PatientStatus(mark.value)
    since = {sighting.record for sighting in sightings if sighting.follows(mark)}
    lapsed = {PatientStatus.DEAD: bool(since), PatientStatus.MOVED: mark.record in since}.get(status, False)
    return PatientStatus.ACTIVE if lapsed else status
