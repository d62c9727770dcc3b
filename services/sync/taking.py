"""The centre takes a laptop's word on one case, and answers with its own. Nothing is taken twice.

What raises an alarm applies at once. What lowers one waits, unless the token is a clinician's.
"""

from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, delete, exists, insert, select, update

from retinaq.services.http import audit
from retinaq.services.http.roles import Caller, Permission
from retinaq.services.sync import marks, readings
from retinaq.services.sync.finding import Search
from retinaq.services.sync.schemas import Answer, Change, Fate, SentCall, SentCase, SentReading, SentReferral
from retinaq.services.worklist import proposals as proposing
from retinaq.shared import outbox
from retinaq.shared.database.clinic import calls, reviews
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.messages import Event, consents
from retinaq.shared.database.register import episodes
from retinaq.shared.register.corrections.holding import CORRECTION
from retinaq.shared.triage import conflicts
from retinaq.shared.triage.care import BOOKING, REPORT
from retinaq.shared.triage.cautions import add_caution
from retinaq.shared.triage.episode import load_facts, load_rules, lock_patients, retriage, retriage_patients
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.reading import ATTENDED, LOST, Action, Outcome, Review
from retinaq.shared.triage.referrals import follow_distant_review, follow_photographs, open_referral, record_booking
from retinaq.shared.triage.words import ACTION_NAMES

_CLOCKS_MAY_DIFFER = timedelta(minutes=10)
_LONGEST_NOTE = 200


def take_case(connection: Connection, caller: Caller, case: SentCase) -> Answer:
    search = Search(connection, caller, case)
    if search.is_erased():
        return Answer(fate=Fate.ERASED)
    if not search.has_every_file:
        return Answer(fate=Fate.INCOMPLETE)
    episode_id = search.episode_id()
    if episode_id is None and case.has_acts and case.known.patient:  # their photographs were all someone else's
        day = case.known.captured_on or now().date()
        episode_id = search.register.enrol(case.known, day)
        retriage(connection, episode_id)
    if episode_id is None:
        fate = Fate.INCOMPLETE if case.has_acts or not case.files else Fate.TAKEN
        return Answer(fate=fate, has_originals=search.has_originals, corrected=bool(case.files))
    return _Taking(search, case, episode_id).run()


