import re
from pathlib import Path

import pytest

from retinaq.shared.errors import OperatorError
from retinaq.shared.runtime.settings import Settings


def test_a_child_reads_the_same_settings(monkeypatch, tmp_path):
    settings = Settings.load(data_dir=tmp_path, redis_url="redis://:secret@127.0.0.1:1/0", split_stages=True)
    for name, value in settings.environment().items():
        monkeypatch.setenv(name, value)
    assert Settings() == settings
    assert "secret@" not in repr(settings)


@pytest.mark.parametrize(
    ("name", "value"),
    [("WORKERS", "0"), ("DATABASE_URL", "mysql://me:hunter2@db/x"), ("REDIS_URL", "hunter2"), ("S3_URL", "store:9000")],
)
def test_a_wrong_setting_is_named_and_not_quoted(monkeypatch, name, value):
    monkeypatch.setenv(f"RETINAQ_{name}", value)
    with pytest.raises(OperatorError, match=f"RETINAQ_{name}") as raised:
        Settings.load()
    assert "hunter2" not in str(raised.value)


def test_every_setting_is_documented():
    page = (Path(__file__).parents[3] / "docs" / "configuration.md").read_text()
    assert set(Settings().environment()) <= set(re.findall(r"RETINAQ_\w+", page))
