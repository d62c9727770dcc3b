"""What the person who uploads should know about, and can put right."""

from enum import StrEnum

from pydantic import BaseModel


class Kind(StrEnum):
    UNREAD_COLUMN = "unread_column"
    UNREAD_VALUE = "unread_value"
    ROW_WITHOUT_FILE = "row_without_file"
    FILE_WITHOUT_ROW = "file_without_row"
    CONTRADICTION = "contradiction"
    UNIDENTIFIED = "unidentified"
    SAME_PHOTOGRAPH = "same_photograph"
    IDENTITY_CONFLICT = "identity_conflict"
    SIDE_CONFLICT = "side_conflict"


class Problem(BaseModel, frozen=True):
    """`job` or `patient_record` is the id to correct, where there is one."""

    kind: Kind
    message: str
    job: int | None = None
    patient_record: int | None = None
