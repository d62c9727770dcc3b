"""A reading as it travels, and as it is stored by the installation that receives it."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, insert, select

from retinaq.services.sync.schemas import File, Measures, SentReading, Shown, digest
from retinaq.services.worklist.review import READER
from retinaq.shared.database.access import users
from retinaq.shared.database.batches import batches, jobs
from retinaq.shared.database.clinic import findings, reviews
from retinaq.shared.database.columns import now
from retinaq.shared.domain import Status
from retinaq.shared.triage.conflicts import is_outweighed
from retinaq.shared.triage.episode import PHOTOGRAPHS, photograph_of, review_of, save_findings
from retinaq.shared.triage.evidence import Photograph
from retinaq.shared.triage.facts import Facts
from retinaq.shared.triage.findings import findings_of
from retinaq.shared.triage.reading import Reading, Review, Seen

FROM_LAPTOP, FROM_CENTRE = 0, -1
"""The `read_round` of a reading that was made elsewhere. No read under way has either."""
NO_REVIEW = -1
"""The `review_id` of a referral that came without its reading."""

type Sight = Sequence[tuple[int | None, Shown]]
"""What a reader was shown, each with its job here, if it has one."""


def reading_rows(connection: Connection, episode_id: int) -> dict[str, Row[Any]]:
    """An episode's readings by their keys, in the order that they came."""
    own = select(reviews, READER).join(users).where(reviews.c.episode_id == episode_id).order_by(reviews.c.id)
    return {row.key or digest(row.created_at, row.reading, row.note): row for row in connection.execute(own)}


def files_of(connection: Connection, which: ColumnElement[bool]) -> dict[int, File]:
    found = select(*jobs.c["id", "path", "sha256", "original_key"], batches.c.key).join(batches).where(which)
    return {
        row.id: File(batch=row.key, path=row.path, sha256=row.sha256, stored=bool(row.original_key))
        for row in connection.execute(found.order_by(jobs.c.id))
    }


def to_send(connection: Connection, key: str, row: Row[Any], facts: Facts) -> SentReading:
    reading = review_of(row).reading
    seen = {int(job): eye for job, eye in reading.seen.sides.items()}
    files, photographs = files_of(connection, jobs.c.id.in_(seen)), _photographs(connection, seen)
    detected = {job: photograph.detected_eye for job, photograph in photographs.items()}
    return SentReading(
        key=key,
        reader=row.reader,
        made_at=row.created_at,
        step=row.step,
        provisional=row.unconfirmed or any(read.id == row.id for read in facts.under_way),
        carried=any(finding.review_id == row.id for finding in facts.carried),
        left=reading.left,
        right=reading.right,
        action=reading.action,
        other_findings=row.other_findings,
        note=row.note,
        earlier_notes=row.earlier_notes,
        shown=[
            Shown(file=files.get(job), stated_eye=eye, shown_side=eye or detected.get(job)) for job, eye in seen.items()
        ],
        concerns=list(reading.seen.concerns),
        measures=Measures(**{name: getattr(row, name) for name in Measures.model_fields}),
    )


def as_review(sent: SentReading, sight: Sight) -> Review:
    """Before it is stored. A photograph that is not here counts as one that has left the case."""
    seen = Seen(sides={name: shown.stated_eye for name, shown in _named(sight)}, concerns=tuple(sent.concerns))
    reading = Reading(left=sent.left, right=sent.right, action=sent.action, seen=seen)
    return Review(0, 0, sent.made_at.date(), reading, tuple(sent.other_findings))


def store(connection: Connection, sent: SentReading, sight: Sight, **columns: object) -> Review:
    """`columns` say into which episode, by which user, from where, and whether it is unconfirmed."""
    saving = insert(reviews).values(
        key=sent.key,
        reader_name=sent.reader,
        created_at=min(sent.made_at, now()),  # a clock that is ahead must not put off a referral
        step=sent.step.value,
        reading=as_review(sent, sight).reading.model_dump_json(),
        other_findings=sent.other_findings,
        note=sent.note,
        earlier_notes=sent.earlier_notes,
        **dict(sent.measures),
        **columns,
    )
    return review_of(connection.execute(saving.returning(reviews)).one())


def place_findings(connection: Connection, review: Review, sight: Sight) -> None:
    """Put on each photograph what was found on it, in whichever case it is now."""
    here = _photographs(connection, [job for job, _ in sight if job])
    as_shown = [
        replace(
            here.get(int(name), Photograph(name, Status.GRADED)),
            stated_eye=shown.stated_eye,
            detected_eye=shown.shown_side,
        )
        for name, shown in _named(sight)
    ]
    for finding in findings_of(review, as_shown, acted_on=True):
        if int(finding.photograph) in here:
            connection.execute(insert(findings), {"job_id": int(finding.photograph), "finding": finding.stored()})


def restore_findings(connection: Connection, facts: Facts, review: Review) -> None:
    """A reading lost its findings when another outweighed or amended it. It needs them again once it is the gravest."""
    if not any(finding.review_id == review.id for finding in facts.findings):
        save_findings(connection, facts, review, decides=False, acted_on=True)


def drop_answered_findings(
    connection: Connection, facts: Facts, review: Review, overruled: Collection[int], spared: int | None = None
) -> None:
    """Remove from the review's photographs the findings that it outweighs, and those of the `overruled` reviews."""
    photographs = {photograph.id: photograph for photograph in facts.photographs}
    kept = {review.id, spared, *(read.id for read in facts.under_way)}
    others = [
        one for one in facts.findings if one.review_id not in kept and one.photograph in review.reading.seen.sides
    ]
    staying = {
        (one.photograph, one.review_id)
        for one in others
        if one.review_id not in overruled and not is_outweighed(one, one.side_on(photographs[one.photograph]), review)
    }
    for photograph, review_id in {(one.photograph, one.review_id) for one in others} - staying:
        of_review = findings.c.finding["review_id"].as_integer() == review_id
        connection.execute(delete(findings).where(findings.c.job_id == int(photograph), of_review))


def _photographs(connection: Connection, job_ids: Iterable[int]) -> dict[int, Photograph]:
    return {row.id: photograph_of(row) for row in connection.execute(PHOTOGRAPHS.where(jobs.c.id.in_(list(job_ids))))}


def _named(sight: Sight) -> list[tuple[str, Shown]]:
    """A photograph that is not here gets a number that no job has."""
    return [(str(job or -place), shown) for place, (job, shown) in enumerate(sight, 1)]
