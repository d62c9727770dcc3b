"""A patient's consent to messages. It is for one number, and until someone records a yes, it is no."""

from datetime import datetime
from typing import Any

import phonenumbers
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row, insert, select

from retinaq.services.http import audit
from retinaq.services.http.fields import Body, Line
from retinaq.services.http.roles import Caller
from retinaq.services.worklist.episodes import lock_case
from retinaq.shared import outbox
from retinaq.shared.database.access import users
from retinaq.shared.database.messages import Event, consents
from retinaq.shared.database.register import episodes
from retinaq.shared.refusal import Conflict, Refusal
from retinaq.shared.triage.episode import load_rules

_ITS_EPISODE = episodes.c.id == consents.c.episode_id


class NewConsent(Body):
    given: bool
    phone: Line | None = Field(None, description="For a yes: the number that the patient agreed to")


class Answer(BaseModel):
    id: int
    given: bool
    phone: str
    created_at: datetime
    recorded_by: str


class Consent(BaseModel):
    phone: str | None = Field(description="The patient's number in E.164, if the register has a valid one")
    given: bool = Field(description="Whether the patient's last answer is a yes, and for this number")
    answers: list[Answer] = Field(description="The latest first")
    has_gateway: bool = Field(description="Whether this installation sends messages to this site's patients")


def international(typed: str | None, country: str) -> str | None:
    """A number in E.164, or None if there is no such number. Without a `country` it needs its + and its code."""
    try:
        number = phonenumbers.parse(typed or "", country or None)
    except phonenumbers.NumberParseException:
        return None
    if number.extension or not phonenumbers.is_valid_number(number):
        return None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def consent_of(connection: Connection, case: Row[Any]) -> Consent:
    """For a row of `EPISODES`. An answer at any of the patient's screenings counts."""
    theirs = select(consents, users.c.name.label("recorded_by")).join(users).join(episodes, _ITS_EPISODE)
    theirs = theirs.where(episodes.c.patient_id == case.patient_id, episodes.c.patient_id.is_not(None))
    rows = connection.execute(theirs.order_by(consents.c.created_at.desc(), consents.c.id.desc()))
    answers = [Answer(**row._asdict()) for row in rows]
    phone = international(case.phone, load_rules(connection).phone_country)
    gateways = [outbox.listeners(connection, one, case.site_id) for one in (Event.PATIENT_RESULT, Event.PATIENT_RECALL)]
    return Consent(
        phone=phone,
        given=bool(answers) and answers[0].given and answers[0].phone == phone,
        answers=answers,
        has_gateway=any(gateways) and not outbox.has_a_centre(connection),
    )


def record_consent(connection: Connection, caller: Caller, episode_id: int, new: NewConsent) -> Consent:
    """A no needs no number, so that nothing can stand in its way."""
    case = lock_case(connection, caller, episode_id)
    present = consent_of(connection, case)
    if case.patient_id is None:
        raise Conflict("This case has no patient yet.")
    if new.given:
        _require_same_number(present.phone, international(new.phone, load_rules(connection).phone_country))
    if new.given and present.given:
        return present
    answer = {"episode_id": episode_id, "user_id": caller.id, "phone": present.phone or "", "given": new.given}
    connection.execute(insert(consents), answer)
    audit.record(connection, "record-consent", episode_id=episode_id, site_id=case.site_id, detail={"given": new.given})
    if new.given:
        outbox.result_is_owed(connection, episode_id)
    return consent_of(connection, case)


def _require_same_number(registered: str | None, agreed: str | None) -> None:
    if registered is None:
        raise Conflict(
            "The register has no valid telephone number for this patient. "
            "One without a + is read as a number of the country that is set on the Programme page."
        )
    if agreed is None:
        raise Refusal("Give the telephone number that the patient agreed to, as `phone`.")
    if agreed != registered:
        raise Conflict("The register has another number for this patient. Reload the page, and ask them again.")
