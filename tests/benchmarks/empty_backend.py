"""A backend with the schema and no rows, for benchmarks that fill the tables themselves."""

import shutil
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from retinaq.services.stack.data_dir import DataDir
from retinaq.services.stack.servers import await_servers, local_servers
from retinaq.shared.database.schema import migrate
from retinaq.shared.runtime.backend import Backend
from retinaq.shared.runtime.settings import Settings
from tests.support import servers


@contextmanager
def empty_backend(postgresql, copy_of=None):
    """With `copy_of`, a SQLite file, the backend starts with that file's rows."""
    with ExitStack() as held:
        folder = DataDir(Path(held.enter_context(tempfile.TemporaryDirectory())))
        held.enter_context(folder.own())
        if copy_of:
            shutil.copyfile(copy_of, folder.database)
        url = held.enter_context(servers.postgresql())[0].new_database() if postgresql else None
        supervisor, settings = held.enter_context(local_servers(Settings.load(data_dir=folder.root, database_url=url)))
        backend = held.enter_context(closing(Backend.of(settings)))
        await_servers(supervisor, backend)
        migrate(backend.database)
        yield backend
