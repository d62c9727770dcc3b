"""The rules that a screening programme sets for itself."""

import hmac
import re
from datetime import date, datetime, timedelta
from functools import lru_cache
from typing import Annotated

from dateutil.relativedelta import relativedelta
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator

from retinaq.shared.domain import Tier
from retinaq.shared.triage.reading import Action

LONGEST_RECALL_MONTHS = 60


def checked_system(typed: str) -> str:
    """The URI that names a kind of identifier in FHIR, or nothing."""
    system = typed.strip()
    if system and not re.fullmatch(r"(https?://|urn:)[!-~]{1,200}", system):
        raise ValueError("give a URI with no spaces, such as https://hospital.example.org/mrn or urn:oid:1.2.3")
    return system


class Rules(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str = Field("Diabetic eye screening", min_length=1, max_length=200, title="Programme name")
    contact: str = Field("", max_length=500, title="Where patients go or call, as printed on slips and letters")
    phone_country: str = Field("", title="Country of telephone numbers that have no +, such as IN or KE")
    programme_id_system: Annotated[str, AfterValidator(checked_system)] = Field(
        "", title="Identifier system of the programme-wide ID in FHIR, such as https://fhir.nhs.uk/Id/nhs-number"
    )
    urgent_read_hours: int = Field(24, ge=1, le=24 * 30, title="Hours to read an urgent case")
    other_read_days: int = Field(7, ge=1, le=365, title="Days to read any other case")
    immediate_referral_days: int = Field(1, ge=0, le=90, title="Days until a referral made at once is overdue")
    routine_referral_months: int = Field(3, ge=1, le=24, title="Months to be seen after a routine referral")
    dilated_exam_months: int = Field(3, ge=1, le=24, title="Months to have a dilated examination")
    recall_months: int = Field(12, ge=1, le=LONGEST_RECALL_MONTHS, title="Months until recall")
    audit_percent: float = Field(10, ge=0, le=100, title="Percent of cleared patients drawn for audit")
    hidden_answer_percent: float = Field(5, ge=0, le=100, title="Percent of cases read without the model's answer")
    referable_sensitivity: float = Field(
        0.95, ge=0.8, le=0.995, title="Share of referable patients that a camera must catch, such as 0.95"
    )
    severe_sensitivity: float = Field(
        0.975, ge=0.8, le=0.995, title="Share of severe patients that a camera must flag, such as 0.975"
    )
    claim_minutes: int = Field(10, ge=1, le=240, title="Minutes until an abandoned case comes back")
    second_read: bool = Field(False, title="Blind second read, with arbitration")
    refer_urgent_on_first_read: bool = Field(True, title="Refer urgent cases without waiting for the second read")

    @field_validator("phone_country")
    @classmethod
    def _require_country(cls, typed: str) -> str:
        if code := typed.strip().upper():
            from phonenumbers import SUPPORTED_REGIONS

            if code not in SUPPORTED_REGIONS:
                raise ValueError("give the country's two letters, such as IN, KE or GB")
        return code

    def time_to_read(self, tier: Tier) -> timedelta | None:
        """How long a case may wait. A cleared patient needs no reader."""
        if tier is Tier.CLEAR:
            return None
        return timedelta(hours=self.urgent_read_hours) if tier is Tier.URGENT else timedelta(days=self.other_read_days)

    def read_by(self, tier: Tier, waiting_since: datetime) -> datetime | None:
        allowed = self.time_to_read(tier)
        return None if allowed is None else waiting_since + allowed

    def interval(self, action: Action) -> relativedelta:
        length = self._length(action)
        return relativedelta(days=length) if action is Action.IMMEDIATE else relativedelta(months=length)

    def due_on(self, action: Action, start: date) -> date:
        length = self._length(action)
        return start + timedelta(days=length) if action is Action.IMMEDIATE else _months_after(start, length)

    def _length(self, action: Action) -> int:
        """In days for a referral at once, and else in months."""
        return {
            Action.IMMEDIATE: self.immediate_referral_days,
            Action.ROUTINE: self.routine_referral_months,
            Action.DILATED_EXAM: self.dilated_exam_months,
            Action.RECALL: self.recall_months,
        }[action]

    def draws_for_audit(self, key: str, episode_id: object) -> bool:
        return _is_drawn(key, str(episode_id), self.audit_percent)

    def hides_answer(self, key: str, episode_id: int) -> bool:
        return _is_drawn(key, f"hidden {episode_id}", self.hidden_answer_percent)


@lru_cache(1024)  # a camp's patients share their day, and this sum is slow
def _months_after(start: date, months: int) -> date:
    return start + relativedelta(months=months)


def _is_drawn(key: str, ticket: str, percent: float) -> bool:
    """The same answer each time for one ticket, which nobody without the key can foresee."""
    digest = hmac.digest(key.encode(), ticket.encode(), "sha256")
    return int.from_bytes(digest[:8]) * 100 < percent * 2**64
