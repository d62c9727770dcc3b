"""The object store: any S3 server. Keys are opaque, and never made from a file's name.

originals/ab/<random>               a photograph as it was uploaded
pictures/ab/<random>-<attempt>      one result's thumbnail, preview, overlay and masks, as a bundle
profiles/<sha256>                   a camera's marks, as a bundle
artefacts/<job>-<attempt>-<stage>   a stage's input, while it travels between two workers
pieces/<sha256>-<batch>-<offset>    part of a photograph, while a poor link carries the rest
"""

import hashlib
import io
import os
import re
import secrets
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from http import HTTPStatus
from itertools import accumulate
from typing import IO, Any
from urllib.parse import urlsplit

import urllib3
from minio import Minio
from minio.error import MinioException

from retinaq.shared.errors import DiskFull, Outage, RefusedObject
from retinaq.shared.runtime.settings import Settings

ORIGINALS, PICTURES, ARTEFACTS, PIECES = "originals/", "pictures/", "artefacts/", "pieces/"
PROFILES = "profiles/"
_CONNECT_SECONDS, _SILENT_SECONDS = 3, 20
_MINIO_RESERVE = 0.01  # the share of its disk in which MinIO writes nothing
_ERROR_CODE = re.compile(rb"<Code>(\w{1,64})</Code>")
# Answers below 500 that say nothing of the object.
_PASSING_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_PASSING_CODES = ("RequestTimeout", "IncompleteBody", "SlowDown")
_NO_ANSWER = "The object store does not answer."


class MissingObject(LookupError):
    """The store answers, and has nothing under this key."""


@dataclass(frozen=True)
class StoredObject:
    key: str
    size: int
    modified: datetime


