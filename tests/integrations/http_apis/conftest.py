import contextlib

import pytest

from integrations.http_apis.rig import Scripted, Shop
from integrations.upstreams.conftest import gateway  # noqa: F401


@pytest.fixture
def api(gateway):  # noqa: F811
    """A scripted service, which the project names as `api`."""
    with contextlib.closing(Scripted()) as service:
        gateway.set("api", base_url=service.url)
        yield service


@pytest.fixture(params=["fastapi", "node"])
def shop(request, gateway, tmp_path):  # noqa: F811
    """A real service, pulled as `shop`. Its `refund_order` is high, and `get_order` a read."""
    with contextlib.closing(Shop(request.param, tmp_path)) as service:
        service.serve_to(gateway)
        yield service
