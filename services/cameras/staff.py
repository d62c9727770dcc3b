"""How readers and photographers are doing, over the programme's latest readings and photographs."""

from collections import Counter, defaultdict
from typing import NamedTuple

from pydantic import BaseModel, Field
from sqlalchemy import Connection, func, select

from retinaq.services.http.roles import Caller
from retinaq.services.worklist.review import READER
from retinaq.shared.database.access import users
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Status
from retinaq.shared.triage.reading import State

LATEST_READINGS, LATEST_PHOTOGRAPHS = 10_000, 50_000


class _Reading(NamedTuple):
    id: int
    episode_id: int
    user_id: int
    step: str
    referable: bool
    left_grade: int | None
    right_grade: int | None
    model_referable: bool
    answer_hidden: bool
    reader: str
    decision_id: int


class Reader(BaseModel):
    name: str
    cases: int = Field(0, description="Decided cases that they read")
    compared: int = Field(0, description="Of those, read by someone else too. Settling others' reads does not count.")
    same_referral: int = Field(0, description="Of the compared, referable or not as in the final decision")
    same_grades: int = 0
    missed: int = Field(0, description="Of the compared, not referable to them and referable in the end")


class Uploader(BaseModel):
    name: str | None = Field(description="Null for files that came before senders were recorded, or with no user")
    photographs: int = Field(description="Graded or ungradable")
    ungradable: int


class WithModel(BaseModel):
    readings: int = 0
    agreed: int = Field(0, description="With the model, on whether the patient is referable")


class StaffQuality(BaseModel):
    readers: list[Reader]
    uploaders: list[Uploader]
    answer_shown: WithModel
    answer_hidden: WithModel = Field(title="Answer hidden")


def staff_quality(connection: Connection, caller: Caller) -> StaffQuality:
    readings = _readings(connection, caller)
    own_steps = (State.UNREAD, State.SECOND_READ)
    agreed = Counter(
        (one.answer_hidden, one.referable == one.model_referable) for one in readings if one.step in own_steps
    )
    by_hiding = {
        hidden: WithModel(readings=agreed[hidden, True] + agreed[hidden, False], agreed=agreed[hidden, True])
        for hidden in (True, False)
    }
    return StaffQuality(
        readers=_readers(readings),
        uploaders=_uploaders(connection, caller),
        answer_shown=by_hiding[False],
        answer_hidden=by_hiding[True],
    )


def _readings(connection: Connection, caller: Caller) -> list[_Reading]:
    """Only of decided cases, so that no count gives away a first read."""
    newest = connection.scalar(select(func.max(reviews.c.id))) or 0
    columns = select(reviews, READER, episodes.c.decision_id).selected_columns
    rows = connection.execute(
        select(*columns[_Reading._fields])
        .select_from(reviews.join(users).join(episodes, episodes.c.id == reviews.c.episode_id))
        .where(reviews.c.id > newest - LATEST_READINGS, episodes.c.state == State.REVIEWED.value)
        .where(caller.site_filter(episodes.c.site_id + 0))  # the sum keeps the planner on the latest readings
        .order_by(reviews.c.id)
    )
    return list(map(_Reading._make, rows.all()))


def _readers(readings: list[_Reading]) -> list[Reader]:
    by_id = {reading.id: reading for reading in readings}
    by_case: dict[int, dict[tuple[int, str], _Reading]] = defaultdict(dict)
    for reading in readings:  # a reader's last word on a case stands for them
        by_case[reading.episode_id][reading.user_id, reading.reader] = reading
    cases = Counter(who for own in by_case.values() for who in own)
    readers = {who: Reader(name=who[1], cases=count) for who, count in cases.items()}
    for own in (own for own in by_case.values() if len(own) > 1):
        for who, reading in own.items():
            reader = readers[who]
            final = by_id.get(reading.decision_id)
            if final and (reading is not final or reading.step == State.SECOND_READ):
                reader.compared += 1
                reader.same_referral += reading.referable == final.referable
                reader.same_grades += (reading.left_grade, reading.right_grade) == (final.left_grade, final.right_grade)
                reader.missed += final.referable and not reading.referable
    return sorted(readers.values(), key=lambda reader: (-reader.cases, reader.name))


def _uploaders(connection: Connection, caller: Caller) -> list[Uploader]:
    newest = connection.scalar(select(func.max(jobs.c.id))) or 0
    ungradable = func.count().filter(jobs.c.status == Status.UNGRADABLE)
    counts = select(jobs.c.uploaded_by, func.count().label("photographs"), ungradable.label("ungradable")).where(
        jobs.c.id > newest - LATEST_PHOTOGRAPHS,
        jobs.c.status.not_in(set(Status) - {Status.GRADED, Status.UNGRADABLE}),  # or SQLite would search by status
    )
    if not caller.all_sites:
        counts = counts.where(
            (jobs.c.batch_id + 0).in_(select(batches.c.id).where(caller.site_filter(batches.c.site_id)))
        )
    by_user = counts.group_by(jobs.c.uploaded_by).subquery()
    rows = connection.execute(
        select(users.c.name, *by_user.c["photographs", "ungradable"])
        .outerjoin_from(by_user, users, users.c.id == by_user.c.uploaded_by)
        .order_by(by_user.c.uploaded_by)
    )
    found = [Uploader(**row._asdict()) for row in rows]
    return sorted(found, key=lambda uploader: -uploader.ungradable / uploader.photographs)
