"""What is wrong with a request, in words for the person who filled in the form."""

from pydantic import ValidationError
from pydantic_core import ErrorDetails

_BY_KIND = {
    "missing": "this is needed",
    "extra_forbidden": "there is no such field",
    "string_too_short": "write at least {min_length} characters",
    "string_too_long": "write at most {max_length} characters",
    "string_pattern_mismatch": "it holds a character that cannot be used here",
    "string_type": "this must be text",
    "too_short": "choose at least {min_length}",
    "too_long": "give at most {max_length}",
    "greater_than": "it must be more than {gt}",
    "greater_than_equal": "it must be {ge} or more",
    "less_than": "it must be less than {lt}",
    "less_than_equal": "it must be {le} or less",
    "enum": "choose {expected}",
    "literal_error": "choose {expected}",
    "value_error": "{error}",
}
_BY_FAMILY = {
    "int": "write a whole number",
    "float": "write a number",
    "bool": "this must be true or false",
    "date": "write a date such as 2025-03-31",
}


def faults_by_field(error: ValidationError) -> dict[str, str]:
    """The first fault of each field. A fault of the request as a whole is under the empty name."""
    faults: dict[str, str] = {}
    for fault in error.errors():
        faults.setdefault(".".join(map(str, fault["loc"])), _in_words(fault))
    return faults


def _in_words(fault: ErrorDetails) -> str:
    kind, limits = fault["type"], fault.get("ctx", {})
    if kind == "string_too_short" and limits["min_length"] == 1:
        return "it cannot be left empty"
    words = _BY_KIND.get(kind) or _BY_FAMILY.get(kind.partition("_")[0])
    return words.format(**limits) if words else fault["msg"]
