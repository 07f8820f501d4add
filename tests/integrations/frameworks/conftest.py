import contextlib

import pytest

from integrations.frameworks.hosts import FRAMEWORKS, MCP_CLIENTS, host_class
from integrations.frameworks.shop import Shop
from integrations.frameworks.wired import Wired


@pytest.fixture
def shop(tmp_path):
    shop = Shop.create(tmp_path / "shop")
    yield shop
    shop.box.close()


@pytest.fixture(scope="session")
def host_named(tmp_path_factory):
    """Gives a host on an idle shop. Each is started once."""
    started = {}

    def host_named(name):
        if name not in started:
            host = host_class((FRAMEWORKS | MCP_CLIENTS)[name])
            shop = Shop.create(tmp_path_factory.mktemp(name))
            started[name] = running.enter_context(contextlib.closing(host(shop)))
        started[name].shop.reset()
        return started[name]

    with contextlib.ExitStack() as running:
        yield host_named


@pytest.fixture
def way(request, model):
    """For `parametrize("way", ..., indirect=True)`, with names from `adapters.wired`."""
    with contextlib.closing(Wired(request.param, model)) as wired:
        yield wired
