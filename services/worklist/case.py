"""Everything that a reader needs to decide one episode."""

from datetime import date, datetime
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, select

from retinaq.services.http.roles import Caller
from retinaq.services.worklist.blinding import is_blind
from retinaq.services.worklist.episodes import EPISODES, find_episode
from retinaq.services.worklist.explanation import doubt_in_words, evidence_in_words
from retinaq.services.worklist.linking import Linking, load_linking, of_same_person
from retinaq.services.worklist.listing import Entry, entries, first_pictures
from retinaq.services.worklist.marks import Standing, load_standing
from retinaq.services.worklist.pictures import picture_url
from retinaq.services.worklist.proposals import Proposal, waiting
from retinaq.services.worklist.referrals import Call, load_calls
from retinaq.services.worklist.review import Review, load_reviews, version_of
from retinaq.shared.assessment import Assessment
from retinaq.shared.cameras.profiles import Ring, rings_of
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import calls, reviews
from retinaq.shared.database.corrections import corrections
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import results
from retinaq.shared.domain import Laterality, Picture, Status, Tier
from retinaq.shared.register.corrections.mending import Lowered
from retinaq.shared.register.corrections.operations import Operation
from retinaq.shared.triage.decision import decide
from retinaq.shared.triage.episode import decision_of, load_facts, load_rules, photographs_by_episode
from retinaq.shared.triage.evidence import SIDES, Concern, Photograph, worst_first
from retinaq.shared.triage.eyes import Suspicion, suggested_eyes, suspicion_beyond
from retinaq.shared.triage.facts import Facts, Referral
from retinaq.shared.triage.marks import PatientStatus
from retinaq.shared.triage.reading import Action, EyeReading, OtherFinding, State
from retinaq.shared.triage.reviewing import Opinion, called_for, shown_findings
from retinaq.shared.triage.words import reason_in_words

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
    dust: list[Ring] = Field(description="The x, y and radius of each speck that was divided out, in pixels")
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
    suspected: Suspicion | None = Field(description="What the model fears beyond `suggested`")
    photographs: list[int] = Field(description="The worst first")


class Screening(BaseModel):
    id: int
    site: str
    patient: str
    started_on: date
    tier: Tier
    reason: str
    reviewed: bool
    referral: Referral | None
    patient_status: PatientStatus
    thumbnails: dict[Laterality, str]


class Correction(BaseModel):
    id: int
    created_at: datetime
    operation: Operation
    from_episode: int | None
    to_episode: int | None
    lowered: list[Lowered]
    undone_at: datetime | None
    undoable: bool = Field(description="It is refused all the same if the patients' records have changed since")


class Case(Entry, Linking, Standing):
    version: str = Field(description="Send it back with a review")
    sex: str | None
    birth_date: date | None
    age: int | None
    concerns: list[Concern]
    notes: dict[str, str] = Field(description="The register's other columns, by heading")
    other_findings: list[OtherFinding] = Field(description="What earlier readers noted, and your reading carries over")
    eyes: dict[Laterality, Eye]
    recommended: Action = Field(
        description="The referral that the suggested findings, or a first read that you see, call for"
    )
    photographs: list[CasePhotograph]
    blind: bool = Field(description="Whether a first read, and what followed from it, is withheld from you")
    decision_id: int | None
    reviews: list[Review]
    referrals: list[Referral]
    calls: list[Call]
    proposals: list[Proposal] = Field(description="Outcomes and absent eyes from laptops, which wait for a clinician")
    disputed: bool = Field(description="Whether a laptop's reading waits for a clinician at the centre")
    other_screenings: list[Screening]
    corrections: list[Correction] = Field(description="Those that brought photographs here, or took them away")


