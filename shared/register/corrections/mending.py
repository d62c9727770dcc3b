"""The steps of which every correction is made, and what follows from them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Row, Table, bindparam, delete, exists, select, update

from retinaq.shared.changes import note_merge
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import calls, findings, papers, patient_marks, referrals, reviews
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.messages import consents
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.domain import Status, Tier
from retinaq.shared.register import entries
from retinaq.shared.register.corrections import holding
from retinaq.shared.register.corrections.photographs import details_of
from retinaq.shared.register.details import PARTICULARS, Details, Identity
from retinaq.shared.register.enrolment import Register
from retinaq.shared.triage.episode import (
    load_facts,
    load_findings,
    load_rules,
    lock_patients,
    retriage_patients,
    with_copies_of,
)
from retinaq.shared.triage.findings import Finding
from retinaq.shared.triage.reading import Outcome
from retinaq.shared.triage.referrals import follow_photographs
from retinaq.shared.triage.tiers import is_below, most_urgent

OF_THE_VISIT = (reviews, referrals, calls, papers, proposals, consents, patient_marks)
"""The tables whose rows stay with an episode when its photographs leave, and go along when it joins another."""

_PLACE = update(jobs).where(jobs.c.id == bindparam("job"))
_TIERS = select(*episodes.c["id", "tier", "held_tier"], patients.c.identifier).select_from(episodes.outerjoin(patients))


class Lowered(BaseModel):
    """An episode whose tier fell."""

    episode: int
    patient: str | None = None
    before: Tier
    after: Tier | None = Field(description="Null when nothing is left of it")

    def __str__(self) -> str:
        whose = f"Patient {self.patient}" if self.patient else f"Case {self.episode}"
        return f"{whose} goes from {self.before} to {self.after or 'no photograph and no case'}."


def _placed(job: Row[Any], identity: Identity, details: Details, episode_id: int | None) -> dict[str, object]:
    said = {"identity": identity.dump(), "eye": details.eye, "captured_on": details.captured_on}
    return {"job": job.id, "episode_id": episode_id, **said}


class Mending:
    """One correction under way. Nothing is triaged, and no referral is changed, until `finish`."""

    def __init__(self, register: Register, *, unconfirmed_by: int | None = None) -> None:
        """`unconfirmed_by` is the user of a laptop whose word may lower no alarm."""
        self.register, self.connection = register, register.connection
        self._unconfirmed_by = unconfirmed_by
        self._episodes: set[int] = set()
        self._patients: set[int] = set()
        self._mistaken: set[int] = set()
        self._vacated: set[int] = set()
        self._received: set[int] = set()  # the episodes whose photographs have a new owner
        self._departed: dict[int, list[Finding]] = defaultdict(list)  # for each episode whose findings changed

    def touch(self, episode_ids: Iterable[int | None]) -> None:
        """Have these episodes triaged again."""
        self._episodes.update(filter(None, episode_ids))

    def mistake(self, patient_id: int | None) -> None:
        """The patient may be no more than a slip of the pen, so their record goes if it is left with no episode."""
        if patient_id:
            self._mistaken.add(patient_id)
            self._patients.add(patient_id)

    def episode_for(self, job: Row[Any], patient_id: int | None, day: date) -> int | None:
        """Where a photograph of this patient and day belongs. A rejected file of nobody's is no case."""
        if patient_id is None and job.status is Status.REJECTED and not job.referable:
            was_read = select(exists().where(findings.c.job_id == job.id))
            if not self.connection.scalar(was_read):
                return None
        return self.register.join_episode(patient_id, day) or self.register.start_episode(patient_id, day)

    def place(self, job: Row[Any], identity: Identity, episode_id: int | None) -> None:
        """Put a photograph into an episode, under what is now said of it. Its findings go with it."""
        self.connection.execute(_PLACE, _placed(job, identity, details_of(job, identity), episode_id))
        self.touch([job.episode_id, episode_id])
        if episode_id == job.episode_id:
            return
        if episode_id:
            self._received.add(episode_id)
        if job.episode_id:
            self._vacated.add(job.episode_id)
        if job.patient_id:
            self._patients.add(job.patient_id)
        if moving := load_findings(self.connection, jobs.c.id == job.id):
            if job.episode_id:
                self._departed[job.episode_id] += moving
            if episode_id:
                self._departed.setdefault(episode_id, [])

    def leave_in_place(self, photographs: Sequence[tuple[Row[Any], Identity, Details]]) -> None:
        """`place` each of these jobs in the episode that it is in. Its details are what the identity comes to."""
        if photographs:
            self.connection.execute(_PLACE, [_placed(*one, one[0].episode_id) for one in photographs])
            self.touch(job.episode_id for job, _, _ in photographs)

    def hand_over(self, episode_id: int, patient_id: int | None, day: date) -> int:
        """Give a patient a whole episode, with all that it holds. Returns it, or the one of theirs that it joined."""
        self.mistake(self._episode(episode_id).patient_id)
        target = self.register.join_episode(patient_id, day)
        if target is None:
            changes = {"patient_id": patient_id, "started_on": day}
            self.connection.execute(update(episodes).where(episodes.c.id == episode_id).values(changes))
        elif target != episode_id:
            entries.move(self.connection, episode_id, target)
            self.merge(episode_id, target)
        self.touch([target or episode_id])
        self._received.add(target or episode_id)
        return target or episode_id

    def merge(self, source_id: int, target_id: int) -> None:
        """Make two episodes one. The source's decision saw only part of it, so its findings remain and it does not."""
        source, target = self._episode(source_id), self._episode(target_id)
        was_read = self._has(source_id, reviews)
        for table in (jobs, *OF_THE_VISIT):
            self.connection.execute(update(table).where(table.c.episode_id == source_id).values(episode_id=target_id))
        joined = {
            "left_absent": source.left_absent or target.left_absent,
            "right_absent": source.right_absent or target.right_absent,
        }
        if source.held_tier:
            joined["held_tier"] = most_urgent(source.held_tier, target.held_tier or source.held_tier)
            holding.join_waiting(self.connection, target_id)
        if was_read:  # its reads must not pass for ones under way in the target
            joined["read_round"] = max(source.read_round, target.read_round) + 1
        self.connection.execute(update(episodes).where(episodes.c.id == target_id).values(joined))
        self.connection.execute(delete(episodes).where(episodes.c.id == source_id))
        note_merge(self.connection, source_id, target_id)
        self._departed.pop(source_id, None)
        self._departed.setdefault(target_id, [])
        self.touch([target_id])

    def has_been_followed_up(self, episode_id: int) -> bool:
        """Whether the patient has been given a paper, called, asked for consent, marked, or had an outcome recorded."""
        ended = referrals.c.outcome.not_in([Outcome.OPEN.value, Outcome.WITHDRAWN.value])
        spoken_to = any(self._has(episode_id, table) for table in (calls, papers, consents, patient_marks))
        return spoken_to or self._has(episode_id, referrals, ended)

    def must_keep_alarm(self, episode_id: int) -> bool:
        return self._unconfirmed_by is not None and self._episode(episode_id).tier in (Tier.URGENT, Tier.REFER)

    def release(self, episode: Row[Any], departed: list[Finding]) -> None:
        """Let a laptop's correction lower the alarm that was held, now that a clinician has agreed."""
        holding.release(self.connection, episode)
        self._departed[episode.id] += departed
        self.vacate([episode.id], [])
        if episode.patient_id:
            self._patients.add(episode.patient_id)

    def is_marked(self, episode_id: int) -> bool:
        return self._has(episode_id, patient_marks)

    def finish(self) -> list[Lowered]:
        """Let referrals follow the findings, drop what is left empty, and triage all that it bears on."""
        if not (self._episodes or self._patients):
            return []
        self.touch(with_copies_of(self.connection, self._received))
        owners = self.connection.scalars(select(episodes.c.patient_id).where(episodes.c.id.in_(self._episodes)))
        bearing = {*self._patients, *filter(None, owners)}
        related = episodes.c.id.in_(lock_patients(self.connection, bearing, self._episodes))
        # Whoever corrects one site's record learns nothing of what that does to a linked record at another.
        own = (episodes.c.site_id + 0 == self.register.site_id) | episodes.c.id.in_(self._episodes)
        before = self.connection.execute(_TIERS.where(related, own, episodes.c.decision.is_not(None))).all()
        self._follow_findings()
        self._hold_alarms([row for row in before if row.id in self._episodes])
        for episode_id in sorted(self._vacated):
            self._drop_if_empty(episode_id)
        for patient_id in sorted(self._patients):
            self._drop_if_unseen(patient_id)
        retriage_patients(self.connection, bearing, self.connection.scalars(select(episodes.c.id).where(related)).all())
        after = {row.id: row.tier for row in self.connection.execute(_TIERS.where(related))}
        return [
            Lowered(episode=row.id, patient=row.identifier, before=row.tier, after=after.get(row.id))
            for row in before
            if (is_below(after[row.id], row.tier) if row.id in after else row.tier in (Tier.URGENT, Tier.REFER))
        ]

    def vacate(self, episode_ids: Iterable[int], patient_ids: Iterable[int]) -> None:
        """Have these episodes and patients dropped, if nothing is left of them."""
        self._vacated.update(episode_ids)
        self.touch(self._vacated)
        for patient_id in patient_ids:
            self.mistake(patient_id)

    def _follow_findings(self) -> None:
        changed = select(episodes).where(episodes.c.id.in_(self._departed))
        for episode in self.connection.execute(changed).all():
            facts, departed = (
                load_facts(self.connection, episode),
                [] if self._unconfirmed_by else self._departed[episode.id],
            )
            follow_photographs(self.connection, episode.id, facts, departed, load_rules(self.connection))

    def _hold_alarms(self, before: Iterable[Row[*tuple[Any, ...]]]) -> None:
        for row in before:
            if row.held_tier:
                holding.release_if_needless(self.connection, self._episode(row.id))
            if self._unconfirmed_by and row.tier in holding.HELD_TIERS:
                departed = self._departed.get(row.id, [])
                holding.hold_if_lowered(self.connection, self._episode(row.id), departed, self._unconfirmed_by)

    def _drop_if_empty(self, episode_id: int) -> None:
        """An episode with no photographs stays in view if anyone has acted on it, or if its history asks for it."""
        standing = referrals.c.outcome != Outcome.WITHDRAWN.value
        in_use = any(self._has(episode_id, table) for table in (jobs, reviews, calls, papers, consents, patient_marks))
        held = select(episodes.c.held_tier).where(episodes.c.id == episode_id)
        in_use = in_use or self.connection.scalar(held) is not None
        if not (in_use or self._has(episode_id, referrals, standing)) and entries.release(self.connection, episode_id):
            self.connection.execute(delete(referrals).where(referrals.c.episode_id == episode_id))
            self.connection.execute(delete(episodes).where(episodes.c.id == episode_id))

    def _drop_if_unseen(self, patient_id: int) -> None:
        """Someone with a name or a telephone number is real, even when their photographs were another's."""
        unseen = ~exists().where(episodes.c.patient_id == patient_id)
        record = self.connection.execute(select(patients).where(patients.c.id == patient_id, unseen)).first()
        if record is None:
            return
        if any(getattr(record, name) for name in PARTICULARS) and not (patient_id in self._mistaken or record.variant):
            return
        self.connection.execute(delete(patients).where(patients.c.id == patient_id))
        if record.variant == 0 and (others := self.register.namesakes(record.identifier)):
            self.connection.execute(update(patients).where(patients.c.id == others[0].id).values(variant=0))

    def _episode(self, episode_id: int) -> Row[Any]:
        return self.connection.execute(select(episodes).where(episodes.c.id == episode_id)).one()

    def _has(self, episode_id: int, table: Table, *which: ColumnElement[bool]) -> bool:
        return bool(self.connection.scalar(select(exists().where(table.c.episode_id == episode_id, *which))))
