"""A patient's number across the whole programme, such as a national health number."""

import re
import unicodedata

_LONGEST = 64
_ISSUERS = re.compile(r"\b(nhs|abha|abdm|ndhm|national|programme)\b", re.IGNORECASE)
_SHORTEST_UNNAMED = 6  # a shorter number of no named issuer is a camera's or a clinic's own


def one_spelling(text: str) -> str:
    """Without its spaces, hyphens and case. Raises ValueError for what people write when there is no number."""
    plain = re.sub(r"^(\d+)\.0$", r"\1", unicodedata.normalize("NFKC", text).strip())  # as a spreadsheet saves it
    kept = "".join(str(int(one)) if one.isdecimal() else one for one in plain.upper() if one.isalnum())
    if not re.search(r"[0-9]", kept) or set(kept) in ({"0"}, {"9"}) or len(kept) > _LONGEST:
        raise ValueError("give the patient's own number, or leave it empty")
    return kept


def among(own_id: tuple[str, str], other_ids: list[tuple[str, str]]) -> str | None:
    """Which of a DICOM file's IDs, each with its issuer, is the programme-wide one. In doubt, none is."""
    national = {
        _readable(number) for number, issuer in (own_id, *other_ids) if _ISSUERS.search(issuer.replace("_", " "))
    }
    unnamed = {_readable(number) for number, issuer in other_ids if not issuer}
    unnamed -= {_readable(number) for number, issuer in (own_id, *other_ids) if issuer or number == own_id[0]}
    found = national - {""} or {number for number in unnamed if len(number) >= _SHORTEST_UNNAMED}
    return found.pop() if len(found) == 1 else None


def _readable(text: str) -> str:
    try:
        return one_spelling(text)
    except ValueError:
        return ""
