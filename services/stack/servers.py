"""The database, Redis and MinIO of a data directory. Each is left out when the settings name another."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import quote

from retinaq.services.stack.data_dir import DataDir, write_private
from retinaq.services.stack.programs import find_program
from retinaq.services.stack.supervisor import Program, Supervisor
from retinaq.shared.errors import Outage
from retinaq.shared.runtime.settings import Settings

if TYPE_CHECKING:
    from retinaq.shared.runtime.backend import Backend

LOOPBACK = "127.0.0.1"


@contextmanager
def local_servers(settings: Settings) -> Iterator[tuple[Supervisor, Settings]]:
    """Start them, in a directory that the caller owns, and give the settings that reach them. See `await_servers`."""
    folder = DataDir(settings.data_dir)
    with Supervisor(folder.log, folder.scratch) as supervisor:
        if not settings.secret_key:
            settings = settings.replace(secret_key=folder.secret("session"))
        if not settings.database_url:
            settings = settings.replace(database_url=f"sqlite:///{quote(str(folder.database))}")
        if not settings.s3_url:
            settings = _start_minio(supervisor, folder, settings)
        if not settings.redis_url:
            settings = _start_redis(supervisor, folder, settings)
        yield supervisor, settings


def await_servers(supervisor: Supervisor, backend: "Backend") -> None:
    """Wait for the broker and the store, and make the bucket."""

    def trouble() -> str | None:
        try:
            backend.broker.ping()
            backend.store.ping(create=True)
        except Outage as outage:
            return str(outage)
        return None

    supervisor.await_start(trouble, 60)


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


def _start_redis(supervisor: Supervisor, folder: DataDir, settings: Settings) -> Settings:
    program = find_program("redis-server", "redis-server")
    port, password = free_port(), folder.secret("redis")
    config = folder.scratch / "redis.conf"  # a file, because anyone can read a command line
    lines = [f"bind {LOOPBACK}", f"port {port}", f"requirepass {password}", 'save ""', "loglevel warning"]
    write_private(config, "\n".join(lines))
    supervisor.start(Program("redis", [program, config, "--dir", folder.scratch], {"LC_ALL": "C"}))
    return settings.replace(redis_url=f"redis://:{password}@{LOOPBACK}:{port}/0")


def _start_minio(supervisor: Supervisor, folder: DataDir, settings: Settings) -> Settings:
    program = find_program("minio", "minio-server")
    address, user, password = f"{LOOPBACK}:{free_port()}", "retinaq", folder.secret("minio")
    folder.objects.mkdir(mode=0o700, exist_ok=True)
    environment = {
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": password,
        "MINIO_BROWSER": "off",
        "MINIO_UPDATE": "off",
        "MINIO_CALLHOME_ENABLE": "off",
        "MINIO_SCANNER_SPEED": "slowest",
        "MINIO_API_REQUESTS_MAX": "256",
        "MINIO_STORAGE_CLASS_INLINE_BLOCK": "1MiB",  # an object up to this size is one file, not two and a folder
        "GOMAXPROCS": str(1 + settings.workers // 4),  # more threads would only spin
    }
    options = ["--quiet", "--anonymous", "--json", "--no-compat"]  # the last spares an MD5 of every object
    certificates = folder.scratch / "minio"  # or it would read and write ~/.minio
    command = [program, "server", *options, "--certs-dir", certificates, "--address", address, folder.objects]
    supervisor.start(Program("minio", [str(part) for part in command], environment, grace=0.5))
    return settings.replace(
        s3_url=f"http://{address}", s3_access_key=user, s3_secret_key=password, s3_local_dir=folder.objects
    )
