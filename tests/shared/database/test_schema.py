import pytest
from alembic import command
from sqlalchemy import insert, text

from retinaq.shared.database.engine import Database
from retinaq.shared.database.register import sites
from retinaq.shared.database.schema import alembic_config, migrate
from retinaq.shared.errors import DiskFull, OperatorError, Outage
from tests.support.jobs import add_row, rows

pytestmark = pytest.mark.portable


@pytest.mark.filterwarnings("ignore:.*expression-based index")
def test_the_migrations_make_the_tables_that_the_code_declares(backend):
    with backend.database.write() as connection:
        command.check(alembic_config(connection))


def test_a_database_from_a_newer_version_is_refused(backend):
    with backend.database.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = 'future'"))
    with pytest.raises(OperatorError, match="newer retinaq"):
        migrate(backend.database)


def test_postgresql_compiles_no_query_even_after_a_rollback(backend):
    if backend.database.is_sqlite:
        pytest.skip("needs --database postgresql")
    for _ in range(2):
        with backend.database.read() as connection:
            assert connection.scalar(text("SHOW jit")) == "off"


def test_a_read_sees_one_snapshot(backend):
    with backend.database.read() as connection:
        assert connection.execute(sites.select()).all() == []
        add_row(backend, sites)
        assert connection.execute(sites.select()).all() == []
    assert len(rows(backend, sites)) == 1


def test_a_write_that_raises_leaves_nothing(backend):
    with pytest.raises(ZeroDivisionError), backend.database.write() as connection:
        connection.execute(insert(sites))
        raise ZeroDivisionError
    assert rows(backend, sites) == []


def test_sqlite_syncs_every_durable_commit_and_names_a_full_disk(tmp_path):
    database = Database(f"sqlite:///{tmp_path}/small.db")
    for durable, level in ((False, 1), (True, 2)):
        with database.write(durable=durable) as connection:
            assert connection.scalar(text("PRAGMA synchronous")) == level
    with pytest.raises(DiskFull), database.write() as connection:
        connection.execute(text("PRAGMA max_page_count = 4"))
        connection.execute(text("CREATE TABLE large AS SELECT zeroblob(100000)"))


def test_a_database_that_cannot_be_opened_is_an_outage(tmp_path):
    with pytest.raises(Outage):
        Database(f"sqlite:///{tmp_path}/unmounted/retinaq.db").ping()
