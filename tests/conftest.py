import os

import pytest
from hypothesis import HealthCheck, settings

from support.model_server import ModelServer
from support.postgres import Postgres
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

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The long runs over real data start first, so that no worker is left alone with them."""
    items.sort(key=lambda item: "real" not in item.path.name)


@pytest.fixture(scope="session")
def postgres():
    server = Postgres()
    yield server
    server.close()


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
