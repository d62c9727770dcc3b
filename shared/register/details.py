"""What people and files say about a photograph, and whose word counts."""

import re
import unicodedata
from collections.abc import Iterable
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from retinaq.shared.domain import Laterality
from retinaq.shared.register.programme_ids import one_spelling

EYE_WORDS = dict.fromkeys(("left", "l", "os", "le", "lt"), Laterality.LEFT) | dict.fromkeys(
    ("right", "r", "od", "re", "rt"), Laterality.RIGHT
)
PARTICULARS = ("name", "sex", "birth_date", "birth_year", "phone", "programme_id")
ANSWERS = ("sudden_loss", "pregnant", "treated_before")
ACUITIES = ("acuity_left", "acuity_right")
HISTORY = (*ANSWERS, *ACUITIES)
LONGEST_NOTE = 2000
_TELLS_PEOPLE_APART = {
    "name": "name",
    "sex": "sex",
    "birth_date": "birth date",
    "folder": "folder",
    "programme_id": "programme-wide ID",
}
_YEARS_OF_DOUBT = 3  # people round their age to the nearest five
_OF_THE_PHOTOGRAPH = ("eye", "captured_on")
_EMPTY: tuple[object, ...] = ({}, ())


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
ProgrammeId = Annotated[Line, AfterValidator(one_spelling)]
Acuity = Annotated[float, Field(ge=0, le=4, description="Decimal Snellen: 6/12 is 0.5")]
Note = Annotated[str, StringConstraints(min_length=1, max_length=LONGEST_NOTE, pattern=r"^[^\x00-\x1f]*$")]


