"""A laptop takes its centre's answer on one case."""

from typing import Any

from sqlalchemy import Connection, Row, func, insert, select, update

from retinaq.services.sync import marks, readings
from retinaq.services.sync.describing import describe_again, values_of
from retinaq.services.sync.schemas import Answer, SentCase, SentReading
from retinaq.services.worklist.proposals import REFERRAL
from retinaq.shared.database.access import audit_log, users
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.register import episodes
from retinaq.shared.register.enrolment import Register
from retinaq.shared.triage.episode import load_facts, lock_patients, retriage_patients
from retinaq.shared.triage.evidence import SIDES
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.marks import Subject
from retinaq.shared.triage.reading import Outcome, Review
from retinaq.shared.triage.referrals import copy_referral, withdraw_unexplained


def adopt(connection: Connection, episode_id: int, sent: SentCase, answer: Answer) -> bool:
    """Returns whether the decision changed. A case that has changed since it was sent waits for the next push."""
    episode = connection.execute(select(episodes).where(episodes.c.id == episode_id)).first()
    if episode is None:
        return False
    Register(connection, episode.site_id)
    lock_patients(connection, [episode.patient_id], [episode_id])
    present = describe_again(connection, episode_id)
    if present is None or any(mark not in sent.marks for mark in present.marks):
        return False
    # The answer on another of the patient's cases may have settled their marks.
    if present.model_copy(update={"marks": sent.marks, "is_marked": sent.is_marked}) != sent:
        return False
    return _Adoption(connection, episode_id, sent, answer).run()


def has_news(sent: SentCase, answer: Answer) -> bool:
    """False for most patients: nobody has done anything about them at either end."""
    at_centre = answer.readings or answer.referral or answer.absent or answer.marks
    is_marked = sent.marks or sent.is_marked
    return bool(at_centre or is_marked or sent.held or sent.referrals or sent.changes or sent.absent)


class _Adoption:
    def __init__(self, connection: Connection, episode_id: int, sent: SentCase, answer: Answer) -> None:
        self._connection, self._id, self._sent, self._answer = connection, episode_id, sent, answer

    def run(self) -> bool:
        before = self._episode()
        if self._answer.readings:
            self._adopt_decision()
        marks.adopt(self._connection, before, self._answer.marks, self._answer.waiting)
        self._adopt_referral()
        absent = self._answer.absent
        self._set(**{f"{side}_absent": side in absent for side in SIDES if side not in self._answer.waiting})
        self._note_agreement()
        retriage_patients(self._connection, [before.patient_id], [self._id])
        changed = bool(self._episode().decision != before.decision)
        if changed:
            entry = {"action": "adopt-decision", "episode_id": self._id, "site_id": before.site_id}
            self._connection.execute(insert(audit_log), entry)
        return changed

    def _adopt_decision(self) -> None:
        answer = self._answer
        gravest, *_ = [self._review(sent) for sent in answer.readings]
        facts = self._facts()
        is_own = answer.readings[0].key in {reading.key for reading in self._sent.readings}
        if is_own and ((answer.being_graded and not answer.stands) or gravest in facts.under_way):
            return  # the centre cannot yet say whether it stands, or its second reader is still to come
        ends_reads = bool(facts.under_way) and answer.settled and gravest.id != self._episode().decision_id
        self._set(
            decision_id=gravest.id if answer.stands else None,
            disputed=answer.disputed,
            read_round=facts.read_round + ends_reads,
        )
        readings.restore_findings(self._connection, facts, gravest)
        overruled = {finding.review_id for finding in facts.findings} if answer.settled else set()
        readings.drop_answered_findings(self._connection, self._facts(), gravest, overruled)

    def _review(self, sent: SentReading) -> Review:
        """The reading as it is here, stored now if it is new."""
        row = readings.reading_rows(self._connection, self._id).get(sent.key)
        if row and (review := self._facts().review(row.id)):
            return review
        first_user, sight = self._connection.scalar(select(func.min(users.c.id))), self._sight(sent)
        origin = {"user_id": first_user, "read_round": readings.FROM_CENTRE}
        review = readings.store(self._connection, sent, sight, episode_id=self._id, **origin)
        readings.place_findings(self._connection, review, sight)
        return review

    def _sight(self, sent: SentReading) -> readings.Sight:
        """The photographs here whose very bytes the reader saw, whichever laptop sent them."""
        seen = {shown.file.sha256: shown for shown in sent.shown if shown.file}
        own = select(*jobs.c["id", "sha256", "eye"]).where(jobs.c.episode_id == self._id, jobs.c.sha256.in_(seen))
        found = self._connection.execute(own.order_by(jobs.c.id))
        return [(job.id, seen[job.sha256].model_copy(update={"stated_eye": job.eye})) for job in found]

    def _adopt_referral(self) -> None:
        facts, theirs = self._facts(), self._answer.referral
        if theirs is None:
            withdraw_unexplained(self._connection, facts)
        elif REFERRAL not in self._answer.waiting and not self._awaits_word_on_death(facts):
            review_id = facts.decision_id or readings.NO_REVIEW
            copy_referral(self._connection, self._id, facts, review_id, **dict(theirs))

    def _awaits_word_on_death(self, facts: Facts) -> bool:
        died = facts.referral is not None and facts.referral.outcome is Outcome.DIED
        return died and Subject.STATUS in self._answer.waiting

    def _note_agreement(self) -> None:
        earlier = self._episode().agreed
        waiting = {
            change.subject: change.key for change in self._sent.changes if change.subject in self._answer.waiting
        }
        agreed = {"values": values_of(self._facts()), "waiting": waiting}
        if any(earlier.get(name) != value for name, value in agreed.items()) or len(waiting) < len(self._sent.changes):
            self._set(agreed=agreed | {"turn": earlier.get("turn", 0) + 1})

    def _set(self, **values: object) -> None:
        if values:
            self._connection.execute(update(episodes).where(episodes.c.id == self._id).values(values))

    def _episode(self) -> Row[Any]:
        return self._connection.execute(select(episodes).where(episodes.c.id == self._id)).one()

    def _facts(self) -> Facts:
        return load_facts(self._connection, self._episode())
