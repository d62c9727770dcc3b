"""What a check of a camera found, as it is stored and shown."""

from enum import StrEnum

from pydantic import BaseModel, Field

from retinaq.shared.assessment import Thresholds


class Estimate(BaseModel):
    """A sensitivity with its 95% interval."""

    value: float
    low: float
    high: float


class Verdict(StrEnum):
    BETTER = "better"
    NO_BETTER = "no better"
    TOO_FEW = "too few"


class PerHundred(BaseModel):
    """Of a hundred patients of this camera. The unread count by their chance of being sick."""

    referred: float
    caught: float
    needlessly_referred: float
    missed: float
    flagged: float


class Standing(BaseModel):
    """How one pair of thresholds does. A figure is null while too few patients have been read to give it."""

    thresholds: Thresholds | None = None
    per_hundred: PerHundred | None = None
    sensitivity: Estimate | None = Field(None, description="For referable patients. Cross-validated, if newly fitted.")
    severe_sensitivity: Estimate | None = None


class Counts(BaseModel):
    patients: int = 0
    read: int = 0
    referable: int = 0
    severe: int = 0
    missed: int = Field(0, description="Read as referable or severe, and below the threshold proposed for that")


class Proposal(BaseModel):
    verdict: Verdict
    explanation: str
    model_thresholds: Thresholds | None = None
    counts: Counts = Counts()
    before: Standing = Standing()
    after: Standing = Field(Standing(), description="The same as `before`, unless the verdict is `better`")
