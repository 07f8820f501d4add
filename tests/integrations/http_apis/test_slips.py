"""The command line names the cause of a slip that a first project is likely to have."""

import pytest

from integrations.http_apis.rig import reply, write_contract
from support.projects import toolcheck

pytestmark = pytest.mark.slow

POST = {"method": "POST", "url": "/refunds"}
FACTS = {"order": {"tool": "look", "arguments": {}}}
CHECKS = [{"name": "is_open", "require": "facts.order.open"}]


@pytest.fixture
def run(gateway, api):
    write_contract(gateway, "look", {"method": "GET", "url": "/order"})
    write_contract(gateway, "refund", POST, risk="high", facts=FACTS, checks=CHECKS)

    def run(*words):
        ran = toolcheck(*words, stdin="{}", cwd=gateway.folder)
        return ran.stdout + ran.stderr

    return run


def refund(run):
    return run("call", "--tool", "refund", "-")


def test_wrong_credentials_behind_a_fact(run, api):
    api.answers.append(reply(status=401))
    said = refund(run)
    assert "CHECK_FAILED" in said and "api answered HTTP 401: check its credentials" in said


def test_a_check_that_cannot_be_evaluated_is_named_without_our_own_frames(run):
    said = refund(run)
    assert "INTERNAL_ERROR" in said and "is_open" in said and "Traceback" not in said


def test_a_refused_confirmation_says_that_the_call_still_waits(run, api):
    api.answers.extend([reply({"open": True}), reply({"open": False})])
    refund(run)
    call_id = run("pending").split()[0]
    assert "The call still waits" in run("confirm", call_id)
    assert 'CHECK_FAILED  checks ["is_open"]' in run("audit")
    assert "still waits" not in run("reject", call_id)


def test_a_contract_outside_its_servers_folder(run, gateway):
    write_contract(gateway, "stray", POST, api="apis")
    assert "nothing serves stray: move each contract into schemas/api," in refund(run)


def test_an_argument_without_a_place(run, gateway):
    write_contract(gateway, "refund", POST, {"amount": {"type": "number"}})
    assert "where amount goes; for a JSON body, add content_type" in refund(run)
