"""The kinds of value that requests carry, limited to what both databases can hold."""

import re
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints, model_validator

LARGEST_ID = 2**63 - 1
LANGUAGE = r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8}){0,3}$"
BLANK_IS_NONE = BeforeValidator(lambda value: None if isinstance(value, str) and not value.strip() else value)


def _check_language(tag: str) -> str:
    if not re.fullmatch(LANGUAGE, tag):
        raise ValueError("give a language's tag, such as hi, ta or pt-BR")
    return tag


RowId = Annotated[int, Field(ge=1, le=LARGEST_ID)]
Day = Annotated[date, Field(ge=date(1900, 1, 1), le=date(2999, 12, 31))]
Line = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*$")
]
LanguageTag = Annotated[str, AfterValidator(_check_language)]
Note = Annotated[str, StringConstraints(strip_whitespace=True, max_length=4000, pattern=r"^[^\x00]*$")]


class Body(BaseModel):
    """A JSON body. A misspelt field is an error, not a silent default."""

    model_config = ConfigDict(extra="forbid")


class Query(BaseModel):
    """A query string, in which an empty value, as a blank form field sends, is no value."""

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if str(value).strip()}
