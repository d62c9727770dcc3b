import io
import os

import pytest

from retinaq.services.stack.servers import LOOPBACK
from retinaq.shared.errors import Outage
from retinaq.shared.runtime.store import ORIGINALS, MissingObject, Store, bundle

pytestmark = pytest.mark.portable


def test_bytes_and_files_come_back_whole(backend):
    data = os.urandom(3 << 20)
    file = io.BytesIO(data)
    file.read(10)
    keys = [backend.store.put_original(data), backend.store.put_original(file)]
    backend.store.flush(keys)
    assert [backend.store.get(key) for key in keys] == [data, data]
    assert [(item.key, item.size) for item in backend.store.list(ORIGINALS)] == [(k, len(data)) for k in sorted(keys)]


def test_what_is_not_there_is_missing_and_not_an_outage(backend):
    backend.store.put("pictures/a", bundle({"thumbnail.jpg": b"small"}))
    assert backend.store.picture("pictures/a", "thumbnail.jpg") == b"small"
    with pytest.raises(MissingObject):
        backend.store.picture("pictures/a", "overlay.png")
    for _ in range(2):
        backend.store.delete("pictures/a")
    with pytest.raises(MissingObject):
        backend.store.get("pictures/a")


def test_a_wrong_key_is_an_outage_that_does_not_quote_the_signed_url(backend):
    store = Store(backend.settings.replace(s3_secret_key="wrong" * 8))
    for call in (lambda: store.put("a", b"a"), store.ping):
        with pytest.raises(Outage) as raised:
            call()
        assert LOOPBACK not in str(raised.value)


def test_flushing_syncs_the_folders_that_minio_renamed_into(backend, monkeypatch):
    if not (root := backend.settings.s3_local_dir):
        pytest.skip("the store is not the local MinIO")
    key, synced = backend.store.put_original(b"a"), set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    backend.store.flush([key])
    (commit,) = (root / backend.settings.s3_bucket).rglob("xl.meta")
    assert synced == {folder.stat().st_ino for folder in commit.parents if folder.is_relative_to(root)}
