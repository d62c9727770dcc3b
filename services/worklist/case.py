"""Everything that a reader needs to decide one episode."""

from datetime import date
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from retinaq.services.http.roles import Caller
from retinaq.services.worklist.blinding import is_blind
from retinaq.services.worklist.episodes import EPISODES, find_episode
from retinaq.services.worklist.explanation import doubt_in_words, evidence_in_words
from retinaq.services.worklist.listing import Entry, entries, first_pictures
from retinaq.services.worklist.pictures import picture_url
from retinaq.services.worklist.referrals import Call, Referral, load_calls
from retinaq.services.worklist.reports import Report, load_reports
from retinaq.services.worklist.review import Review, version_of
from retinaq.services.worklist.suggestion import SIDES, recommend, suspicion_beyond, worst_first
from retinaq.shared.assessment import Assessment
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import calls
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import results
from retinaq.shared.domain import Laterality, Picture, Status, Tier
from retinaq.shared.triage.episode import history_of
from retinaq.shared.triage.evidence import Concern, Photograph
from retinaq.shared.triage.reading import Action, EyeReading

_EARLIER_SHOWN = 20


class CasePhotograph(BaseModel):
    id: int = Field(description="Its job")
    batch_id: int
    file: str
    camera: str | None
    status: Status
    reason: str
    eye: Laterality | None
    side_in_conflict: bool
    is_new: bool = Field(description="Whether it came after the last decision")
    assessment: Assessment | None
    evidence: list[str]
    doubt: str
    thumbnail: str | None
    preview: str | None
    overlay: str | None
    original: str | None


class Eye(BaseModel):
    acuity: float | None = Field(description="Decimal Snellen")
    absent: bool
    suggested: EyeReading = Field(description="The model's findings, or the decision where one stands")
    suspected: Literal["severe", "referable"] | None = Field(description="What the model fears beyond `suggested`")
    photographs: list[int] = Field(description="The worst first")


class Screening(BaseModel):
    id: int
    started_on: date
    tier: Tier
    reason: str
    reviewed: bool
    referral: Referral | None
    thumbnails: dict[Laterality, str]


class Case(Entry):
    version: str = Field(description="Send it back with a review")
    sex: str | None
    birth_date: date | None
    age: int | None
    phone: str | None
    concerns: list[Concern]
    eyes: dict[Laterality, Eye]
    recommended: Action = Field(description="The referral that the suggested findings call for")
    photographs: list[CasePhotograph]
    blind: bool = Field(description="Whether a first read, and what followed from it, is withheld from you")
    decision_id: int | None
    reviews: list[Review]
    referrals: list[Referral]
    calls: list[Call]
    other_screenings: list[Screening]


def load_case(connection: Connection, caller: Caller, episode_id: int) -> Case:
    episode = find_episode(connection, caller, episode_id)
    report, *others = load_reports(connection, [episode, *_other_episodes(connection, episode)])
    history, suggested = history_of(episode), report.suggested_eyes
    blind = is_blind(connection, caller, episode_id)
    eyes = {
        side: Eye(
            acuity=getattr(episode, f"acuity_{side}"),
            absent=side in history.absent,
            suggested=suggested[side],
            suspected=suspicion_beyond(suggested[side], worst_first(report.photographs, side)),
            photographs=[int(photograph.id) for photograph in worst_first(report.photographs, side)],
        )
        for side in SIDES
    }
    return Case(
        **dict(entries(connection, [episode], report.rules)[0]),
        version=version_of(episode, report.photographs),
        sex=episode.sex,
        birth_date=episode.birth_date,
        age=age_of(episode),
        phone=episode.phone,
        concerns=list(history.concerns),
        eyes=eyes,
        recommended=recommend(suggested, report.photographs, history),
        photographs=_photographs(connection, report),
        blind=blind,
        decision_id=episode.decision_id,
        reviews=[review for review in report.reviews if not blind or review.read_round < episode.read_round],
        referrals=[] if blind else list(report.referrals),
        calls=[] if blind else load_calls(connection, calls.c.episode_id == episode_id),
        other_screenings=[_screening(other) for other in others],
    )


def age_of(episode: Row[Any]) -> int | None:
    """On the day of screening."""
    day, born = episode.started_on, episode.birth_date
    if born:
        return int(day.year - born.year - ((day.month, day.day) < (born.month, born.day)))
    return int(day.year - episode.birth_year) if episode.birth_year else None


def _other_episodes(connection: Connection, episode: Row[Any]) -> list[Row[Any]]:
    if episode.patient_id is None:
        return []
    others = EPISODES.where(episodes.c.patient_id == episode.patient_id, episodes.c.id != episode.id)
    return list(connection.execute(others.order_by(episodes.c.started_on.desc()).limit(_EARLIER_SHOWN)))


def _screening(report: Report) -> Screening:
    return Screening(
        **report.episode._asdict(),
        reviewed=report.is_final,
        referral=report.referral,
        thumbnails=first_pictures(report.photographs, Picture.THUMBNAIL),
    )


def _photographs(connection: Connection, report: Report) -> list[CasePhotograph]:
    files = select(
        *jobs.c["id", "batch_id", "path", "camera", "original_key"], *results.c["assessment", "pictures_key"]
    )
    files = files.outerjoin(results, results.c.id == jobs.c.result_id).where(jobs.c.episode_id == report.episode.id)
    rows = {str(row.id): row for row in connection.execute(files)}
    new = report.decision.reading.seen.unread(report.photographs) if report.decision else []
    return [_photograph(photograph, rows[photograph.id], is_new=photograph in new) for photograph in report.photographs]


def _photograph(photograph: Photograph, row: Row[Any], *, is_new: bool) -> CasePhotograph:
    assessment = Assessment.model_validate_json(row.assessment) if row.assessment else None
    pictures = {picture: picture_url(row.id, picture) for picture in Picture if row.pictures_key}
    return CasePhotograph(
        id=row.id,
        batch_id=row.batch_id,
        file=row.path,
        camera=row.camera,
        status=photograph.status,
        reason=photograph.reason,
        eye=photograph.eye,
        side_in_conflict=photograph.side_in_conflict,
        is_new=is_new,
        assessment=assessment,
        evidence=evidence_in_words(assessment) if assessment else [],
        doubt=doubt_in_words(assessment) if assessment else "",
        thumbnail=pictures.get(Picture.THUMBNAIL),
        preview=pictures.get(Picture.PREVIEW),
        overlay=pictures.get(Picture.OVERLAY),
        original=picture_url(row.id, "original") if row.original_key else None,
    )
