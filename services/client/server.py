"""Calls to a retinaq server, which outlast a poor connection. Every one of them is safe to repeat."""

import hashlib
import random
import secrets
import ssl
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from http import HTTPStatus
from itertools import zip_longest
from pathlib import Path
from typing import Any

import httpx
from pydantic import TypeAdapter

from retinaq.services.intake import schemas
from retinaq.services.intake.problems import Problem
from retinaq.services.sync import schemas as sync
from retinaq.services.sync.cameras import CentreProfile, LaptopCamera
from retinaq.shared.errors import OperatorError

PATIENCE_SECONDS = 15 * 60
_FIRST_CONTACT_SECONDS = 10  # until a server has answered once, a wrong address is likelier than an outage
_LONGEST_PAUSE_SECONDS = 30
_PASSING = {408, 429, 500, 502, 503, 504, 507}
_TOO_LONG = {408, 413, 502, 504}  # what a server or a proxy answers to a request that is too slow or too large
_PIECE_BYTES = 128 << 10
_STEADY_BYTES = 32 << 20  # a link that has carried this much in pieces, with no cut, may carry whole requests again
_ROUNDS_OF_PIECES = 3
_PAGE = 200  # so that a page of results, too, passes between two cuts
_ROWS_A_REQUEST = 200
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_DESCRIPTIONS = TypeAdapter(list[schemas.Description])


