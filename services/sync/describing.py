"""What a laptop tells its centre of one case."""

from typing import Any

from sqlalchemy import Connection, Row, select

from retinaq.services.sync import cautions, marks, readings
from retinaq.services.sync.schemas import Change, SentBooking, SentCall, SentCase, SentConsent, SentReferral, digest
from retinaq.services.worklist.proposals import ABSENT, BOOKING, PRESENT, REFERRAL
from retinaq.services.worklist.referrals import load_calls
from retinaq.shared.database import register as tables
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import calls
from retinaq.shared.database.messages import consents
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.outbox import last_told
from retinaq.shared.register import entries
from retinaq.shared.register.details import PARTICULARS, Details
from retinaq.shared.triage.episode import load_facts
from retinaq.shared.triage.evidence import SIDES
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.marks import PatientStatus
from retinaq.shared.triage.reading import Outcome

type Values = dict[str, list[Any]]
"""By subject, as JSON. The first of each list is the `value` of its `Change`."""


def describe(connection: Connection, episode: Row[Any]) -> SentCase | None:
    """None for a case that belongs to no batch, and so cannot be sent."""
    files_by_job = readings.files_of(connection, jobs.c.episode_id == episode.id)
    files = list(files_by_job.values())
    rows = entries.find(connection, tables.entries.c.episode_id == episode.id)
    batch = files[0].batch if files else _batch_of_unphotographed(connection, episode, rows)
    if batch is None:
        return None
    facts, read = load_facts(connection, episode), readings.reading_rows(connection, episode.id)
    source = digest(episode.id, episode.created_at)
    former = [one for one in facts.referrals if one is not facts.referral and one.outcome is not Outcome.WITHDRAWN]
    said = connection.execute(select(consents).where(consents.c.episode_id == episode.id).order_by(consents.c.id))
    return SentCase(
        batch=batch,
        known=_person(connection, episode).over(entries.summed_up(row.details for row in rows)),
        created_at=episode.created_at,
        files=files,
        source=source,
        held=list(read),
        readings=[
            readings.to_send(connection, key, row, facts)
            for key, row in read.items()
            if row.read_round != readings.FROM_CENTRE
        ],
        referrals=[SentReferral.of(one) for one in (*former, facts.referral) if one],
        calls=[
            SentCall(caller=call.caller, made_at=call.created_at, note=call.note)
            for call in load_calls(connection, calls.c.episode_id == episode.id)
        ],
        consents=[SentConsent(made_at=one.created_at, phone=one.phone, given=one.given) for one in said.all()],
        told=last_told(connection, episode.id).get("advice"),
        cautions=cautions.to_send(connection, episode.id, facts.photographs, files_by_job),
        absent=sorted(facts.history.absent),
        changes=_changes(source, episode.agreed, values_of(facts)),
        marks=marks.to_send(connection, episode),
        is_marked=facts.presence.status is not PatientStatus.ACTIVE or facts.own_recall is not None,
    )


def values_of(facts: Facts) -> Values:
    """What the two ends may each change. `episodes.agreed` keeps these from one push to the next."""
    values: Values = {side.value: [ABSENT if side in facts.history.absent else PRESENT] for side in SIDES}
    if referral := facts.referral:
        values[REFERRAL] = [referral.outcome.value, referral.id, referral.action.value, str(referral.closed_at)]
        values[BOOKING] = [
            BOOKING,
            referral.id,
            referral.model_dump(mode="json", include=set(SentBooking.model_fields)),
        ]
    return values


def _changes(source: str, agreed: dict[str, Any], values: Values) -> list[Change]:
    """A change that waits keeps its key. `turn` gives a new one to a value that comes back after another."""
    changes = []
    for subject, value in values.items():
        before, waiting = agreed.get("values", {}).get(subject, [PRESENT]), agreed.get("waiting", {})
        key, same_referral = digest(source, agreed.get("turn", 0), subject, value), before[1:2] == value[1:2]
        if subject == BOOKING:
            was = SentBooking(**before[2]) if same_referral else SentBooking()
            if SentBooking(**value[2]) != was:
                changes.append(Change(key=key, subject=subject, value=BOOKING, was=was))
        elif value[0] == Outcome.DIED:  # that is for the patient's mark to do, at either end
            if not same_referral:
                changes.append(Change(key=key, subject=subject, value=Outcome.OPEN.value))
        elif value != before:
            reopens = subject == REFERRAL and same_referral and before[0] not in (Outcome.OPEN, Outcome.DIED)
            changes.append(Change(key=key, subject=subject, value=value[0], reopens=reopens))
        elif subject in waiting:
            changes.append(Change(key=waiting[subject], subject=subject, value=value[0]))
    return changes


def _person(connection: Connection, episode: Row[Any]) -> Details:
    record = connection.execute(select(patients).where(patients.c.id == episode.patient_id)).first()
    said = {name: getattr(record, name) for name in ("folder", *PARTICULARS) if record}
    return Details(patient=record and record.identifier, captured_on=episode.started_on, **said)


def _batch_of_unphotographed(connection: Connection, episode: Row[Any], rows: list[entries.Entry]) -> str | None:
    """One whose photographs were all someone else's has no row either, and goes with its site's latest batch."""
    listed_in = [row.batch_id for row in rows if row.batch_id]
    which = batches.c.id.in_(listed_in) if listed_in else (batches.c.site_id == episode.site_id)
    latest = select(batches.c.key).where(which).order_by(batches.c.withdrawn_at.is_not(None), batches.c.id.desc())
    return connection.scalar(latest.limit(1))


def describe_again(connection: Connection, episode_id: int) -> SentCase | None:
    episode = connection.execute(select(episodes).where(episodes.c.id == episode_id)).first()
    return describe(connection, episode) if episode else None
