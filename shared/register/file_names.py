"""Reading the patient and the eye from a file's path."""

import re

from retinaq.shared.register.details import EYE_WORDS, Details

_MARKS = r"\u0300-\u036f\u0900-\u0dff"  # accents and Indic vowel signs, which are no letters to `\w`
_LETTER = rf"(?:[^\W\d_]|(?!\w)[{_MARKS}])"
_WORD = rf"(?:{_LETTER}|\d)+"
_EYE = rf"(?<!{_LETTER})(?P<eye>{'|'.join(sorted(EYE_WORDS, key=len, reverse=True))})(?!{_LETTER})"
_EXTENSION = r"(?:\.[a-z][a-z0-9]{1,4})?"
_WILDCARDS = {"{patient}": r"(?P<patient>[^/]+?)", "*": r"[^/]*?"}

_DAY, _MONTH, _YEAR = "(?:0[1-9]|[12][0-9]|3[01])", "(?:0[1-9]|1[0-2])", "(?:199[0-9]|20[0-4][0-9])"
_DATE = rf"(?:{_YEAR}-?{_MONTH}-?{_DAY}|{_DAY}-?{_MONTH}-?{_YEAR}|{_MONTH}-?{_DAY}-?{_YEAR})"
_TIME = r"(?:[01][0-9]|2[0-3])-?[0-5][0-9](?:-?[0-5][0-9](?:[0-9]{3})?)?"
_COUNTER = (
    r"(?:im[ag]?|image|dsc[fn]?|dcim|photo(?:graph)?|pic(?:t|ture)?|scan|cap(?:ture)?|snap(?:shot)?|shot|frame"
    r"|fundus|retina|exam|series|export|file|untitled)[_ -]?\d"
)
# Many patients share a day, and a camera's counter starts again for each.
_NO_ID = re.compile(rf"\D*|{_COUNTER}.*|(?:{_LETTER}+[_-])?{_DATE}(?:[-T]?{_TIME})?", re.IGNORECASE)
# The whole name is an ID with a digit in it, perhaps a camera's stamp, an eye, and perhaps the number of the shot.
_STAMP = rf"[_ ]{_DATE}(?:[_ T-]?{_TIME})?(?:[_ ]colou?r)?"
_DEFAULT = (
    rf"(?P<patient>(?:{_LETTER}+_)?{_WORD}(?:-{_WORD})*)(?:{_STAMP})?"
    rf"[_ -]{_EYE}(?:[_ -]?\d{{1,3}}| ?\(\d{{1,3}}\))?"
)
_EYE_FOLDER = re.compile(rf"(?:{'|'.join(EYE_WORDS)})(?:[_ -]?eyes?)?", re.IGNORECASE)
# These are dates as cameras write them, and hospitals' numbers too.
_MONTH_NAME = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHORT_DATE = (
    rf"(?:\d\d{_MONTH}{_DAY}|(?:{_DAY}{_MONTH}|{_MONTH}{_DAY})\d\d|\d{{1,4}}-\d\d?-\d{{1,4}}"
    rf"|\d{{0,4}}-?{_MONTH_NAME}-?\d{{1,6}}(?:-\d{{2,4}})?)"
)
_PERHAPS_A_DAY = re.compile(rf"(?:{_LETTER}+[_-]?)?(?:{_DATE}|{_SHORT_DATE})(?:[-T]?{_TIME}|-\d\d?)?", re.IGNORECASE)
_PATIENTS_FOLDER = re.compile(rf"(?:p|pt|id|mrn|patient)[_ -]?\d+|(?!(?:{_YEAR}|{_DATE})$)\d{{3,}}", re.IGNORECASE)


class NamePattern:
    """A template such as `{patient}/*_{eye}`, which must match the last parts of a path whole.

    `*` stands for any text within one name. The extension and the case of letters do not count.
    """

    def __init__(self, template: str | None = None) -> None:
        """Raises ValueError, with the reason, for a template that cannot work."""
        self._is_default = not template
        self._depth = (template or "").count("/") + 1
        self._expression = re.compile((_translate(template) if template else _DEFAULT) + _EXTENSION, re.IGNORECASE)

    @classmethod
    def checked(cls, template: str | None) -> str | None:
        cls(template)
        return template or None

    def read(self, path: str) -> Details:
        """`folder` is where the matched part lies. A folder for each eye does not count."""
        parts = path.split("/")
        match = self._expression.fullmatch("/".join(parts[-self._depth :]))
        found = match.groupdict() if match else {}
        patient = found.get("patient", "").strip()
        eye = EYE_WORDS.get(found.get("eye", "").casefold())
        if self._is_default and _NO_ID.fullmatch(patient):
            return Details()
        if not 0 < len(patient) <= 255:
            return Details(eye=eye)
        folder = "/".join(part for part in parts[: -self._depth] if not _EYE_FOLDER.fullmatch(part))
        return Details(patient=patient, eye=eye, folder=folder[-255:].strip() or ".")

    def may_misread(self, path: str) -> bool:
        """Whether what the default takes for an ID may be a day, or the number of a shot in a patient's folder."""
        read = self.read(path)
        if not (self._is_default and read.patient and read.folder):
            return False
        folder = read.folder.rpartition("/")[2]
        in_anothers_folder = folder != read.patient and _PATIENTS_FOLDER.fullmatch(folder)
        return bool(in_anothers_folder or _PERHAPS_A_DAY.fullmatch(read.patient))


def _translate(template: str) -> str:
    fields = re.findall(r"\{[^{}]*\}", template)
    if not fields or len(set(fields)) < len(fields) or not set(fields) <= {"{patient}", "{eye}"}:
        raise ValueError("a pattern holds {patient}, {eye} or both, once each, and * for other text: {patient}/*_{eye}")
    if re.search(r"(\*|\{patient\}){2}", template):
        raise ValueError("a pattern needs some fixed text between {patient} and *, and between two *")

    def fixed(text: str) -> str:
        return _EYE.join(map(re.escape, text.split("{eye}")))

    start, *rest = re.split(r"(\*|\{patient\})", template)
    steps = [_WILDCARDS[wildcard] + fixed(text) for wildcard, text in zip(rest[::2], rest[1::2], strict=True)]
    # Each wildcard but the last stops for good at the first text that can follow it, so matching takes linear time.
    return fixed(start) + "".join(f"(?>{step})" for step in steps[:-1]) + "".join(steps[-1:])
