import pytest

pytest.register_assert_rewrite("tests.harness")

from .harness.duck import DuckFile  # noqa: E402
from .harness.project import Project  # noqa: E402
from .harness.servers import Postgres  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--all-crashes", action="store_true", help="run the whole crash suite, not a seeded part")


@pytest.fixture(scope="session")
def server():
    with Postgres() as server:
        yield server


@pytest.fixture
def duck(tmp_path):
    """A project that loads into DuckDB."""
    return Project(tmp_path, DuckFile(tmp_path / "warehouse.duckdb"))


@pytest.fixture
def postgres(tmp_path, server):
    """A project that loads into Postgres."""
    return Project(tmp_path, server.database())


@pytest.fixture(params=["duck", "postgres"])
def project(request):
    """A project for each destination. Passing every test that takes this is what makes a destination conform."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def source(request, server):
    """A Postgres database, which the test's project knows as the connection `app`."""
    name = next(name for name in ("project", "duck", "postgres") if name in request.fixturenames)
    project = request.getfixturevalue(name)
    project.source = server.database()
    return project.source
