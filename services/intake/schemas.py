"""What the intake calls take and give. Server and client share these."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, StringConstraints

from retinaq.services.http import fields
from retinaq.services.http.fields import Body, Query, RowId
from retinaq.services.intake.problems import Problem
from retinaq.services.intake.sources import clean_path
from retinaq.shared.assessment import Assessment
from retinaq.shared.domain import Laterality, Method, Stage, Status, Tier
from retinaq.shared.register.details import Details, Line, composed
from retinaq.shared.register.file_names import NamePattern
from retinaq.shared.triage.marks import PatientStatus
from retinaq.shared.triage.reasons import Reason
from retinaq.shared.triage.steps import Step

MOST_ITEMS = 1000  # in one request
FilePath = Annotated[str, AfterValidator(clean_path)]
Sha256 = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
Pattern = Annotated[fields.Line, AfterValidator(NamePattern.checked)]
SiteName = Annotated[Annotated[fields.Line, AfterValidator(composed)] | None, fields.BLANK_IS_NONE]


class Fingerprint(Body):
    file: FilePath
    sha256: Sha256


class NewBatch(Body):
    name: Line
    site: SiteName = Field(None, description="The register of patient IDs. Without it the batch is its own.")
    chosen: int | None = Field(None, ge=0, lt=2**31, description="How many files are to come, if that is known.")
    method: Method = Field(Method.DEFAULT, description="Any but the default is for administrators.")
    masks: bool = Field(False, description="Keep each layer's probabilities.")
    pattern: Pattern | None = Field(None, description="How paths give patient and eye, such as {patient}/{eye}*")
    key: Annotated[str, StringConstraints(pattern=r"^[0-9A-Za-z_-]{16,64}$")] | None = Field(
        None, description="A random name. Sent again, it gives the same batch."
    )
    resume: list[Fingerprint] = Field(
        [], max_length=64, description="Some of the files. A like batch that already holds them is given back."
    )


class Batch(BaseModel):
    id: int
    name: str
    site: str | None
    method: Method
    masks: bool
    created_at: datetime
    pattern: str | None = None
    chosen: int | None = Field(None, description="How many files its sender set out to send.")
    withdrawn: bool = False


class Progress(Batch):
    total: int
    finished: int
    counts: dict[Status, int]
    stages: dict[Stage, int] = Field(description="Where the running jobs are.")
    seconds_left: float | None = Field(description="Null until there is a rate to go by.")


class Lookup(Body):
    resume: list[Fingerprint] = Field(max_length=64, description="Some of the files.")


class Found(BaseModel):
    batch: Progress | None


class Page(Query):
    cursor: RowId | None = None
    limit: int = Field(100, ge=1, le=1000)


class Batches(BaseModel):
    items: list[Batch]
    next: int | None


class Description(Body):
    """What the sender knows of a file. `file` takes the place of a multipart's own file name."""

    file: FilePath
    details: Details | None = None


class Announcement(Description):
    """A file named without its bytes: by its `sha256`, with a `size` past the limit, or `rejected` with a reason."""

    sha256: Sha256 | None = None
    rejected: Line | None = None
    size: int = Field(0, ge=0, le=fields.LARGEST_ID)


class Announcements(Body):
    files: list[Announcement] = Field(max_length=MOST_ITEMS)
    hold: bool = Field(False, description="Details that give a photograph to another patient wait for a person.")


class PatientRow(Body):
    """A row of the register that goes to its patient by ID."""

    details: Details
    alone: bool = Field(False, description="It is the row of a missing photograph, and says nothing of the others.")


class PatientRows(Body):
    rows: list[PatientRow] = Field(max_length=MOST_ITEMS)


class Receipt(BaseModel):
    id: int
    file: str
    status: Status


class Receipts(BaseModel):
    jobs: list[Receipt]
    skipped: int = Field(0, description="System litter in archives.")
    problems: list[Problem] = []


class Holdings(BaseModel):
    jobs: list[Receipt | None] = Field(description="In the order asked; null for a file that is still to be sent.")


class Result(Assessment):
    """The workers' conclusion under the names of results.csv. `eye` is as stated, else as detected."""

    file: str
    patient: str | None
    detected_eye: Laterality | None


class Job(Receipt):
    batch: int
    stage: Stage
    reason: str
    patient: str | None
    eye: Laterality | None
    episode: int | None
    result: Result | None


class JobQuery(Page):
    status: Status | None = None


class Jobs(BaseModel):
    items: list[Job]
    next: int | None


class Changed(BaseModel):
    jobs: int


class Problems(BaseModel):
    items: list[Problem]


class Warnings(Body):
    items: list[Problem] = Field(max_length=MOST_ITEMS)


class PlannedFile(Description):
    patient: str | None
    eye: Laterality | None
    name: str | None = None


class Plan(BaseModel):
    """How files would be matched. A DICOM file's own word, which outranks its name, is read only on arrival."""

    files: list[PlannedFile | None] = Field(description="In the order asked; null for system litter.")
    problems: list[Problem]
    rows: list[PatientRow] = Field([], description="Those of no file here. Send them to the batch's `rows`.")
    manifest: str | None = Field(None, description="Which `sheet` is the manifest, and so no photograph.")


class Advice(StrEnum):
    """What the camp does next with a patient."""

    WAIT = "wait"
    RETAKE = "retake"
    EYE_MISSING = "eye missing"
    CHECK_SIDE = "check side"
    REFER = "refer"
    DONE = "done"


class Visit(BaseModel):
    episode: int
    patient: str | None
    name: str | None
    file: str = Field(description="The latest photograph in this batch. Empty for a patient who has none.")
    identity_in_doubt: bool = Field(False, description="The ID is known with other particulars, or was marked dead.")
    patient_status: PatientStatus = PatientStatus.ACTIVE
    referral_open: bool = Field(False, description="From another of the patient's screenings, at any site.")
    tier: Tier
    advice: Advice = Field(description="The first thing to do.")
    steps: list[Step] = Field([], description="Every next step.")
    reason: str
    reasons: list[Reason] = Field([], description="As codes, with those that do not set the tier.")


class VisitQuery(Page):
    tier: Tier | None = None


class Visits(BaseModel):
    items: list[Visit]
    next: int | None


class ResultsQuery(Query):
    excel: bool = Field(False, description="Start with a byte-order mark, without which Excel garbles other scripts.")


class PhotographCorrection(Body):
    patient: Annotated[Line | None, fields.BLANK_IS_NONE] = None
    eye: Annotated[Laterality | None, fields.BLANK_IS_NONE] = None


class PatientCorrection(Body):
    patient: Line


class Verdict(StrEnum):
    SAME = "same"
    SAME_WITH_NEW_PARTICULARS = "same-with-new-particulars"
    DIFFERENT = "different"


class IdentityDecision(Body):
    verdict: Verdict
    patient: Annotated[Line | None, fields.BLANK_IS_NONE] = Field(
        None, description="The ID to give someone who is a different person. A look-alike ID may stay as it is."
    )
    join: bool = Field(False, description="The different person is the one who already has that ID.")