def load_case(connection: Connection, caller: Caller, episode_id: int) -> Case:
    episode = find_episode(connection, caller, episode_id)
    facts = load_facts(connection, episode)
    history, suggested = facts.history, suggested_eyes(facts)
    blind = is_blind(connection, caller, episode_id)
    read = load_reviews(connection, reviews.c.episode_id == episode_id)
    start = Opinion(suggested, other_findings=shown_findings(facts))
    if facts.state is State.SECOND_READ and not blind:
        start = Opinion(facts.under_way[0].reading.eyes, other_findings=facts.under_way[0].other_findings)
    alarming = {finding.photograph for finding in facts.carried if finding.action.refers}
    # What a clinician found elsewhere must not hide behind a photograph that the model thinks worse.
    shown = {side: sorted(worst_first(facts.photographs, side), key=lambda p: p.id not in alarming) for side in SIDES}
    eyes = {
        side: Eye(
            acuity=getattr(episode, f"acuity_{side}"),
            absent=side in history.absent,
            suggested=suggested[side],
            suspected=suspicion_beyond(suggested[side], shown[side]),
            photographs=[int(photograph.id) for photograph in shown[side]],
        )
        for side in SIDES
    }
    return Case(
        **dict(entries(connection, [episode], load_rules(connection))[0]),
        **dict(load_linking(connection, caller, episode)),
        **dict(load_standing(connection, episode)),
        version=version_of(episode, facts.photographs),
        sex=episode.sex,
        birth_date=episode.birth_date,
        age=age_of(episode),
        concerns=list(history.concerns),
        notes=episode.notes,
        other_findings=list(shown_findings(facts)),
        eyes=eyes,
        recommended=called_for(facts, start),
        photographs=_photographs(connection, episode_id, facts),
        blind=blind,
        decision_id=episode.decision_id,
        reviews=[review for review in read if not blind or review.id <= (episode.decision_id or 0)],
        referrals=[] if blind else list(facts.referrals),
        calls=[] if blind else load_calls(connection, calls.c.episode_id == episode_id),
        proposals=[] if blind else waiting(connection, episode),
        disputed=facts.disputed,
        other_screenings=_other_screenings(connection, caller, episode),
        corrections=_corrections(connection, episode_id),
    )


def age_of(episode: Row[Any]) -> int | None:
    """On the day of screening."""
    day, born = episode.started_on, episode.birth_date
    if born:
        return int(day.year - born.year - ((day.month, day.day) < (born.month, born.day)))
    return int(day.year - episode.birth_year) if episode.birth_year else None


def _corrections(connection: Connection, episode_id: int) -> list[Correction]:
    shown = (column for column in corrections.c if column.name in Correction.model_fields)
    own = (corrections.c.from_episode == episode_id) | (corrections.c.to_episode == episode_id)
    made = select(*shown, corrections.c.before.is_not(None).label("undoable")).where(own).order_by(corrections.c.id)
    return [Correction(**row._asdict()) for row in connection.execute(made)]


def _other_screenings(connection: Connection, caller: Caller, episode: Row[Any]) -> list[Screening]:
    if episode.patient_id is None:
        return []
    theirs = EPISODES.where(
        of_same_person(episode), episodes.c.id != episode.id, caller.site_filter(episodes.c.site_id)
    )
    others = connection.execute(theirs.order_by(episodes.c.started_on.desc()).limit(_EARLIER_SHOWN)).all()
    photographs = photographs_by_episode(connection, (other.id for other in others))
    return [_screening(connection, caller, other, photographs[other.id]) for other in others]


def _screening(connection: Connection, caller: Caller, episode: Row[Any], photographs: list[Photograph]) -> Screening:
    decision = decision_of(episode)
    if decision.state is State.SECOND_READ and is_blind(connection, caller, episode.id):
        decision = decide(load_facts(connection, episode).before_reads())
    return Screening(
        id=episode.id,
        site=episode.site,
        patient=episode.patient,
        started_on=episode.started_on,
        tier=decision.tier,
        reason=reason_in_words(decision),
        reviewed=episode.state == State.REVIEWED,
        referral=decision.referral,
        patient_status=decision.presence.status,
        thumbnails=first_pictures(photographs, Picture.THUMBNAIL),
    )


def _photographs(connection: Connection, episode_id: int, facts: Facts) -> list[CasePhotograph]:
    files = select(
        *jobs.c["id", "batch_id", "path", "camera", "original_key"],
        *results.c["assessment", "pictures_key", "profile_id"],
    )
    files = files.outerjoin(results, results.c.id == jobs.c.result_id).where(jobs.c.episode_id == episode_id)
    rows = {str(row.id): row for row in connection.execute(files)}
    last = facts.review(facts.decision_id)
    new = {photograph.id for photograph in last.reading.seen.unread(facts.photographs)} if last else set()
    return [
        _photograph(connection, photograph, rows[photograph.id], is_new=photograph.id in new)
        for photograph in facts.photographs
    ]


def _photograph(connection: Connection, photograph: Photograph, row: Row[Any], *, is_new: bool) -> CasePhotograph:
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
        dust=rings_of(connection, row.profile_id, assessment),
        evidence=evidence_in_words(assessment) if assessment else [],
        doubt=doubt_in_words(assessment) if assessment else "",
        thumbnail=pictures.get(Picture.THUMBNAIL),
        preview=pictures.get(Picture.PREVIEW),
        overlay=pictures.get(Picture.OVERLAY),
        original=picture_url(row.id, "original") if row.original_key else None,
    )