class Refused(OperatorError):
    """The server has understood, and says no. To try again would change nothing."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Cut(Exception):
    """A large request did not get through, and might never."""


class Server:
    """`warn` is told of each pause before another try. After `patience` seconds of failure a call gives up."""

    def __init__(
        self,
        url: str,
        token: str,
        certificate: Path | None = None,
        warn: Callable[[str], None] = lambda message: None,
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        try:
            address = httpx.URL(url)
        except httpx.InvalidURL:
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise OperatorError(f"The server's address must be like https://screening.example.org, not {url}.")
        if not (token.isascii() and token.strip().isprintable()):
            raise OperatorError("The token has characters that no token has. Copy it again.")
        local = address.host in _LOOPBACK
        if address.scheme == "http" and not local:
            warn(f"{url} is not HTTPS: the token and patients' details cross the network unencrypted.")
        self._http = httpx.Client(
            base_url=f"{url.rstrip('/')}/api/v1",
            headers={"Authorization": f"Bearer {token.strip()}"},
            timeout=httpx.Timeout(120, connect=10),
            verify=_trusting(certificate),
            trust_env=not local,  # patients' photographs for this machine never go by way of a proxy
        )
        self._url, self._warn, self.patience = url, warn, patience
        self._answered = False
        self._carried = _STEADY_BYTES  # since the last cut

    def close(self) -> None:
        self._http.close()

    def is_retinaq(self) -> bool:
        """Whether a refusal was of the request, and not of a wrong address."""
        return self._call("GET", "/me", expected=[HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND]).is_success

    def open_batch(self, new: schemas.NewBatch) -> tuple[int, bool]:
        """The batch's id, and whether it was there already."""
        body = new.model_dump(mode="json", exclude_none=True) | {"key": new.key or secrets.token_hex(16)}
        answer = self._call("POST", "/batches", json=body)
        return schemas.Batch.model_validate_json(answer.content).id, answer.status_code == HTTPStatus.OK

    def send_rows(self, batch: int, rows: Sequence[schemas.PatientRow]) -> None:
        """An ID's rows go in one request, so that the server sees where they disagree."""
        request: list[schemas.PatientRow] = []
        by_id = sorted(rows, key=lambda row: row.details.patient or "")
        for row, following in zip_longest(by_id, by_id[1:]):
            request.append(row)
            id_is_complete = not following or following.details.patient != row.details.patient
            if not following or len(request) >= (_ROWS_A_REQUEST if id_is_complete else schemas.MOST_ITEMS):
                body = schemas.PatientRows(rows=request).model_dump(mode="json", exclude_defaults=True)
                self._call("POST", f"/batches/{batch}/rows", json=body)
                request = []

    def keep_warnings(self, batch: int, problems: Sequence[Problem]) -> None:
        body = schemas.Warnings(items=list(problems[: schemas.MOST_ITEMS]))
        self._call("PUT", f"/batches/{batch}/warnings", json=body.model_dump(mode="json", exclude_none=True))

    def announce(
        self, batch: int, files: Sequence[schemas.Announcement], *, hold: bool = False
    ) -> list[schemas.Receipt | None]:
        body = schemas.Announcements(files=list(files), hold=hold).model_dump(mode="json", exclude_defaults=True)
        return schemas.Holdings.model_validate_json(
            self._call("POST", f"/batches/{batch}/files", json=body).content
        ).jobs

    def upload(
        self, batch: int, files: Sequence[tuple[schemas.Description, bytes]], bulk: bool
    ) -> list[schemas.Receipt]:
        """In one request while the link holds, and in small pieces once it has been cut."""
        if sum(len(data) for _, data in files) <= _PIECE_BYTES:
            return self._upload_whole(batch, files, bulk)
        if self._carried >= _STEADY_BYTES:
            try:
                return self._upload_whole(batch, files, bulk, once=True)
            except _Cut:
                self._carried = 0
        return [receipt for file in files for receipt in self._upload_in_pieces(batch, *file, bulk)]

    def _upload_in_pieces(
        self, batch: int, description: schemas.Description, data: bytes, bulk: bool
    ) -> list[schemas.Receipt]:
        sha256 = hashlib.sha256(data).hexdigest()
        path, said = f"/batches/{batch}/pieces/{sha256}", description.model_dump(mode="json", exclude_unset=True)
        for _ in range(_ROUNDS_OF_PIECES):
            [held] = self.announce(batch, [schemas.Announcement(**dict(description), sha256=sha256)])
            if held:  # only the answer was lost
                return [held]
            answer = self._call("GET", path, expected=[HTTPStatus.NOT_FOUND])
            if not answer.is_success:  # a server of version 0.1.0
                return self._upload_whole(batch, [(description, data)], bulk)
            for offset in range(answer.json()["received"], len(data), _PIECE_BYTES):
                piece = data[offset : offset + _PIECE_BYTES]
                self._call("PUT", path, params={"offset": offset}, content=piece)
                self._carried += len(piece)
            answer = self._call("POST", path, json=said | {"bulk": bulk}, expected=[HTTPStatus.CONFLICT])
            if answer.is_success:
                return schemas.Receipts.model_validate_json(answer.content).jobs
        raise OperatorError(f"{self._complaint(answer)} Run the same command again to resume.")

    def _upload_whole(
        self, batch: int, files: Sequence[tuple[schemas.Description, bytes]], bulk: bool, *, once: bool = False
    ) -> list[schemas.Receipt]:
        descriptions = _DESCRIPTIONS.dump_json([description for description, _ in files], exclude_defaults=True)
        answer = self._call(
            "POST",
            f"/batches/{batch}/images",
            data={"descriptions": descriptions.decode(), "bulk": bulk},
            files=[("file", ("photograph", data)) for _, data in files],
            once=once,
        )
        return schemas.Receipts.model_validate_json(answer.content).jobs

    def progress(self, batch: int) -> schemas.Progress:
        return schemas.Progress.model_validate_json(self._call("GET", f"/batches/{batch}").content)

    def retry_failed(self, batch: int) -> None:
        self._call("POST", f"/batches/{batch}/retry")

    def jobs(self, batch: int, after: int | None = None) -> Iterator[schemas.Job]:
        return map(schemas.Job.model_validate, self._items(f"/batches/{batch}/jobs", after))

    def visits(self, batch: int) -> Iterator[schemas.Visit]:
        return map(schemas.Visit.model_validate, self._items(f"/batches/{batch}/patients"))

    def problems(self, batch: int) -> list[Problem]:
        return schemas.Problems.model_validate_json(self._call("GET", f"/batches/{batch}/problems").content).items

    def erased(self, cases: Sequence[sync.Whose]) -> list[bool]:
        asked = [case.model_dump(mode="json", include=set(sync.Whose.model_fields)) for case in cases]
        return sync.Erased.model_validate_json(self._call("POST", "/sync/erased", json={"cases": asked}).content).erased

    def exchange(self, cases: Sequence[sync.SentCase]) -> list[sync.Answer]:
        body = sync.SentCases(cases=list(cases)).model_dump(mode="json")
        return sync.Answers.model_validate_json(self._call("POST", "/sync/cases", json=body).content).cases

    def camera_profile(self, camera: LaptopCamera) -> CentreProfile:
        """A server that is too old to know cameras has none."""
        answer = self._call(
            "POST", "/sync/cameras", json=camera.model_dump(mode="json"), expected=[HTTPStatus.NOT_FOUND]
        )
        return CentreProfile.model_validate_json(answer.content) if answer.is_success else CentreProfile()

    def masks(self, job: int) -> bytes:
        return self._call("GET", f"/jobs/{job}/masks.zip").content

    def _items(self, path: str, cursor: int | None = None) -> Iterator[object]:
        while True:
            page = self._call("GET", path, params={"limit": _PAGE, "cursor": cursor}).json()
            yield from page["items"]
            if not (cursor := page["next"]):
                return

    def _call(
        self, method: str, path: str, *, expected: Collection[int] = (), once: bool = False, **options: Any
    ) -> httpx.Response:
        """A success, or an answer with an `expected` status. With `once`, a cut raises `_Cut` and is not retried."""
        pause, failing_since = 0.25, None
        while True:
            try:
                answer = self._http.request(method, path, **options)
            except httpx.TransportError as error:
                if "CERTIFICATE_VERIFY_FAILED" in str(error):
                    advice = "If it is self-signed, give it with --certificate."
                    raise OperatorError(f"The certificate of {self._url} is not trusted. {advice}") from error
                if once and not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                    raise _Cut from error
                if self._carried < _STEADY_BYTES:
                    self._carried = 0
                trouble = f"{self._url} does not answer ({str(error) or type(error).__name__})."
            else:
                self._answered = True
                if answer.is_success and "html" not in answer.headers.get("Content-Type", ""):
                    return answer
                if answer.status_code in expected:
                    return answer
                if once and answer.status_code in _TOO_LONG:
                    raise _Cut
                trouble = self._complaint(answer)
                if answer.status_code not in _PASSING:
                    raise Refused(trouble, answer.status_code)
            failing_since = failing_since or time.monotonic()
            patience = self.patience if self._answered else min(self.patience, _FIRST_CONTACT_SECONDS)
            if time.monotonic() + pause - failing_since > patience:
                raise OperatorError(f"{trouble} Run the same command again to resume.")
            if pause >= 1:
                self._warn(f"{trouble} Trying again in {pause:.0f} s.")
            time.sleep(pause * random.uniform(0.8, 1.2))
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _complaint(self, answer: httpx.Response) -> str:
        if answer.status_code == HTTPStatus.UNAUTHORIZED:
            return f"{self._url} does not accept this token."
        try:
            return f"{self._url} answers: {answer.json()['message']}"
        except (ValueError, KeyError, TypeError):
            return f"{self._url} answers {answer.status_code}, and not as retinaq does. Check the address."


def _trusting(certificate: Path | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=certificate) if certificate else True
    except OSError as error:
        raise OperatorError(f"{certificate} is not a PEM certificate that can be read.") from error