class _Taking:
    def __init__(self, search: Search, case: SentCase, episode_id: int) -> None:
        self._search, self._case, self._id = search, case, episode_id
        self._connection, self._caller = search.connection, search.caller
        self._rules = load_rules(self._connection)
        self._by_clinician = self._caller.may(Permission.REVIEW)
        self._corrected = any(job.episode_id not in (None, episode_id) for _, job in search.own_jobs)
        self._touched: set[int] = set()

    def run(self) -> Answer:
        self._take_cautions()
        if self._case.has_acts or self._case.referrals:
            lock_patients(self._connection, [self._episode().patient_id], [self._id])
            for reading in self._case.readings:
                self._take_reading(reading)
            for change in self._case.changes:
                self._take_change(change)
            self._take_calls()
            self._take_marks()
        if self._touched:
            owners = self._connection.scalars(select(episodes.c.patient_id).where(episodes.c.id.in_(self._touched)))
            retriage_patients(self._connection, owners.all(), self._touched)
        self._take_consents()
        return self._answer()

    def _take_cautions(self) -> None:
        """Each goes with its photograph, wherever the centre has put that."""
        for sent in self._case.cautions:
            job = self._search.job_of(sent.file)
            if job and (episode_id := add_caution(self._connection, job.id, sent.caution)):
                self._touched.add(episode_id)

    def _take_reading(self, sent: SentReading) -> None:
        connection, rows = self._connection, readings.reading_rows(self._connection, self._id)
        elsewhere = select(reviews.c.id).join(episodes).where(episodes.c.site_id == self._search.batch.site_id)
        if sent.key in rows or connection.scalar(elsewhere.where(reviews.c.key == sent.key)):
            return
        found = [(self._search.job_of(shown.file), shown) for shown in sent.shown]
        sight = [(job.id if job and job.episode_id else None, shown) for job, shown in found]
        homes = {self._id, *(job.episode_id for job, _ in found if job and job.episode_id)}
        lock_patients(connection, [], homes)

        before = self._facts()
        provisional = sent.provisional or (self._rules.second_read and not sent.step.between_reads)
        may_lower = self._by_clinician and not provisional
        unconfirmed = not (may_lower or conflicts.only_adds_to(before, readings.as_review(sent, sight)))
        origin = {"user_id": self._caller.id, "read_round": readings.FROM_LAPTOP, "unconfirmed": unconfirmed}
        review = readings.store(connection, sent, sight, episode_id=self._id, **origin)
        readings.place_findings(connection, review, sight)
        self._record("take-reading", review=review.id)
        if not (sent.carried or review.reading.seen.was_corrected(before.photographs)):
            known = {rows[key].id for key in self._case.held[: self._case.held.index(sent.key)] if key in rows}
            self._enter_contest(before, review, known, may_lower=may_lower, provisional=provisional)
            return
        for home in sorted(homes):  # it decides nothing, but what it found goes with each photograph
            if standing := self._facts(home).standing:
                readings.drop_answered_findings(connection, self._facts(home), standing, ())
            follow_photographs(connection, home, self._facts(home), [], self._rules)
        self._touched |= homes

    def _enter_contest(
        self, before: Facts, review: Review, known: set[int], *, may_lower: bool, provisional: bool
    ) -> None:
        contest = conflicts.contest(self._contenders(before), review, known, may_lower=may_lower)
        disputed = contest.is_disputed or (provisional and contest.gravest is review)
        standing = {"decision_id": contest.gravest.id, "rival_ids": [rival.id for rival in contest.rivals]}
        self._connection.execute(
            update(episodes).where(episodes.c.id == self._id).values(disputed=disputed, **standing)
        )
        if may_lower:
            readings.drop_answered_findings(self._connection, self._facts(), review, known, spared=contest.gravest.id)
        readings.restore_findings(self._connection, self._facts(), contest.gravest)
        readings.drop_answered_findings(self._connection, self._facts(), contest.gravest, ())
        lowers = may_lower and not disputed and contest.gravest is review and not self._facts().carried
        lowers = lowers and not before.under_way and (before.referral is None or before.referral.review_id in known)
        follow_distant_review(self._connection, self._id, before, review, self._rules, may_lower=lowers)

    def _contenders(self, facts: Facts) -> list[Review]:
        episode = self._episode()
        stored = filter(None, map(facts.review, (episode.decision_id, *episode.rival_ids)))
        return [review for review in stored if not review.reading.seen.was_corrected(facts.photographs)]

    def _take_change(self, change: Change) -> None:
        connection, own = self._connection, proposals.c.episode_id == self._id
        if connection.scalar(select(exists().where(own, proposals.c.key == change.key))):
            return
        same = (proposals.c.source == self._case.source) & (proposals.c.subject == change.subject)
        connection.execute(delete(proposals).where(own, same, proposals.c.settled_at.is_(None)))
        sent = self._case.referrals[-1] if change.subject == proposing.REFERRAL else None
        saving = insert(proposals).values(
            episode_id=self._id,
            source=self._case.source,
            user_id=self._caller.id,
            action=sent and sent.action.value,
            made_at=min(sent.closed_at, now()) if sent and sent.closed_at else now(),
            detail=sent.model_dump(mode="json", include=set(REPORT), exclude_none=True) if sent else {},
            **change.model_dump(include={"key", "subject", "value"}),
        )
        proposal = connection.execute(saving.returning(proposals)).one()
        self._record("take-change", proposal=proposal.id, subject=change.subject, value=change.value)
        retriage(connection, self._id)
        if change.subject == proposing.BOOKING:
            self._take_booking(change)
            proposing.settle(connection, proposals.c.id == proposal.id)
        elif sent and Outcome(change.value) is Outcome.OPEN:
            self._take_open_referral(proposal, sent, reopens=change.reopens)
        elif proposing.is_news(proposal, self._episode()):
            if self._may_apply(change):
                proposing.apply(connection, self._caller, proposal)
            elif sent and (sent.action, change.value) == (Action.IMMEDIATE, Outcome.UNREACHABLE):
                episode = self._episode()
                outbox.announce_case(connection, Event.REFERRAL_ESCALATED, episode, referral=episode.referral_id)
        elif sent is None or self._facts().referral:  # with none, its reading may be on its way
            proposing.settle(connection, proposals.c.id == proposal.id)

    def _take_booking(self, change: Change) -> None:
        """It ends nothing, so it applies. What it replaces unseen, or what fits no referral here, is kept as a note."""
        sent, current = self._case.referrals[-1], self._facts().referral
        changed = {name: getattr(sent, name) for name in BOOKING if getattr(sent, name) != getattr(change.was, name)}
        if current is None or current.action is not sent.action:
            self._note(
                f"Booked for an earlier referral ({ACTION_NAMES[sent.action]})", sent.hospital, sent.appointment_on
            )
            return
        if current.outcome in ATTENDED or changed.get("appointment_on", sent.appointment_on) != current.appointment_on:
            changed.pop("missed", None)  # it is of another appointment
        if changed.get("appointment_on", current.appointment_on) != current.appointment_on:
            changed["missed"] = sent.missed and current.outcome not in ATTENDED
        known = {name: (None, getattr(change.was, name), value) for name, value in changed.items() if name != "missed"}
        if any(getattr(current, name) not in values for name, values in known.items()):
            self._note("Booked before a laptop changed it", current.hospital, current.appointment_on)
        record_booking(self._connection, current, changed)

    def _note(self, words: str, *booking: object) -> None:
        note = f"{words}: {', '.join(map(str, filter(None, booking)))}"[:_LONGEST_NOTE]
        row = {"episode_id": self._id, "user_id": self._caller.id, "caller_name": "A laptop", "note": note}
        self._connection.execute(insert(calls), row)

    def _take_marks(self) -> None:
        for mark in self._case.marks:
            retriage(self._connection, self._id)
            if proposal := marks.take(self._connection, self._caller, self._episode(), mark, self._case.source):
                self._record("take-change", proposal=proposal, subject=mark.subject, value=mark.value)

    def _take_open_referral(self, proposal: Row[Any], sent: SentReferral, *, reopens: bool) -> None:
        """Its reading has opened it, as a rule. But that reading may have been erased, or made void."""
        facts = self._facts()
        current = facts.referral
        if (current is None or current.action.is_milder_than(sent.action)) and not self._corrected:
            due_on = min(sent.due_on, self._rules.due_on(sent.action, now().date()))
            open_referral(self._connection, self._id, facts, readings.NO_REVIEW, sent.action, due_on)
        elif reopens and current and current.outcome is not Outcome.OPEN and not self._needs_no_referral(facts):
            proposing.apply(self._connection, self._caller, proposal)
        proposing.settle(self._connection, proposals.c.id == proposal.id)

    @staticmethod
    def _needs_no_referral(facts: Facts) -> bool:
        return facts.final is not None and facts.final.reading.action is Action.RECALL

    def _may_apply(self, change: Change) -> bool:
        if change.subject != proposing.REFERRAL:
            return self._by_clinician or change.value == proposing.PRESENT
        facts = self._facts()
        if facts.referral and facts.referral.outcome in ATTENDED and change.value in LOST:
            return not self._needs_no_referral(facts)
        rows = readings.reading_rows(self._connection, self._id)
        known = {row.id for key, row in rows.items() if key in self._case.held}
        return self._by_clinician and all(review.id in known for review in self._contenders(facts))

    def _take_calls(self) -> None:
        held = select(*calls.c["created_at", "note"]).where(calls.c.episode_id == self._id)
        noted = set(map(tuple, self._connection.execute(held)))
        for call in (*self._case.calls, *self._former_outcomes()):
            if (call.made_at, call.note) not in noted:
                noted.add((call.made_at, call.note))
                row = {"created_at": call.made_at, "note": call.note, "caller_name": call.caller}
                self._connection.execute(insert(calls).values(episode_id=self._id, user_id=self._caller.id, **row))
                self._record("take-call")

    def _former_outcomes(self) -> list[SentCall]:
        """How a referral ended that another has replaced. It can end nothing now, so it is kept as a note."""
        facts, sent = self._facts(), self._case.referrals
        former = sent[:-1] if sent and facts.referral and facts.referral.action is sent[-1].action else sent
        here = {(referral.action, referral.outcome) for referral in facts.referrals}
        return [
            SentCall(
                caller="A laptop",
                made_at=one.closed_at,
                note=f"An earlier referral ({ACTION_NAMES[one.action]}) ended: {one.outcome}",
            )
            for one in former
            if one.closed_at and (one.action, one.outcome) not in here
        ]

    def _take_consents(self) -> None:
        if self._case.told:
            outbox.note_told_by_laptop(self._connection, self._episode(), self._case.told)
        for consent in self._case.consents:
            said = {"episode_id": self._id, "phone": consent.phone, "given": consent.given}
            said["created_at"] = consent.made_at
            from_the_future = consent.made_at > now() + _CLOCKS_MAY_DIFFER  # such a yes would outrank a later no
            if (consent.given and from_the_future) or self._connection.scalar(select(consents.c.id).filter_by(**said)):
                continue
            self._connection.execute(insert(consents).values(user_id=self._caller.id, **said))
            self._record("take-consent")
            if consent.given:
                outbox.result_is_owed(self._connection, self._id)

    def _answer(self) -> Answer:
        episode, facts = self._episode(), self._facts()
        contenders = self._contenders(facts)
        rows = {row.id: (key, row) for key, row in readings.reading_rows(self._connection, self._id).items()}
        stands = facts.standing is not None
        waiting = proposing.waiting(self._connection, episode, proposals.c.source == self._case.source)
        referral = facts.referral
        return Answer(
            fate=Fate.TAKEN,
            has_originals=self._search.has_originals,
            corrected=self._corrected,
            being_graded=any(p.pending for p in facts.photographs) and any(one.unconfirmed for one in contenders),
            readings=[readings.to_send(self._connection, *rows[review.id], facts) for review in contenders],
            stands=stands,
            settled=stands and not (contenders[0].unconfirmed or facts.disputed or facts.held_tier),
            disputed=episode.disputed or (facts.disputed and not stands),
            referral=referral and SentReferral.of(referral),
            absent=sorted(facts.history.absent),
            marks=list(marks.stated(self._connection, episode)),
            waiting=sorted(
                {proposal.subject for proposal in waiting}
                | {*marks.waiting(self._connection, episode, self._case.marks), *[CORRECTION] * bool(facts.held_tier)}
            ),
        )

    def _record(self, action: str, **detail: object) -> None:
        self._touched.add(self._id)
        site_id = self._search.batch.site_id
        audit.record(self._connection, action, episode_id=self._id, site_id=site_id, detail=detail)

    def _episode(self, episode_id: int | None = None) -> Row[Any]:
        return self._connection.execute(select(episodes).where(episodes.c.id == (episode_id or self._id))).one()

    def _facts(self, episode_id: int | None = None) -> Facts:
        return load_facts(self._connection, self._episode(episode_id))
