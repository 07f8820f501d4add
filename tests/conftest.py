import gc
import os
import sys

import pytest
from hypothesis import HealthCheck, settings

from support import environments, npm, shared
from support.model_server import ModelServer
from support.postgres import PgBouncer, Postgres
from support.projects import copy_example

# No framework may report home or look for updates, here or in a subprocess.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    FASTMCP_CHECK_FOR_UPDATES="off",
    OTEL_SDK_DISABLED="true",
    AWS_EC2_METADATA_DISABLED="true",
    DO_NOT_TRACK="1",
)

# Containers often forbid bytecode. Each of the hundreds of subprocesses would then compile
# toolcheck anew, and each worker would rewrite the assertions of every test file.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# The imported frameworks are millions of objects, which each full collection would walk through.
gc.set_threshold(50_000)

# Several tests start pytest, where this plugin's imports would take longer than the tests do.
os.environ["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} -p no:langsmith_plugin"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


# A test is slow if it uses one of these fixtures, or has one of these names as a parameter.
SLOW_FIXTURES = {"postgres", "own_postgres", "pgbouncer", "browser", "npm_install", "pip_install"}


def needs_more_than_python(item):
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    names = {*item.fixturenames, *(value for value in parameters if isinstance(value, str))}
    return bool(names & SLOW_FIXTURES) or "schemathesis" in item.originalname


def pytest_configure():
    shared.slow_allowed = False


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    shared.slow_allowed = item.get_closest_marker("slow") is not None


# This runs first, so that `-m` sees the marks.
@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in filter(needs_more_than_python, items):
        item.add_marker(pytest.mark.slow)
    # The long runs over real data start first, so that no worker is left alone with them.
    items.sort(key=lambda item: "real" not in item.path.name)


@pytest.fixture(scope="session")
def postgres():
    """Nothing here needs to survive a crash. Tests of crashes start a server of their own."""
    with Postgres(fsync="off") as server:
        yield server


@pytest.fixture
def pgbouncer(postgres):
    """The URL of an empty database behind PgBouncer in transaction mode."""
    with PgBouncer(postgres) as pooler:
        yield pooler.new_database()


@pytest.fixture(scope="session")
def npm_install():
    """`support.npm.install`. Asking for it as a fixture marks the test as slow."""
    return npm.install


@pytest.fixture(scope="session")
def pip_install():
    """`support.environments.install`. Asking for it as a fixture marks the test as slow."""
    return environments.install


@pytest.fixture(params=["sqlite", "postgres"])
def store(request, tmp_path):
    """The URL of an empty store of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/state.db"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def example(tmp_path):
    """A copy of the order desk project."""
    return copy_example(tmp_path / "desk")


@pytest.fixture
def model():
    server = ModelServer()
    yield server
    server.close()
