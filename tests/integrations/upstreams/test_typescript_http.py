"""A server behind a URL that is written with the TypeScript SDK, with sessions and without."""

import json
import subprocess
from pathlib import Path

import pytest

from integrations.upstreams.rig import ALICE, eventually, text
from support import mcp_clients, npm

pytestmark = pytest.mark.slow

with_sessions = pytest.mark.parametrize("harbour", ["sessions"], indirect=True)


class Harbour:
    """It keeps its port across restarts."""

    def __init__(self, kind, ledger):
        self.kind, self.port, self._ledger = kind, 0, ledger
        ledger.touch()
        self.start()

    def start(self):
        program = Path(__file__).with_name("typescript_server.mjs")
        arguments = [npm.install(*mcp_clients.PINS), self.kind, str(self.port), self._ledger]
        self._process = subprocess.Popen(["node", program, *arguments], stdout=subprocess.PIPE)
        self.port = int(self._process.stdout.readline())

    def stop(self):
        with self._process:
            self._process.kill()

    def ledger(self):
        return self._ledger.read_text().split()


@pytest.fixture(params=["sessions", "stateless"])
def harbour(request, gateway, tmp_path):
    server = Harbour(request.param, tmp_path / "ledger")
    gateway.opened.callback(server.stop)
    url, headers = f"http://127.0.0.1:{server.port}/mcp", {"Authorization": "Bearer larch-77x"}
    gateway.set("harbour", url=url, headers=headers)
    gateway.pull()
    return server


def moor(box, boat):
    asked = box.call("moor", {"boat": boat}, ALICE)
    return box.confirm(asked.pending.id, ALICE) if asked.code == "NEED_CONFIRM" else asked


@pytest.mark.parametrize("client", ["python-2026", "typescript-1"])
def test_a_client_gets_what_the_server_sent(gateway, harbour, client):
    calls = [("chart", {"berth": "Å 7 ⚓"}), ("chart", {"berth": "7", "tide": "low"})]
    tools, (chart, refused) = mcp_clients.converse(client, gateway.over_stdio(), calls)
    assert sorted(tool["name"] for tool in tools) == ["chart", "moor", "tighten"]
    image = {"type": "image", "data": "AAEC", "mimeType": "image/png"}
    assert chart["content"] == [text("Å 7 ⚓ for ***"), image]
    assert chart["structuredContent"] == {"depth": 4.5}
    assert len(chart["progress"]) == (harbour.kind == "sessions")
    assert json.loads(refused["content"][0]["text"])["code"] == "INVALID_ARGUMENT"


def test_a_restart_costs_no_write_and_repeats_none(gateway, harbour):
    box = gateway.toolbox()
    assert moor(box, "tern").data == {"content": [text("Moored tern")]}
    waiting = box.call("moor", {"boat": "gull"}, ALICE).pending
    harbour.stop()
    harbour.start()
    assert box.confirm(waiting.id, ALICE).code == "OK"
    assert moor(box, "wreck").code == "OUTCOME_UNKNOWN"
    harbour.stop()
    assert box.call("chart", {"berth": "7"}, ALICE).code == "UNAVAILABLE"
    harbour.start()
    eventually(lambda: box.call("chart", {"berth": "7"}, ALICE).code == "OK")
    assert moor(box, "wreck").code == "OUTCOME_UNKNOWN"
    assert harbour.ledger() == ["tern", "gull", "wreck"]


@with_sessions
def test_a_silent_write_is_cancelled_and_unknown(gateway, harbour):
    gateway.set("harbour", timeout_seconds=1)
    assert moor(gateway.toolbox(), "slow").code == "OUTCOME_UNKNOWN"
    eventually(lambda: harbour.ledger() == ["slow", "cancelled"])


@with_sessions
def test_a_tool_that_narrows_is_withheld(gateway, harbour):
    box = gateway.toolbox()
    assert box.call("tighten", {}, ALICE).code == "OK"
    eventually(lambda: box.call("moor", {"boat": "tern"}, ALICE).code == "UNAVAILABLE", 10)
    assert "toolcheck pull" in box.call("moor", {"boat": "tern"}, ALICE).errors[0]
    assert harbour.ledger() == []
