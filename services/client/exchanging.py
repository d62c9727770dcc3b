"""What follows the files in a push: each case's readings and follow-up go, and the centre's decision returns."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from itertools import batched

from retinaq.services.client.server import Refused, Server
from retinaq.services.sync.adopting import adopt, has_news
from retinaq.services.sync.schemas import CASES_A_REQUEST, Answer, Fate, SentCase
from retinaq.shared.runtime.backend import Backend

_NAMED = 20
type FileKey = tuple[str | None, str, str]
"""The batch's key, the path and the hash."""


@dataclass
class Report:
    """What came of a push. Cases go by their ids on this machine."""

    files: int = 0
    profiles: int = 0  # of this machine's cameras, that were brought back
    cameras: dict[int, str] = field(default_factory=dict)  # what to say of their thresholds
    answers: dict[int, Answer] = field(default_factory=dict)
    changed: set[int] = field(default_factory=set)
    erased: set[int] = field(default_factory=set)
    faults: list[str] = field(default_factory=list)


class Exchange:
    def __init__(self, backend: Backend, server: Server, cases: dict[int, SentCase], report: Report) -> None:
        self._backend, self._server, self._report = backend, server, report
        self._cases = dict(cases)  # those that are still to go
        self._awaited: dict[int, set[FileKey]] = {}
        self._awaiting: dict[FileKey, list[int]] = defaultdict(list)

    def leave_out_the_erased(self) -> None:
        try:
            for some in batched(list(self._cases), CASES_A_REQUEST):
                erased = self._server.erased([self._cases[case] for case in some])
                self._report.erased.update(case for case, is_erased in zip(some, erased, strict=True) if is_erased)
        except Refused as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
            self._cases = {}
            self._report.faults.append(
                "The server took the photographs, but is too old to take readings, referrals and calls. "
                "Have it upgraded, and push again."
            )
        self._cases = {id_: case for id_, case in self._cases.items() if id_ not in self._report.erased}

    def expect(self, files: Iterable[FileKey]) -> None:
        """A case waits for its own files, and for any that its readers saw before they were moved."""
        coming = set(files)
        for id_, case in self._cases.items():
            seen = (shown.file for reading in case.readings for shown in reading.shown if shown.file)
            self._awaited[id_] = coming & {(file.batch, file.path, file.sha256) for file in (*case.files, *seen)}
            for key in self._awaited[id_]:
                self._awaiting[key].append(id_)

    def arrived(self, files: Iterable[FileKey]) -> None:
        for key in files:
            for id_ in self._awaiting.pop(key, []):
                self._awaited[id_].discard(key)
        for some in batched([id_ for id_ in self._cases if not self._awaited[id_]], CASES_A_REQUEST):
            sent = [self._cases.pop(id_) for id_ in some]
            for id_, case, answer in zip(some, sent, self._server.exchange(sent), strict=True):
                self._take(id_, case, answer)

    def _take(self, episode_id: int, case: SentCase, answer: Answer) -> None:
        self._report.answers[episode_id] = answer
        if answer.fate is Fate.ERASED:
            self._report.erased.add(episode_id)
        elif answer.fate is Fate.INCOMPLETE and case.has_acts:
            self._report.faults.append(
                f"The readings and follow-up of {case.known.patient or 'an unidentified patient'} "
                f"(/cases/{episode_id}) were not taken, because the server lacks some of their photographs."
            )
        elif answer.fate is Fate.TAKEN and has_news(case, answer):
            with self._backend.database.write() as connection:
                if adopt(connection, episode_id, case, answer):
                    self._report.changed.add(episode_id)


def in_words(report: Report, cases: Mapping[int, SentCase]) -> Iterator[str]:
    """What the person who pushed needs to know, a line for each kind of case."""
    answers = report.answers.items()
    kinds = {
        "The server's decision was taken for": report.changed,
        "Waiting for a clinician at the server": {
            id_ for id_, one in answers if one.waiting or (one.disputed and not one.being_graded)
        },
        "Still being graded there, so push again for their decisions": {
            id_ for id_, one in answers if one.being_graded
        },
        "The server has given a photograph of theirs to someone else": {id_ for id_, one in answers if one.corrected},
        "Erased on the server and not sent, so remove them here with `retinaq forget`": report.erased,
    }
    for words, ids in kinds.items():
        names = [cases[id_].known.patient or f"case {id_}" for id_ in sorted(ids)]
        if names:
            more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
            yield f"{words}: {', '.join(names[:_NAMED])}{more}."
    if report.profiles:
        yield f"Cameras whose profile was brought back: {report.profiles}."
    for camera_id, news in report.cameras.items():
        yield f"Camera {camera_id}: {news}."
