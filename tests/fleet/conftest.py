import pytest
from support import postgres as server
from support.fleet import Fleet
from support.offline import unavailable


@pytest.fixture
def fleet(tmp_path):
    made = Fleet(tmp_path)
    yield made
    made.close()


@pytest.fixture(scope="session")
def postgres():
    if not server.programs():
        unavailable("PostgreSQL's `initdb` is not installed")
    made = server.Postgres()
    yield made
    made.close()
