"""Real servers for every test: SQLite and MinIO, or PostgreSQL and SeaweedFS by option.

`stack` is a whole `retinaq up` that the session shares. `backend`, `app` and `client` are lighter: an empty database,
bucket and broker for each test, and no workers.
"""

import gc
import os
import secrets
import shutil
from contextlib import closing, contextmanager

import pytest
import redis

from retinaq.services.stack.data_dir import DataDir
from retinaq.services.stack.servers import await_servers, local_servers
from retinaq.shared.database.engine import Database
from retinaq.shared.database.schema import migrate
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.settings import Settings
from tests.support import servers
from tests.support.compiled import share_statements, shared_routes_and_templates
from tests.support.stack import up


def pytest_addoption(parser):
    parser.addoption("--database", choices=["sqlite", "postgresql"], default="sqlite")
    parser.addoption("--store", choices=["minio", "seaweedfs"], default="minio")


def pytest_configure():
    """A developer's own settings must never point a test at real patients."""
    for name in [name for name in os.environ if name.startswith("RETINAQ_")]:
        del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the imports make stays to the end, so the garbage collector is spared looking through it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(scope="session", autouse=True)
def compiled_once():
    with shared_routes_and_templates():
        yield


@pytest.fixture(scope="session")
def postgresql(request):
    """The server, or None when the tests run on SQLite."""
    if request.config.getoption("database") == "sqlite":
        yield None
    else:
        with servers.postgresql() as (server, _):
            yield server


@pytest.fixture(scope="session")
def other_store(request, tmp_path_factory):
    """The settings of SeaweedFS, or none when the tests run on MinIO."""
    if request.config.getoption("store") == "minio":
        yield {}
    else:
        with servers.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as settings:
            yield settings


@pytest.fixture(scope="session")
def stack(tmp_path_factory, postgresql, other_store):
    database = {"database_url": postgresql.new_database()} if postgresql else {}
    with up(tmp_path_factory.mktemp("stack"), workers=2, **database, **other_store) as running:
        yield running


@pytest.fixture(scope="session")
def new_backend(tmp_path_factory, postgresql, other_store):
    """A context manager that gives an empty backend. Keywords change its settings."""
    folder = DataDir(tmp_path_factory.mktemp("servers"))
    template = postgresql.new_database() if postgresql else f"sqlite:///{folder.database}"
    with closing(Database(template)) as database:
        migrate(database)

    with folder.own(), local_servers(Settings(data_dir=folder.root, **other_store)) as (supervisor, shared):
        with closing(Backend.of(shared)) as first:
            await_servers(supervisor, first)

        @contextmanager
        def new(**changes):
            name = f"test-{secrets.token_hex(6)}"
            if postgresql:
                url = postgresql.new_database(like=template)
            else:
                url = f"sqlite:///{shutil.copyfile(folder.database, folder.root / f'{name}.db')}"
            with redis.Redis.from_url(shared.redis_url.get_secret_value()) as broker:
                broker.flushall()
            with closing(Backend.of(shared.replace(database_url=url, s3_bucket=name, **changes))) as backend:
                share_statements(backend.database)
                backend.store.ping(create=True)
                yield backend

        yield new


@pytest.fixture
def backend(new_backend):
    with new_backend() as empty:
        yield empty


@pytest.fixture
def app(backend):
    from retinaq.services.web.app import create_app

    return create_app(backend)


@pytest.fixture
def client(app):
    """Flask's test client, with no token."""
    return app.test_client()


@pytest.fixture
def admin_token(backend):
    from retinaq.services.access.bootstrap import ensure_administrator

    token = secrets.token_hex(32)
    with backend.database.write() as connection:
        ensure_administrator(connection, token)
    return token
