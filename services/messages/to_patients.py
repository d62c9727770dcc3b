"""A patient's result or recall, worded at the moment of sending, so that nothing goes out that is no longer true."""

from datetime import timedelta
from functools import partial
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, select, update

from retinaq.services.follow_up.call_lists import due_for_recall
from retinaq.services.follow_up.documents import Words
from retinaq.services.follow_up.languages import patients_language
from retinaq.services.follow_up.papers import earlier_advice, record_paper
from retinaq.services.follow_up.wording import DEFAULT_LANGUAGE, languages, load_wording
from retinaq.services.messages.channels import Undelivered, send_text
from retinaq.services.messages.consent import consent_of
from retinaq.services.messages.parcels import Parcel, Withheld
from retinaq.services.worklist.episodes import EPISODES
from retinaq.services.worklist.reports import Report, load_reports
from retinaq.shared.database.batches import jobs
from retinaq.shared.database.columns import now
from retinaq.shared.database.laptops import proposals
from retinaq.shared.database.messages import Event, deliveries
from retinaq.shared.database.register import episodes, patients
from retinaq.shared.outbox import has_a_centre, last_told
from retinaq.shared.register.look_alikes import look_alikes
from retinaq.shared.triage.decision import Advice
from retinaq.shared.triage.episode import decision_of
from retinaq.shared.triage.marks import PatientStatus
from retinaq.shared.triage.reading import ATTENDED, Action, State
from retinaq.shared.triage.steps import Step

PHONE = "{phone}"
"""Where a gateway's URL takes the number: its digits, with the country's code first."""
OLDEST_RESULT = timedelta(days=30)
_LOOK_AGAIN = timedelta(minutes=1)
_NEEDS_A_DOCTOR = {Step.REFER_NOW, Step.REFER, Step.DILATED_EXAM}


def pack(connection: Connection, destination: Row[Any], delivery: Row[Any]) -> Parcel | Withheld:
    withheld = partial(Withheld, [delivery.id])
    if has_a_centre(connection):
        return withheld("This installation pushes to a centre, which sends the patients' messages.")
    case = connection.execute(EPISODES.where(episodes.c.id == delivery.subject_id)).first()
    if case is None or destination.site_id not in (None, case.site_id):
        return withheld("The case has been merged, moved or erased.")
    [report] = load_reports(connection, [case])
    if not report.decision.presence.may_be_written_to:
        return withheld("The programme no longer writes to this patient.")
    is_result = delivery.event is Event.PATIENT_RESULT
    if reason := _outdated_result(connection, report, delivery) if is_result else _outdated_recall(connection, report):
        return withheld(reason)
    consent = consent_of(connection, case)
    if not (consent.given and consent.phone):
        return withheld("The patient has not agreed to messages on their present number.")
    if _identity_is_in_doubt(connection, report):
        return withheld("It waits until someone settles who this patient is.", now() + _LOOK_AGAIN)
    if _may_have_left(connection, case):
        return withheld("It waits until a clinician settles what a laptop says of this patient.", now() + _LOOK_AGAIN)
    told, last = {"advice": case.advice, "consent": consent.answers[0].id}, last_told(connection, case.id)
    # A new consent may be for a new number. What a laptop sent names none.
    if is_result and last.get("advice") == case.advice and last.get("consent") in (None, told["consent"]):
        return withheld("The patient's last message gave the same next step.")

    def record(writing: Connection) -> None:
        """A message counts as a slip does: if the result changes after it, the patient is to be called."""
        writing.execute(update(deliveries).where(deliveries.c.id == delivery.id).values(data=delivery.data | told))
        record_paper(writing, case, "slip")

    send = partial(_send, destination.url, consent.phone, _worded(connection, report, is_result, last.get("advice")))
    return Parcel([delivery.id], send, record if is_result else None)


def _send(url: str, phone: str, text: str) -> None:
    try:
        send_text(url.replace(PHONE, phone.removeprefix("+")), "", text)
    except Undelivered:  # whose reason may quote the number
        raise Undelivered("The gateway could not be reached, or did not take the message.") from None


def _outdated_result(connection: Connection, report: Report, delivery: Row[Any]) -> str | None:
    decision, review = report.decision, report.review
    if decision.state is not State.REVIEWED or review is None or decision.review_id != delivery.data["review"]:
        return "The decision has been replaced, or the case is being read again."
    if now() - review.created_at > OLDEST_RESULT:
        return "The decision is too old to be news."
    if decision.referral and decision.referral.outcome in ATTENDED:
        return "The patient has been seen."
    if decision.action is Action.RECALL:
        case, photographed = report.episode, exists().where(jobs.c.episode_id == episodes.c.id)
        later = select(episodes.c.id).where(_of_same_person(case), photographed)
        if connection.scalar(later.where(episodes.c.started_on > case.started_on).limit(1)):
            return "The patient has been screened again since."
        return _still_referred(connection, report)
    return None


def _outdated_recall(connection: Connection, report: Report) -> str | None:
    due = due_for_recall(report.rules, now().date()).where(episodes.c.id == report.episode.id)
    return _still_referred(connection, report) if connection.execute(due).first() else "The patient is no longer due."


def _still_referred(connection: Connection, report: Report) -> str | None:
    """To hear only of their next screening would tell such a patient that all is well."""
    theirs = connection.execute(select(episodes).where(_of_same_person(report.episode))).all()
    referred = any(_NEEDS_A_DOCTOR.intersection(decision_of(episode).steps) for episode in theirs)
    return "The patient has still to see an eye doctor." if referred else None


def _of_same_person(case: Row[Any]) -> ColumnElement[bool]:
    """Their screenings, at whichever site."""
    own = patients.alias()
    link = select(own.c.link).where(own.c.id == case.patient_id).scalar_subquery()
    return episodes.c.patient_id.in_(
        select(patients.c.id).where((patients.c.id == case.patient_id) | (patients.c.link == link))
    )


def _may_have_left(connection: Connection, case: Row[Any]) -> bool:
    said = select(proposals.c.id).join(episodes).where(_of_same_person(case), proposals.c.settled_at.is_(None))
    gone = proposals.c.value.in_([PatientStatus.DEAD.value, PatientStatus.OPTED_OUT.value])
    return connection.scalar(said.where(gone).limit(1)) is not None


def _identity_is_in_doubt(connection: Connection, report: Report) -> bool:
    case = report.episode
    same_id = (patients.c.site_id == case.site_id) & (patients.c.identifier == case.patient)
    records = connection.execute(select(patients).where(same_id)).all()
    return (
        len(records) > 1
        or report.decision.presence.death_in_doubt
        or any(record.link_in_doubt for record in records)
        or any(photograph.is_copy for photograph in report.photographs)
        or any(case.patient_id in (new.id, known.id) for new, known in look_alikes(connection, case.site_id))
    )


def _worded(connection: Connection, report: Report, is_result: bool, last_advice: str | None) -> str:
    case = report.episode
    wording = load_wording(connection, patients_language(connection, case, languages(connection)) or DEFAULT_LANGUAGE)
    due_on = report.due_on if is_result else report.decision.next_screening(report.rules, case.started_on)
    words = Words(wording, report, due_on)
    keys = ["message_opening", "message_due_for_screening"]
    if is_result:
        earlier = {last_advice, earlier_advice(connection, [case.id]).get(case.id)}
        changed = bool(earlier - {None, case.advice, Advice.INCOMPLETE, Advice.AWAITING_READER})
        keys = ["message_opening", *["message_changed"] * changed, f"message_{case.advice}"]
    return " ".join(word for key in (*keys, "contact_line") for word in words[key].split())
