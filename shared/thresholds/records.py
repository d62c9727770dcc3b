"""Gathers a camera's latest stored scores, and what clinicians decided of the same eyes."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel
from sqlalchemy import Connection, Row, select

from retinaq.shared.assessment import Thresholds
from retinaq.shared.cameras.profiles import current_profile
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.clinic import reviews
from retinaq.shared.database.register import episodes
from retinaq.shared.database.results import results
from retinaq.shared.domain import Grade, Method, Status, Tier
from retinaq.shared.thresholds.in_force import Settings, in_force, settings_of
from retinaq.shared.thresholds.patients import Patient, Patients
from retinaq.shared.triage.decision import Decision
from retinaq.shared.triage.reading import Reading, State
from retinaq.shared.triage.reasons import Code

LATEST_PHOTOGRAPHS = 6000  # so that a check costs no more in a large programme, and follows a camera as it ages

type _Row = Row[*tuple[Any, ...]]
_first = reviews.alias("first_read")
_FIRST_READ = select(reviews.c.id).where(reviews.c.episode_id == episodes.c.id).order_by(reviews.c.id).limit(1)
_PHOTOGRAPHS = (
    select(
        *jobs.c["episode_id", "sha256", "eye", "result_id"],
        *results.c["model", "status", "grade", "dme", "flagged", "referable", "assessment"],
        results.c.eye.label("detected_eye"),
        *episodes.c["state", "tier", "decision"],
        reviews.c.reading,
        _first.c.needed_reader,
        _first.c.tier.label("tier_when_read"),
    )
    .select_from(jobs)
    .join(results, results.c.id == jobs.c.result_id)
    .join(episodes, episodes.c.id == jobs.c.episode_id)
    .outerjoin(reviews, reviews.c.id == episodes.c.decision_id)
    .outerjoin(_first, _first.c.id == _FIRST_READ.correlate(episodes).scalar_subquery())
    .where(results.c.method == Method.DEFAULT)
    .order_by(jobs.c.id.desc())
    .limit(LATEST_PHOTOGRAPHS)
)


class _Scores(BaseModel):
    """The part of a stored assessment that has no column."""

    p_referable: float | None = None
    p_severe: float | None = None
    model_thresholds: Thresholds | None = None
    camera_thresholds: Thresholds | None = None


@dataclass(frozen=True)
class Records:
    model: str
    """The version that graded this camera last. Other models' scores are left out."""
    model_thresholds: Thresholds
    in_force: Thresholds
    people: list[Patient]
    earlier: list[float]

    def in_force_by(self, settings: Settings) -> Thresholds:
        return in_force(settings, self.model, self.model_thresholds)

    def patients(self, under: Thresholds | None = None) -> Patients:
        return Patients(self.people, under or self.in_force, self.earlier)


def load_records(connection: Connection, camera_id: int) -> Records | None:
    """None until a result has recorded its model's thresholds, which those of version 0.1.0 did not."""
    rows = connection.execute(_PHOTOGRAPHS.where(jobs.c.camera_id == camera_id)).all()
    graded = [row for row in rows if row.status is Status.GRADED]
    if not graded:
        return None
    model = max(graded, key=lambda row: row.result_id).model
    scores = {row.result_id: _Scores.model_validate_json(row.assessment) for row in graded if row.model == model}
    model_thresholds = next((each.model_thresholds for each in scores.values() if each.model_thresholds), None)
    if model_thresholds is None:
        return None
    by_episode = defaultdict(list)
    for row in rows:
        by_episode[row.episode_id].append(row)
    people: dict[frozenset[str], Patient] = {}  # by their files, so that copies of one patient count once
    for own in by_episode.values():
        files = frozenset(row.sha256 for row in own)
        if (patient := _patient(own, scores)) and (files not in people or patient.referable is not None):
            people[files] = patient
    now = in_force(settings_of(current_profile(connection, camera_id)), model, model_thresholds)
    earlier = {(each.camera_thresholds or model_thresholds).referable for each in scores.values()}
    return Records(model, model_thresholds, now, list(people.values()), sorted(earlier))


def _patient(photographs: Sequence[_Row], scores: dict[int, _Scores]) -> Patient | None:
    """Only the eyes that the model graded count: no threshold could clear another. None if they tell nothing."""
    graded = [row for row in photographs if row.status is Status.GRADED]
    if not graded or any(row.result_id not in scores for row in graded):
        return None
    without_scores, episode = [row for row in photographs if row.status is not Status.GRADED], graded[0]
    patient = Patient(
        p_referable=max(scores[row.result_id].p_referable or 0 for row in graded),
        p_severe=max(scores[row.result_id].p_severe or 0 for row in graded),
        always_referred=any(row.dme for row in graded) or any(row.referable for row in without_scores),
        always_flagged=any(row.grade >= Grade.SEVERE_NPDR for row in graded) or any(r.flagged for r in without_scores),
        needed_reader=_needed_reader(episode),
    )
    if episode.state != State.REVIEWED:
        return patient
    sides = {row.eye or row.detected_eye for row in graded}
    read = Reading.model_validate_json(episode.reading).eyes
    eyes = [eye for side, eye in read.items() if sides & {side, None} and eye.grade is not None]
    if not eyes:
        return None
    referable = any((eye.grade or 0) >= Grade.MODERATE_NPDR or eye.dme for eye in eyes)
    severe = any(eye.threatens_sight and (eye.grade or 0) >= Grade.SEVERE_NPDR for eye in eyes)
    return replace(patient, referable=referable, severe=severe)


def needs_reader_anyway(decision: str) -> bool:
    """Whether a stored `Decision` would bring its patient before a reader without the audit draw."""
    codes = {reason.code for reason in Decision.model_validate_json(decision).reasons}
    return bool(codes - {Code.NOTHING_FOUND, Code.RANDOM_AUDIT})


def _needed_reader(episode: _Row) -> bool:
    if episode.tier_when_read is None:
        return episode.tier is not Tier.CLEAR and needs_reader_anyway(episode.decision)
    if episode.needed_reader is None:  # read on a laptop, or before this was recorded
        return episode.tier_when_read not in (Tier.AUDIT, Tier.CLEAR)
    return bool(episode.needed_reader)
