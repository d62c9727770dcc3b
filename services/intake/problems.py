"""What the person who uploads should know about, and can put right."""

from enum import StrEnum
from typing import Annotated

from pydantic import AfterValidator, BaseModel

_Text = Annotated[str, AfterValidator(lambda text: text.replace("\x00", ""))]  # which PostgreSQL cannot hold


class Kind(StrEnum):
    UNREAD_COLUMN = "unread_column"
    UNREAD_VALUE = "unread_value"
    ROW_WITHOUT_FILE = "row_without_file"
    FILE_WITHOUT_ROW = "file_without_row"
    CONTRADICTION = "contradiction"
    UNIDENTIFIED = "unidentified"
    SAME_PHOTOGRAPH = "same_photograph"
    IDENTITY_CONFLICT = "identity_conflict"
    LINK_IN_DOUBT = "link_in_doubt"
    MARKED_DEAD = "marked_dead"
    SIDE_CONFLICT = "side_conflict"
    SIDE_UNKNOWN = "side_unknown"
    IMPOSSIBLE_DATE = "impossible_date"
    WAITING_CHANGE = "waiting_change"
    LOWERED_TIER = "lowered_tier"


class Problem(BaseModel, frozen=True):
    """`job` or `patient_record` is the id to correct, where there is one, and `warning` the id to dismiss."""

    kind: Kind
    message: _Text
    job: int | None = None
    patient_record: int | None = None
    warning: int | None = None
    episode: int | None = None
    file: _Text | None = None
    patient: _Text | None = None
