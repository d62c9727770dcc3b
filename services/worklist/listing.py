"""The worklist: episodes in triage order, a page at a time."""

import base64
from collections.abc import Sequence
from datetime import date, datetime
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, BaseModel, Field, FiniteFloat, TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, false, func, or_, select, tuple_

from retinaq.services.http.fields import Line, RowId
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import EPISODES, Scope, is_claimed
from retinaq.services.worklist.pictures import picture_url
from retinaq.services.worklist.search import of_patients_like
from retinaq.shared.database.access import users
from retinaq.shared.database.columns import now
from retinaq.shared.database.register import episodes
from retinaq.shared.domain import DmeRisk, Grade, Laterality, Picture, Status, Tier
from retinaq.shared.refusal import Refusal
from retinaq.shared.triage.episode import load_rules, photographs_by_episode
from retinaq.shared.triage.evidence import SIDES, Photograph, worst_first
from retinaq.shared.triage.programme import Rules
from retinaq.shared.triage.reading import State
from retinaq.shared.triage.tiers import RANKS, REVIEWED_RANK

ORDER = (episodes.c.rank, episodes.c.severity.desc(), episodes.c.waiting_since, episodes.c.id)
TIER_OF_RANK = {rank + extra: tier for tier in Tier for rank in RANKS[tier] for extra in (0, REVIEWED_RANK)}

_Position = tuple[Annotated[int, Field(ge=0, le=2 * REVIEWED_RANK)], FiniteFloat, AwareDatetime, RowId]
_POSITION: TypeAdapter[_Position] = TypeAdapter(_Position)


class Filter(Scope):
    tier: Tier | None = None
    state: Literal["unread", "second_read", "arbitration", "overdue", "reviewed", "any"] | None = Field(
        None, description="Without it, every unreviewed episode or, in a search, every episode"
    )
    search: Line | None = Field(None, description="Part of a patient's ID, name or telephone number")

    def matching(self, connection: Connection, caller: Caller, rules: Rules) -> list[ColumnElement[bool]]:
        """Every condition but the one on rank, which `ranks` gives."""
        found = self.conditions(caller)
        if self.state == "overdue":
            found.append(is_overdue(rules))
        elif self.state in (State.UNREAD, State.SECOND_READ, State.ARBITRATION):
            found.append(episodes.c.state == self.state)
        if self.search:
            found.append(of_patients_like(connection, self.search))
        return found

    @property
    def ranks(self) -> list[int]:
        both = self.state == "any" or (self.state is None and self.search is not None)
        return [
            rank
            for rank, tier in TIER_OF_RANK.items()
            if self.tier in (None, tier) and (both or (rank >= REVIEWED_RANK) == (self.state == "reviewed"))
        ]


class WorklistQuery(Filter):
    cursor: Line | None = Field(None, description="The `next` of the page before")
    limit: int = Field(50, ge=1, le=500)


class Entry(BaseModel):
    id: int
    patient: str | None = Field(description="The ID as the user gave it; null while unidentified")
    name: str | None
    phone: str | None
    file: str | None = Field(description="Only while unidentified")
    variant: int | None = Field(description="Above 0 while it is undecided whether this is the ID's known patient")
    site_id: int
    site: str
    started_on: date
    tier: Tier
    reason: str
    grade: Grade | None = Field(description="Of the worse eye")
    dme: DmeRisk | None
    severity: float
    state: State
    waiting_since: datetime
    due_at: datetime | None = Field(description="When it must have been read; null if it needs no reader")
    overdue: bool
    claimant: str | None = Field(description="Who has it open")
    thumbnails: dict[Laterality, str]


class Worklist(BaseModel):
    items: list[Entry]
    next: str | None


class Urgent(BaseModel):
    count: int
    stamp: str = Field(description="Changes when the unread urgent cases do")


def is_overdue(rules: Rules) -> ColumnElement[bool]:
    late = (
        episodes.c.rank.in_(RANKS[tier]) & (episodes.c.waiting_since < now() - allowed)
        for tier in Tier
        if (allowed := rules.time_to_read(tier))
    )
    return or_(false(), *late)