class Details(BaseModel):
    """One source's word on a photograph or a patient. What it does not say is left empty, which is not a no."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    patient: Line | None = None
    eye: Laterality | None = None
    captured_on: date | None = None
    name: Line | None = None
    sex: Literal["female", "male", "other"] | None = None
    birth_date: date | None = None
    birth_year: Annotated[int, Field(ge=1700, le=9999)] | None = None
    phone: Line | None = None
    programme_id: ProgrammeId | None = Field(None, description="Such as a national health number. It links sites.")
    folder: Line | None = Field(None, description="Keeps apart people who share an ID and have no site")
    sudden_loss: bool | None = None
    pregnant: bool | None = None
    treated_before: bool | None = None
    acuity_left: Acuity | None = None
    acuity_right: Acuity | None = None
    notes: dict[Line, Note] = Field(default_factory=dict, description="The register's other columns, by heading")
    unknown: tuple[Literal["patient", "eye", "programme_id"], ...] = Field(
        (), description="What is in doubt, and must not be taken from a lesser source"
    )

    def said(self, *fields: str) -> dict[str, Any]:
        """The fields that have a value: of those named, or of all."""
        values = self.__dict__
        return {name: value for name in fields or values if (value := values[name]) is not None and value not in _EMPTY}

    def said_except(self, *fields: str) -> dict[str, Any]:
        return {name: value for name, value in self.said().items() if name not in fields}

    def without(self, *fields: str) -> Self:
        return self.model_validate(self.said_except(*fields))

    def over(self, lesser: Self) -> Self:
        """These details, with their gaps filled. What is said of another patient fills none."""
        if not (self.unknown or lesser.unknown) and not (self.model_fields_set and lesser.model_fields_set):
            return self if self.model_fields_set else lesser  # most sources say nothing
        overruled = lesser.patient and ("patient" in self.unknown or self.patient not in (None, lesser.patient))
        filling = lesser.said(*_OF_THE_PHOTOGRAPH) if overruled else lesser.said()
        merged = {name: value for name, value in filling.items() if name not in self.unknown} | self.said()
        notes = filling.get("notes", {}) | self.notes
        doubts = tuple(name for name in sorted({*self.unknown, *lesser.unknown}) if name not in merged)
        return self.model_validate(merged | {"unknown": doubts, "notes": notes})


_NOTHING = Details()


def _nothing_said() -> Details:
    """As a default, pydantic would make a deep copy of it for each photograph, which takes far longer."""
    return _NOTHING


class Identity(BaseModel):
    """Every source's word, kept apart so that a manifest sent again cannot undo a person's correction.

    History is not here: it belongs to the patient, and `entries` keeps it.
    """

    model_config = ConfigDict(frozen=True)

    corrected: Details = Field(default_factory=_nothing_said)
    stated: Details = Field(default_factory=_nothing_said)  # by a manifest or a caller of the API
    embedded: Details = Field(default_factory=_nothing_said)  # by the DICOM file
    former_ids: tuple[str, ...] = ()  # of this same person, before a correction gave them another
    confirmed_eye: Laterality | None = None  # which a person gave again, after the picture had contradicted it
    by_folder: bool = False  # with no site, an ID in a file's name holds only within its folder

    @classmethod
    def load(cls, stored: str | None) -> Self:
        return cls.model_validate_json(stored or "{}")

    def dump(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    def changed(self, **sources: Details) -> Self:
        return self.model_copy(update=sources)

    def moved(self, patient: str | None) -> Self:
        """The photograph is someone else's, or with None nobody's. Nothing of its old patient stays but the ID."""
        owner = Details(patient=patient) if patient else Details(unknown=("patient",))
        return type(self)(
            corrected=owner.over(Details(**self.corrected.said("eye"))),
            stated=self.stated.without(*PARTICULARS, *HISTORY, "folder"),
            embedded=self.embedded.without(*PARTICULARS),
            confirmed_eye=self.confirmed_eye,
        )

    def renamed(self, person: Details, former_id: str | None) -> Self:
        """The photograph is still the same person's, and a row under their former ID still speaks of them."""
        former_ids = tuple(dict.fromkeys(filter(None, (*self.former_ids, former_id))))
        corrected = person.over(Details(**self.corrected.said("eye")))
        return self.model_copy(update={"corrected": corrected, "former_ids": former_ids})

    def as_given(self, from_file_name: Details) -> Details:
        """What the sender and the file say, whatever a person has corrected since."""
        return self.changed(corrected=_NOTHING).resolve(from_file_name)

    def resolve(self, from_file_name: Details) -> Details:
        if not self.by_folder or any(source.patient for source in (self.corrected, self.stated, self.embedded)):
            from_file_name = from_file_name.model_copy(update={"folder": None})
        details = self.corrected.over(self.stated.over(self.embedded.over(from_file_name)))
        return details.model_copy(update={"folder": self.corrected.folder}) if self.corrected.patient else details


def differences(one: Any, other: Any) -> list[str]:
    """Which particulars show that two records are not one person. The case and order of names do not count."""

    def essence(field: str, value: Any) -> object:
        return name_words(value) if field == "name" else value

    found = [
        words
        for field, words in _TELLS_PEOPLE_APART.items()
        if (a := getattr(one, field)) and (b := getattr(other, field)) and essence(field, a) != essence(field, b)
    ]
    born, other_born = year_of_birth(one), year_of_birth(other)
    if born and other_born and abs(born - other_born) > _YEARS_OF_DOUBT and "birth date" not in found:
        found.append("age")
    return found


def name_words(name: str) -> list[str]:
    return sorted(re.split(r"[\s,.^-]+", name.casefold().strip(" ,.")))


def year_of_birth(record: Any) -> int | None:
    year: int | None = record.birth_date.year if record.birth_date else record.birth_year
    return year


def worst_history(records: Iterable[Any]) -> dict[str, Any]:
    """Yes where any of the records says so, and the poorest acuity of each eye. What none says is None."""
    given = list(records)

    def said(field: str) -> list[Any]:
        return [value for record in given if (value := getattr(record, field)) is not None]

    answers = {answer: max(said(answer), default=None) for answer in ANSWERS}
    return answers | {acuity: min(said(acuity), default=None) for acuity in ACUITIES}
