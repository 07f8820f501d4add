"""Approvals in front of someone else's server, across restarts of the gateway."""

import asyncio
import os
import signal
from pathlib import Path

import pytest
from mcp import Client

from integrations.frameworks.mcp_host import MODERN, YES, talk, told
from integrations.upstreams.rig import ALICE, eventually

pytestmark = pytest.mark.slow


def save(gateway, arguments):
    """One call, through a gateway that is started for it."""
    return talk(gateway.over_stdio(), lambda client: client.call_tool("save", arguments))


def test_a_client_learns_after_a_restart_that_its_call_ran_amended(gateway, notes):
    gateway.edit("notes/save", risk="high")
    assert told(save(gateway, {"text": "all"}))["code"] == "NEED_CONFIRM"
    box = gateway.toolbox()
    [pending] = box.pending(ALICE)
    assert box.confirm(box.amend(pending.id, ALICE, {"text": "some"}).call_id, ALICE).success
    outcome = save(gateway, {"text": "all"})
    assert (outcome.is_error, notes.calls("save")) == (False, [{"text": "some"}])
    assert 'amended this call. It ran with {"text": "some"}' in outcome.content[-1].text
    assert told(save(gateway, {"text": "all"}))["code"] == "NEED_CONFIRM"


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="finds the gateway in /proc")
def test_a_gateway_that_is_killed_in_an_approved_write_does_not_send_it_again(gateway, notes):
    gateway.edit("notes/save", risk="high")
    write = {"do": [["until", "never"]]}

    async def approve(context, params):
        return YES

    async def killed():
        async with Client(
            gateway.over_stdio(), mode=MODERN, elicitation_callback=approve
        ) as client:
            call = asyncio.create_task(client.call_tool("save", write))
            await asyncio.to_thread(eventually, lambda: notes.calls("save"))
            os.kill(child_above(notes.pid), signal.SIGKILL)
            await asyncio.gather(call, return_exceptions=True)

    asyncio.run(killed())
    assert told(save(gateway, write))["code"] == "OUTCOME_UNKNOWN"
    box = gateway.toolbox()
    [unknown] = box.unsettled(ALICE)
    box.settle(unknown.id, ALICE, done=True)
    assert (told(save(gateway, write))["code"], len(notes.calls("save"))) == ("OK", 1)


def child_above(pid):
    """The child of this process from which `pid` descends."""
    parent = int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])
    return pid if parent == os.getpid() else child_above(parent)
