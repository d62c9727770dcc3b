"""What people and files say about a photograph, and whose word counts."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from retinaq.shared.domain import Laterality

EYE_WORDS = dict.fromkeys(("left", "l", "os", "le", "lt"), Laterality.LEFT) | dict.fromkeys(
    ("right", "r", "od", "re", "rt"), Laterality.RIGHT
)
PARTICULARS = ("name", "sex", "birth_date", "birth_year", "phone")
_TELLS_PEOPLE_APART = {"name": "name", "sex": "sex", "birth_date": "birth date"}
_FLAGS = ("sudden_loss", "pregnant", "treated_before")
_ACUITIES = ("acuity_left", "acuity_right")
HISTORY = (*_FLAGS, *_ACUITIES)


def parse_eye(text: str) -> Laterality:
    """An eye as people write it, such as "OS", "R.E." or "Left eye". Raises ValueError with what to write instead."""
    words = re.findall(r"\w+", unicodedata.normalize("NFKC", text).casefold().replace(".", ""))
    sides = {EYE_WORDS.get(word) for word in words if word != "eye"}
    if len(sides) != 1 or (side := sides.pop()) is None:
        raise ValueError("write left or right (or L, R, OS, OD, LE, RE)")
    return side


def composed(text: str) -> str:
    """macOS stores "é" as two code points and Windows as one. They are the same name."""
    return unicodedata.normalize("NFC", text)


Line = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=255, pattern=r"^[^\x00-\x1f]*$"),
    AfterValidator(composed),
]
Acuity = Annotated[float, Field(ge=0, le=4, description="Decimal Snellen: 6/12 is 0.5")]


class Details(BaseModel):
    """One source's word on a photograph. What it does not say is left empty."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    patient: Line | None = None
    eye: Laterality | None = None
    captured_on: date | None = None
    name: Line | None = None
    sex: Literal["female", "male", "other"] | None = None
    birth_date: date | None = None
    birth_year: Annotated[int, Field(ge=1700, le=9999)] | None = None
    phone: Line | None = None
    sudden_loss: bool = False
    pregnant: bool = False
    treated_before: bool = False
    acuity_left: Acuity | None = None
    acuity_right: Acuity | None = None
    unknown: tuple[Literal["patient", "eye"], ...] = Field(
        (), description="What is in doubt, and must not be taken from a lesser source"
    )

    def said(self, *fields: str) -> dict[str, Any]:
        """The fields that have a value: of those named, or of all."""
        return self.model_dump(include=set(fields) or None, exclude_defaults=True)

    def over(self, lesser: Self) -> Self:
        """These details, with their gaps filled. What is said of another patient fills none."""
        overruled = lesser.patient and ("patient" in self.unknown or self.patient not in (None, lesser.patient))
        filling = lesser.said("eye", "captured_on") if overruled else lesser.said()
        merged = {name: value for name, value in filling.items() if name not in self.unknown} | self.said()
        doubts = tuple(name for name in sorted({*self.unknown, *lesser.unknown}) if name not in merged)
        return self.model_validate(merged | {"unknown": doubts})


class Identity(BaseModel):
    """Every source's word, kept apart so that a manifest sent again cannot undo a person's correction."""

    model_config = ConfigDict(frozen=True)

    corrected: Details = Details()
    stated: Details = Details()  # by a manifest or a caller of the API
    embedded: Details = Details()  # by the DICOM file

    @classmethod
    def load(cls, stored: str | None) -> Self:
        return cls.model_validate_json(stored or "{}")

    def dump(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def changed(self, **sources: Details) -> Self:
        return self.model_copy(update=sources)

    def resolve(self, from_file_name: Details) -> Details:
        return self.corrected.over(self.stated.over(self.embedded.over(from_file_name)))


def differences(one: Any, other: Any) -> list[str]:
    """Which particulars show that two records are not one person. The case and order of names do not count."""

    def essence(value: object) -> object:
        return sorted(re.split(r"[\s,.^-]+", value.casefold().strip(" ,."))) if isinstance(value, str) else value

    pairs = {words: (getattr(one, field), getattr(other, field)) for field, words in _TELLS_PEOPLE_APART.items()}
    return [words for words, (a, b) in pairs.items() if a and b and essence(a) != essence(b)]


def worst_history(records: Iterable[Any]) -> dict[str, Any]:
    """Every concern that any of the records raises, and the poorest acuity of each eye."""
    given = list(records)
    history: dict[str, Any] = {flag: any(getattr(record, flag) for record in given) for flag in _FLAGS}
    for acuity in _ACUITIES:
        measured = (getattr(record, acuity) for record in given)
        history[acuity] = min((value for value in measured if value is not None), default=None)
    return history
