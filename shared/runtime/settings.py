"""Every setting. Each is read from the environment variable of its name, in capitals, after `RETINAQ_`."""

import os
import re
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from retinaq.shared.errors import OperatorError

_PREFIX = "RETINAQ_"
_SCHEMES = {
    "redis_url": ("redis://", "rediss://"),
    "database_url": ("postgresql://", "postgres://", "postgresql+psycopg://", "sqlite:///"),
}
_REGION_IN_HOST = re.compile(r"(?:^|\.)s3[.-](?:fips[.-])?(?:dualstack\.)?([a-z]{2}(?:-[a-z]+)+-\d+)\.")


def data_home() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share").expanduser()


def usable_cores() -> int | None:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


def _default_workers() -> int:
    cores = usable_cores()
    return min(cores or 1, 8)


def _region_in(url: str) -> str | None:
    found = _REGION_IN_HOST.search(urlsplit(url).hostname or "")
    return found[1] if found else None


class Settings(BaseSettings):
    """An empty address means that the local stack provides that server, in the data directory."""

    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True, frozen=True, hide_input_in_errors=True)

    data_dir: Path = Field(default_factory=lambda: data_home() / "retinaq")
    database_url: SecretStr = SecretStr("")
    redis_url: SecretStr = SecretStr("")
    s3_url: str = Field("", pattern=r"^$|^https?://[^/@]+/?$")
    s3_access_key: str = ""
    s3_secret_key: SecretStr = SecretStr("")
    s3_bucket: str = "retinaq"
    s3_region: str = ""  # empty for the one in `s3_url`
    s3_local_dir: Path | None = None  # where a MinIO on this machine keeps its files, so that we can flush them
    secret_key: SecretStr = SecretStr("")
    admin_token: SecretStr = SecretStr("")
    metrics_token: SecretStr = SecretStr("")

    model_dir: Path | None = None
    learn_cameras: bool = True
    workers: int = Field(default_factory=_default_workers, ge=1)
    split_stages: bool = False
    lease_seconds: float = Field(10, ge=1)
    stage_seconds: float = Field(120, ge=1)
    max_attempts: int = Field(3, ge=1)

    web_processes: int = Field(2, ge=1)
    https: bool = False
    proxies: int = Field(0, ge=0)
    max_request_mb: int = Field(4096, ge=1)
    silence_seconds: float = Field(60, ge=1)
    min_free_mb: int = Field(500, ge=0)

    @field_validator("data_dir", "model_dir", "s3_local_dir")
    @classmethod
    def _make_absolute(cls, path: Path | None) -> Path | None:
        return path and path.expanduser().resolve()

    @field_validator("redis_url", "database_url")
    @classmethod
    def _require_scheme(cls, url: SecretStr, info: ValidationInfo) -> SecretStr:
        schemes = _SCHEMES[str(info.field_name)]
        if url and not url.get_secret_value().startswith(schemes):
            raise ValueError(f"it must start with {' or '.join(schemes)}")
        return url

    @field_validator("s3_region")
    @classmethod
    def _agree_with_url(cls, region: str, info: ValidationInfo) -> str:
        """Amazon's address is rebuilt from the region, so another one would send the photographs to another country."""
        url = info.data.get("s3_url", "")
        if region and ".amazonaws.com" in url.lower() and (named := _region_in(url)) not in (None, region):
            raise ValueError(f"it is {region}, but {_PREFIX}S3_URL is in {named}")
        return region

    @classmethod
    def load(cls, **options: object) -> Self:
        """The environment's settings, under a command's options. An option of None was not given."""
        try:
            return cls().replace(**options)
        except ValidationError as error:
            faults = (f"{_PREFIX}{str(fault['loc'][0]).upper()}: {fault['msg']}" for fault in error.errors())
            raise OperatorError("; ".join(faults)) from None

    @property
    def is_external(self) -> bool:
        """Whether database, broker and store are all run by someone else."""
        return bool(self.database_url and self.redis_url and self.s3_url)

    @property
    def store_region(self) -> str:
        return self.s3_region or _region_in(self.s3_url) or "us-east-1"

    def replace(self, **changes: object) -> Self:
        """A validated copy. A change to None is no change."""
        return self.model_validate(dict(self) | {name: value for name, value in changes.items() if value is not None})

    def plain(self) -> dict[str, object]:
        """Every setting as JSON can hold it, secrets too."""
        secrets = {name: value.get_secret_value() for name, value in self if isinstance(value, SecretStr)}
        return self.model_dump(mode="json") | secrets

    def environment(self) -> dict[str, str]:
        """The variables from which a child process reads these same settings."""
        return {_PREFIX + name.upper(): "" if value is None else str(value) for name, value in self.plain().items()}
