"""What a PACS lacks of one case, found by comparing the case with what the PACS was last sent."""

import hashlib
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Row, select

from retinaq.services.worklist.episodes import EPISODES
from retinaq.services.worklist.reports import Report, load_reports
from retinaq.shared.database.hospital import filings
from retinaq.shared.database.register import episodes
from retinaq.shared.triage.reading import Action, State

# A new wording or recall interval is no new result, and would send every report again.
_SAID = ("patient", "name", "birth_date", "birth_year", "advice", "findings_digest", "acuity_left", "acuity_right")


@dataclass(frozen=True)
class Owed:
    study_uid: str
    job_id: int
    digest: str | None
    """Of what the report says. None if what is owed is the withdrawal of the last."""


@dataclass(frozen=True)
class Standing:
    report: Report | None
    obstacle: str | None
    """Why the case has no report for this PACS."""
    owed: list[Owed]
    was_filed: bool
    stale: list[Owed]
    """The withdrawal of each report that the PACS may hold, and that is no longer true."""


def standing(connection: Connection, destination: Row[Any], episode_id: int) -> Standing:
    case = connection.execute(EPISODES.where(episodes.c.id == episode_id)).first()
    report = load_reports(connection, [case])[0] if case and destination.site_id in (None, case.site_id) else None
    obstacle = _obstacle(report) if report else "The case has been merged, moved or removed."
    sent = select(filings).where(filings.c.episode_id == episode_id, filings.c.subscription_id + 0 == destination.id)
    last = {filing.study_uid: filing for filing in connection.execute(sent.order_by(filings.c.id))}
    wanted = {study_uid: Owed(study_uid, filing.job_id, None) for study_uid, filing in last.items()}
    if report and not obstacle:
        wanted |= {study.uid: Owed(study.uid, study.job_id, _digest(report)) for study in report.studies}

    def is_there(owed: Owed) -> bool:
        filing = last.get(owed.study_uid)
        return bool(filing and filing.sent_at and filing.digest == owed.digest)

    stale = [Owed(uid, one.job_id, None) for uid, one in last.items() if one.digest not in (None, wanted[uid].digest)]
    return Standing(report, obstacle, [owed for owed in wanted.values() if not is_there(owed)], bool(last), stale)


def _obstacle(report: Report) -> str | None:
    if report.decision.state is not State.REVIEWED or report.review is None:
        return "The case waits for a clinician's decision."
    if not report.studies:
        return "No photograph of the case is in a DICOM study under its patient's ID."
    if report.episode.variant or any(photograph.is_copy for photograph in report.photographs):
        return "Someone has to settle who the patient is."
    return None


def _digest(report: Report) -> str:
    decision = report.decision
    recall = decision.own_recall.model_dump_json() if decision.own_recall and decision.action is Action.RECALL else None
    said = [decision.review_id, [str(concern) for concern in decision.concerns], recall]
    return hashlib.sha256(repr([*said, *(getattr(report.episode, name) for name in _SAID)]).encode()).hexdigest()