class Store:
    """Every call raises `Outage` when the server fails. It is safe to share between threads."""

    def __init__(self, settings: Settings) -> None:
        address = urlsplit(settings.s3_url)
        self._bucket = settings.s3_bucket
        self._folder = settings.s3_local_dir
        self._reserve = settings.min_free_mb << 20
        self._http = urllib3.PoolManager(
            maxsize=16,
            timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=_SILENT_SECONDS),
            retries=urllib3.Retry(1, redirect=False, respect_retry_after_header=False),
            blocksize=1 << 18,
        )
        self._s3 = Minio(
            address.netloc.lower(),
            access_key=settings.s3_access_key,
            secret_key=settings.s3_secret_key.get_secret_value(),
            secure=address.scheme == "https",
            region=settings.store_region,
            http_client=self._http,
        )

    def has_room(self) -> bool:
        """Whether uploads may go on. They stop early, so that what was accepted still has room for its results."""
        if not self._folder:
            return True
        disk = shutil.disk_usage(self._folder)
        return disk.free >= self._reserve + _MINIO_RESERVE * disk.total

    def put_original(self, data: bytes | IO[bytes]) -> str:
        """Keep an upload, or the whole of a seekable file, and return its new key. `flush` it before promising it."""
        if not self.has_room():
            raise DiskFull
        name = secrets.token_hex(16)
        key = f"{ORIGINALS}{name[:2]}/{name[2:]}"
        self.put(key, data)
        return key

    def put_marks(self, data: bytes) -> str:
        """Keep a camera's marks for good, and return their key, which is the same on every installation."""
        key = f"{PROFILES}{hashlib.sha256(data).hexdigest()}"
        self.put(key, data)
        self.flush([key])
        return key

    def put(self, key: str, data: bytes | IO[bytes]) -> None:
        # urllib3 holds each send to its limit for connecting. Bytes would be one send, while a file is one a block.
        file = io.BytesIO(data) if isinstance(data, bytes) else data
        size = file.seek(0, os.SEEK_END)
        file.seek(0)
        self._request("PUT", key, body=file, headers={"Content-Length": str(size)}, timeout=_SILENT_SECONDS)

    def get(self, key: str) -> bytes:
        return self._request("GET", key).data

    def picture(self, pictures_key: str, name: str) -> bytes:
        """One of a result's pictures, by its `Picture` or `mask_name`."""
        try:
            return unbundle(self.get(pictures_key))[name]
        except KeyError:
            raise MissingObject(name) from None

    def delete(self, key: str) -> None:
        with suppress(MissingObject):  # S3 answers 204 for what is already gone, but Google's store answers 404
            self._request("DELETE", key)

    def flush(self, keys: Iterable[str]) -> None:
        """Make these objects outlast a power cut.

        MinIO syncs a file's data, but not the renames that commit it. So when its files are on this machine, we sync
        each object's folder and those above it.
        """
        if not self._folder:
            return
        folders: set[str] = set()
        for key in keys:
            folders.update(accumulate([str(self._folder), self._bucket, *key.split("/")], os.path.join))
        for folder in folders:
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def empty_trash(self) -> None:
        """MinIO keeps deleted objects for minutes of running time, which on a laptop can be weeks."""
        for entry in self._folder.glob(".minio.sys/tmp/.trash/*") if self._folder else ():
            with suppress(OSError):  # MinIO was quicker, or the folder is not ours to change
                shutil.rmtree(entry) if entry.is_dir() else entry.unlink()

    def list(self, prefix: str) -> Iterator[StoredObject]:
        try:
            for item in self._s3.list_objects(self._bucket, prefix, recursive=True):
                if item.object_name and item.last_modified and not item.is_dir:
                    yield StoredObject(item.object_name, item.size or 0, item.last_modified)
        except (MinioException, urllib3.exceptions.HTTPError):
            raise Outage(_NO_ANSWER) from None

    def ping(self, *, create: bool = False) -> None:
        """Check that the bucket is there, making it first if asked."""
        try:
            if self._s3.bucket_exists(self._bucket):
                return
            if not create:
                raise Outage(f"The object store has no bucket {self._bucket}.")
            self._s3.make_bucket(self._bucket)
        except MinioException as error:
            raise Outage(f"The object store refuses us ({getattr(error, 'code', 'server error')}).") from None
        except urllib3.exceptions.HTTPError:
            raise Outage(_NO_ANSWER) from None

    def _request(self, verb: str, key: str, **options: Any) -> urllib3.BaseHTTPResponse:
        # A signed URL spares both ends hashing the body, and lets a file stream. It is a credential, so the errors
        # that quote it are not passed on.
        url = self._s3.get_presigned_url(verb, self._bucket, key, expires=timedelta(minutes=15))
        try:
            response = self._http.urlopen(verb, url, redirect=False, **options)
        except urllib3.exceptions.HTTPError:
            raise Outage(_NO_ANSWER) from None
        if response.status < HTTPStatus.MULTIPLE_CHOICES:
            return response
        raise self._trouble(key, response)

    def _trouble(self, key: str, response: urllib3.BaseHTTPResponse) -> Exception:
        status, code = response.status, found[1].decode() if (found := _ERROR_CODE.search(response.data)) else ""
        if code == "NoSuchKey":
            return MissingObject(key)
        if status == HTTPStatus.INSUFFICIENT_STORAGE or "QuotaExceeded" in code:
            return DiskFull()
        answer = f"{status} {code}".strip()
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in _PASSING_STATUSES or code in _PASSING_CODES:
            return Outage(f"The object store answers {answer}.")
        self.ping()  # a wrong password, a wrong clock or a lost bucket is an outage, and no fault of this object
        if status == HTTPStatus.NOT_FOUND and code != "NoSuchBucket":
            return MissingObject(key)
        return RefusedObject(f"The object store refuses this object ({answer}).")


def pictures_key(original_key: str, attempt: int) -> str:
    return f"{PICTURES}{original_key.removeprefix(ORIGINALS)}-{attempt}"


def pieces_prefix(sha256: str) -> str:
    return f"{PIECES}{sha256}-"


def bundle(parts: Mapping[str, bytes]) -> bytes:
    """Several files as one uncompressed ZIP archive: the store's cost is by the object, not by the byte."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in parts.items():
            archive.writestr(str(name), data)
    return buffer.getvalue()


def unbundle(data: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
