"""How readers and photographers are doing, over the programme's latest readings and photographs."""

from collections import Counter, defaultdict
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, func, select

from retinaq.services.http.roles import Caller
from retinaq.services.worklist.review import READER
from retinaq.shared.database.access import users
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import Status
from retinaq.shared.triage.reading import State

LATEST_READINGS, LATEST_PHOTOGRAPHS = 10_000, 50_000
_Reading = Row[*tuple[Any, ...]]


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
    found = reviews.c["referable", "left_grade", "right_grade", "model_referable", "answer_hidden"]
    return list(
        connection.execute(
            select(*reviews.c["id", "episode_id", "user_id", "step"], *found, READER, episodes.c.decision_id)
            .select_from(reviews.join(users).join(episodes, episodes.c.id == reviews.c.episode_id))
            .where(reviews.c.id > newest - LATEST_READINGS, episodes.c.state == State.REVIEWED.value)
            .where(caller.site_filter(episodes.c.site_id + 0))  # the sum keeps the planner on the latest readings
            .order_by(reviews.c.id)
        )
    )


def _readers(readings: list[_Reading]) -> list[Reader]:
    by_id = {reading.id: reading for reading in readings}
    by_case: dict[int, dict[tuple[int, str], _Reading]] = defaultdict(dict)
    for reading in readings:  # a reader's last word on a case stands for them
        by_case[reading.episode_id][reading.user_id, reading.reader] = reading
    readers: dict[tuple[int, str], Reader] = {}
    for own in by_case.values():
        for who, reading in own.items():
            reader = readers.get(who) or readers.setdefault(who, Reader(name=reading.reader))
            reader.cases += 1
            final = by_id.get(reading.decision_id)
            if final and len(own) > 1 and (reading is not final or reading.step == State.SECOND_READ):
                reader.compared += 1
                reader.same_referral += reading.referable == final.referable
                reader.same_grades += (reading.left_grade, reading.right_grade) == (final.left_grade, final.right_grade)
                reader.missed += final.referable and not reading.referable
    return sorted(readers.values(), key=lambda reader: (-reader.cases, reader.name))


def _uploaders(connection: Connection, caller: Caller) -> list[Uploader]:
    newest = connection.scalar(select(func.max(jobs.c.id))) or 0
    ungradable = func.count().filter(jobs.c.status == Status.UNGRADABLE)
    graded = func.count().filter(jobs.c.status == Status.GRADED)
    rows = connection.execute(
        select(users.c.name, (graded + ungradable).label("photographs"), ungradable.label("ungradable"))
        .select_from(jobs.join(batches).outerjoin(users, users.c.id == jobs.c.uploaded_by))
        .where(jobs.c.id > newest - LATEST_PHOTOGRAPHS, caller.site_filter(batches.c.site_id + 0))
        .group_by(users.c.id, users.c.name)
    )
    found = [Uploader(**row._asdict()) for row in rows if row.photographs]
    return sorted(found, key=lambda uploader: -uploader.ungradable / uploader.photographs)
