"""PostgreSQL and SeaweedFS, as programs for a supervisor."""

import json
import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import psycopg

from retinaq.services.stack.programs import find_program
from retinaq.services.stack.servers import LOOPBACK, free_port
from retinaq.services.stack.supervisor import Program, Supervisor


class PostgreSQL:
    def __init__(self, port, password):
        self._address = f"postgresql://retinaq:{password}@{LOOPBACK}:{port}"
        self.marker = f"-p {port}"  # tells its command line from another server's

    def run(self, statement):
        with psycopg.connect(f"{self._address}/postgres", autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, like="template0"):
        """The URL of a new database: an empty one, or a copy of the one at the URL `like`."""
        name = f"test_{secrets.token_hex(6)}"
        self.run(f"CREATE DATABASE {name} TEMPLATE {like.rpartition('/')[2]}")
        return f"{self._address}/{name}"

    def trouble(self):
        try:
            self.run("SELECT 1")
        except psycopg.OperationalError as error:
            return str(error)


@contextmanager
def postgresql():
    """Yields the server and its supervisor."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = (debian[-1] if debian else find_program("initdb", "postgresql").resolve()).parent
    port, password = free_port(), secrets.token_hex(16)
    with tempfile.TemporaryDirectory(prefix="retinaq-postgresql-") as name:
        folder, as_user = Path(name), []
        (folder / "password").write_text(password)
        if os.geteuid() == 0:  # which PostgreSQL refuses
            as_user = ["setpriv", "--reuid=nobody", "--regid=65534", "--clear-groups"]
            for path in (folder, folder / "password"):
                shutil.chown(path, "nobody")
        options = ["-U", "retinaq", "-E", "UTF8", "--no-locale", "--no-sync", "-A", "md5", "--pwfile", "password"]
        subprocess.run([*as_user, programs / "initdb", *options, "data"], cwd=folder, check=True, capture_output=True)
        command = [*as_user, programs / "postgres", "-D", folder / "data", "-h", LOOPBACK, "-p", str(port), "-k", ""]
        command += ["-c", "fsync=off"]  # tests kill processes, never the machine
        with Supervisor(folder / "log") as supervisor:
            supervisor.start(Program("postgresql", command))
            server = PostgreSQL(port, password)
            supervisor.await_start(server.trouble)
            yield server, supervisor


@contextmanager
def seaweedfs(folder):
    """Yields the settings that reach it."""
    secret, port = secrets.token_hex(16), free_port()
    identity = {"name": "retinaq", "credentials": [{"accessKey": "retinaq", "secretKey": secret}], "actions": ["Admin"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    others = ("master.port", "volume.port", "filer.port")
    command = [
        find_program("weed", "seaweedfs"),
        f"-logdir={folder}",
        "server",
        f"-dir={folder}",
        f"-ip={LOOPBACK}",
        f"-ip.bind={LOOPBACK}",
        *(f"-{name}={free_port()}" for name in (*others, *(f"{name}.grpc" for name in (*others, "s3.port")))),
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=5000",  # each bucket takes several
        f"-filer.localSocket={folder}/filer",
        "-s3",
        f"-s3.port={port}",
        "-s3.port.iceberg=0",
        f"-s3.localSocket={folder}/s3",
        f"-s3.config={folder}/s3.json",
    ]
    with Supervisor(folder / "log") as supervisor:
        supervisor.start(Program("seaweedfs", command))
        yield {"s3_url": f"http://{LOOPBACK}:{port}", "s3_access_key": "retinaq", "s3_secret_key": secret}