def worklist(connection: Connection, caller: Caller, query: WorklistQuery) -> Worklist:
    rules = load_rules(connection)
    matching = select(episodes.c.id).where(*query.matching(connection, caller, rules)).order_by(*ORDER)
    ids: list[int] = []
    for stretch in _stretches_after(query.cursor, query.ranks):
        if len(ids) <= query.limit:
            ids += connection.scalars(matching.where(stretch).limit(query.limit + 1 - len(ids)))
    rows = connection.execute(EPISODES.where(episodes.c.id.in_(ids[: query.limit])).order_by(*ORDER)).all()
    return Worklist(items=entries(connection, rows, rules), next=_cursor(rows[-1]) if len(ids) > query.limit else None)


def count_by_tier(connection: Connection, caller: Caller, wanted: Filter) -> dict[Tier, int]:
    """How many episodes of each tier the rest of the filter leaves."""
    wanted = wanted.model_copy(update={"tier": None})
    counting = select(episodes.c.rank, func.count()).where(episodes.c.rank.in_(wanted.ranks)).group_by(episodes.c.rank)
    counts = dict.fromkeys(Tier, 0)
    for rank, count in connection.execute(counting.where(*wanted.matching(connection, caller, load_rules(connection)))):
        counts[TIER_OF_RANK[rank]] += count
    return counts


def unread_urgent(connection: Connection, caller: Caller) -> Urgent:
    urgent = (episodes.c.rank.in_(RANKS[Tier.URGENT]), *Scope().conditions(caller))
    count, total = connection.execute(select(func.count(), func.sum(episodes.c.id)).where(*urgent)).one()
    return Urgent(count=count, stamp=f"{count}-{total or 0}")


def entries(connection: Connection, rows: Sequence[Row[Any]], rules: Rules) -> list[Entry]:
    """Rows of `EPISODES` as the worklist shows them."""
    moment = now()
    photographs = photographs_by_episode(connection, (row.id for row in rows))
    claims = {row.id: row.claimed_by for row in rows if is_claimed(row, rules)}
    readers = select(*users.c["id", "name"]).where(users.c.id.in_(claims.values()))
    names = {reader.id: reader.name for reader in connection.execute(readers)} if claims else {}
    found = []
    for row in rows:
        due_at = None if row.state == State.REVIEWED else rules.read_by(row.tier, row.waiting_since)
        extras = {
            "due_at": due_at,
            "overdue": due_at is not None and due_at < moment,
            "claimant": names.get(claims.get(row.id)),
            "thumbnails": first_pictures(photographs[row.id], Picture.THUMBNAIL),
        }
        found.append(Entry.model_validate(row._asdict() | extras))
    return found


def first_pictures(photographs: Sequence[Photograph], picture: Picture) -> dict[Laterality, str]:
    """The address of a picture of each eye's worst photograph."""
    return {side: picture_url(shown.id, picture) for side, shown in shown_photographs(photographs).items()}


def shown_photographs(photographs: Sequence[Photograph]) -> dict[Laterality, Photograph]:
    pictured = [p for p in photographs if p.status is not Status.FAILED]
    return {side: worst[0] for side in SIDES if (worst := worst_first(pictured, side))}


def _cursor(row: Row[Any]) -> str:
    return base64.urlsafe_b64encode(_POSITION.dump_json((row.rank, row.severity, row.waiting_since, row.id))).decode()


def _stretches_after(cursor: str | None, ranks: list[int]) -> list[ColumnElement[bool]]:
    """What follows a cursor, as ranges of the index, so that the last page costs what the first does."""
    if cursor is None:
        return [episodes.c.rank.in_(ranks)]
    try:
        rank, severity, waiting_since, episode_id = _POSITION.validate_json(base64.urlsafe_b64decode(cursor))
        waiting_since = waiting_since.astimezone(now().tzinfo)
    except (ValueError, OverflowError):
        raise Refusal("The cursor is not one that this server gave out.") from None
    same_rank = episodes.c.rank.in_({rank} & set(ranks))
    waited_less = tuple_(episodes.c.waiting_since, episodes.c.id) > (waiting_since, episode_id)
    return [
        same_rank & (episodes.c.severity == severity) & waited_less,
        same_rank & (episodes.c.severity < severity),
        episodes.c.rank.in_([later for later in ranks if later > rank]),
    ]
