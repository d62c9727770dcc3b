"""Which heading means which column."""

import re
from collections.abc import Sequence

from retinaq.shared.refusal import Refusal

_NUMBER = "(id|no|number|code|identifier)"
_PICTURE = "(image|photo|photograph|picture)"
_FILE = f"{_PICTURE}?(file(name|path)?|path)|{_PICTURE}name"
_ACUITY = "(visualacuity|acuity|va|bcva|vision|logmar)"
_EARLIER = "(earlier|previous|prior|past)"
_SCALE = "(logmar|decimal|snellen)?"
_LEFT, _RIGHT = "(left|l|os|le)(eye)?", "(right|r|od|re)(eye)?"


def _acuity(eye: str) -> str:
    return f"({_ACUITY}{_SCALE}{eye}|{eye}{_ACUITY}){_SCALE}"


def _file(eye: str) -> str:
    return f"({_FILE}|{_PICTURE}|fundus){eye}|{eye}(fundus)?({_FILE}|{_PICTURE})"


# Headings are compared in lower case, without spaces or punctuation.
_HEADINGS = {
    "file": _FILE,
    "file_left": _file(_LEFT),
    "file_right": _file(_RIGHT),
    "patient": f"(patient|pt|pat){_NUMBER}|patient",
    "programme_id": f"program(me)?wide{_NUMBER}|program(me)?(id|number)",
    "eye": "eye(side)?|laterality",
    "name": "(patients?|full)?name",
    "birth_date": "birth(date|day|year)|(date|year)ofbirth|dob|yob|born",
    "age": "(patient)?age((in)?(years|yrs))?",
    "sex": "(patient)?(sex|gender)",
    "phone": f"((tele|cell)?phone|mobile(phone)?|tel){_NUMBER}?|contact{_NUMBER}",
    "captured_on": "(capture|photo|image|exam|visit|screening)date|dateof(capture|exam|visit|screening)|captured(on)?",
    "acuity_left": _acuity(_LEFT),
    "acuity_right": _acuity(_RIGHT),
    "sudden_loss": "sudden(vision|visual|sight)?loss(of(vision|sight))?",
    "pregnant": "pregnan(t|cy)",
    "treated_before": f"treated(before)?|{_EARLIER}?laser(or|and)?injections?|{_EARLIER}treatment",
    "laser": f"{_EARLIER}?laser(treatment)?",
    "injections": f"{_EARLIER}?(eye|intravitreal)?injections?",
}
# These count only where no column has one of the headings above.
_LOOSE_HEADINGS = {
    "file": f"{_PICTURE}|(image|photo)id",
    "patient": f"mrn|uhid|pid|(subject|participant|hospital){_NUMBER}",
    "eye": "side",
    "programme_id": f"(national(health)?|health|nhs|abha){_NUMBER}|nhs|abha|nhid|aadhaa?r{_NUMBER}?",
    "captured_on": "date",
    "phone": "contact",
}
# A bare "ID" may number the rows, so anything else that could be the patient's comes first.
_LAST_HEADINGS = {"patient": "id"}
_ACUITY_OF_THE_ROW = f"{_ACUITY}{_SCALE}"
FILE_COLUMNS = ("file", "file_left", "file_right")


def columns_with_files(cells: Sequence[str]) -> dict[str, int] | None:
    """Each known column's position, or None if these cells are not the header of a sheet that names files."""
    found = _candidates(cells)
    return _chosen(cells, found) if "patient" in found and found.keys() & FILE_COLUMNS else None


def columns_of_patients(cells: Sequence[str]) -> dict[str, int] | None:
    """The same for a sheet with one row for each patient. A lone "Patient" or "ID" may be part of a title."""
    found = _candidates(cells)
    plainly_named = any(re.fullmatch(_HEADINGS["patient"], _squashed(cell)) for cell in cells)
    is_header = "patient" in found and (len(found) > 1 or (plainly_named and sum(map(bool, cells)) > 1))
    return _chosen(cells, found) if is_header else None


def _candidates(cells: Sequence[str]) -> dict[str, list[int]]:
    spellings = [{_squashed(cell), _squashed(re.split(r"[(\[]", cell)[0])} for cell in cells]
    found: dict[str, list[int]] = {}
    # "VA (RE)" is one eye's, though it is "VA" without its brackets: a column keeps the first meaning that it is given.
    per_eye = {column: heading for column, heading in _HEADINGS.items() if column.endswith(("_left", "_right"))}
    for headings in (per_eye, _HEADINGS, _LOOSE_HEADINGS, _LAST_HEADINGS, {"acuity": _ACUITY_OF_THE_ROW}):
        taken = {position for positions in found.values() for position in positions}
        for column, heading in headings.items():
            fitting = [i for i, forms in enumerate(spellings) if any(re.fullmatch(heading, form) for form in forms)]
            if column not in found and (free := [position for position in fitting if position not in taken]):
                found[column] = free
    return found


def _chosen(cells: Sequence[str], found: dict[str, list[int]]) -> dict[str, int]:
    if len(found.get("programme_id", ())) > 1:  # they are kept as text, and a warning names them
        del found["programme_id"]
    for column, positions in found.items():
        if len(positions) > 1:
            names = " and ".join(f'"{cells[position]}"' for position in positions)
            raise Refusal(f"The manifest's columns {names} could each be `{column}`. Rename or remove all but one.")
    return {column: positions[0] for column, positions in found.items()}


def _squashed(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading[:100].casefold())
