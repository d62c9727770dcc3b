"""Which heading means which column."""

import re
from collections.abc import Sequence

from retinaq.shared.refusal import Refusal

_NUMBER = "(id|no|number|code|identifier)"
_ACUITY = "(visualacuity|acuity|va|bcva|vision|logmar)"
_EARLIER = "(earlier|previous|prior|past)"
_SCALE = "(logmar|decimal|snellen)?"


def _acuity(eye: str) -> str:
    return f"({_ACUITY}{_SCALE}{eye}(eye)?|{eye}(eye)?{_ACUITY}){_SCALE}"


# Headings are compared in lower case, without spaces or punctuation.
_HEADINGS = {
    "file": "(image|photo|photograph|picture)?(file(name|path)?|path)|(image|photo|photograph|picture)name",
    "patient": f"(patient|pt|pat){_NUMBER}|patient",
    "eye": "eye(side)?|laterality",
    "name": "(patients?|full)?name",
    "birth_date": "birth(date|day|year)|(date|year)ofbirth|dob|yob|born",
    "age": "(patient)?age((in)?(years|yrs))?",
    "sex": "(patient)?(sex|gender)",
    "phone": f"((tele|cell)?phone|mobile(phone)?|tel){_NUMBER}?|contact{_NUMBER}",
    "captured_on": "(capture|photo|image|exam|visit|screening)date|dateof(capture|exam|visit|screening)|captured(on)?",
    "acuity_left": _acuity("(left|l|os|le)"),
    "acuity_right": _acuity("(right|r|od|re)"),
    "sudden_loss": "sudden(vision|visual|sight)?loss(of(vision|sight))?",
    "pregnant": "pregnan(t|cy)",
    "treated_before": f"treated(before)?|{_EARLIER}?laser(or|and)?injections?|{_EARLIER}treatment",
    "laser": f"{_EARLIER}?laser(treatment)?",
    "injections": f"{_EARLIER}?(eye|intravitreal)?injections?",
}
# These count only where no column has one of the headings above.
_LOOSE_HEADINGS = {
    "file": "image|photo|photograph|picture|(image|photo)id",
    "patient": f"mrn|uhid|pid|(subject|participant|hospital){_NUMBER}",
    "eye": "side",
    "captured_on": "date",
    "phone": "contact",
}
# A bare "ID" may number the rows, so anything else that could be the patient's comes first.
_LAST_HEADINGS = {"patient": "id"}


def find_columns(cells: Sequence[str]) -> dict[str, int] | None:
    """Each known column's position, or None if these cells are not the header."""
    spellings = [{_squashed(cell), _squashed(re.split(r"[(\[]", cell)[0])} for cell in cells]
    found: dict[str, list[int]] = {}
    for headings in (_HEADINGS, _LOOSE_HEADINGS, _LAST_HEADINGS):
        for column, heading in headings.items():
            if not found.get(column):
                found[column] = [i for i, forms in enumerate(spellings) if any(re.fullmatch(heading, f) for f in forms)]
    if not (found["file"] and found["patient"]):
        return None
    for column, positions in found.items():
        if len(positions) > 1:
            names = " and ".join(f'"{cells[position]}"' for position in positions)
            raise Refusal(f"The manifest's columns {names} could each be `{column}`. Rename or remove all but one.")
    return {column: positions[0] for column, positions in found.items() if positions}


def _squashed(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading[:100].casefold())
