import pytest

from integrations.upstreams.rig import Gateway


@pytest.fixture
def gateway(tmp_path):
    project = Gateway(tmp_path / "project")
    with project.opened:
        yield project


@pytest.fixture
def notes(gateway):
    """A pulled server, whose `look` is a read and whose `save` is a write that needs no person."""
    server = gateway.scripted()
    gateway.pull()
    gateway.edit("notes/save", risk="write")
    return server
