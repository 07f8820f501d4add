"""A provider is one module and one entry in the table."""

import typing

from toolcheck._providers.dialect import LOOSE, NameRule
from toolcheck._providers.entries import UserText
from toolcheck._providers.target import Target
from toolcheck._providers.targets import TARGETS, TargetName
from toolcheck._providers.wire import Call, received

from support.tools import CALLER, Recorder, closed, make_box, make_tool

ACME = Target(
    name="acme",
    tool_names=NameRule("a-z_", 64),
    loose=LOOSE,
    definition=lambda tool: {"verb": tool.head["name"], "takes": tool.parameters},
    read=lambda response: received([Call(*call) for call in response["do"]], None),
    answer=lambda call, result: {"done": call.id, "code": result.code},
    user_message=lambda words: {"said": words},
    history=lambda message: [UserText(message["said"])],
)


def test_the_type_names_every_target():
    assert set(typing.get_args(TargetName)) == TARGETS.keys()


def test_an_entry_in_the_table_is_all_that_a_new_provider_needs(monkeypatch):
    monkeypatch.setitem(TARGETS, "acme", ACME)
    run, parameters = Recorder(), closed(id={"type": "string"})
    box = make_box(make_tool(parameters, name="orders.find", run=run))
    assert box.definitions("acme") == [{"verb": "orders_find", "takes": parameters}]
    reply = box.respond("acme", {"do": [(7, "orders_find", '{"id": "A1"}')]}, CALLER)
    assert (reply.messages, run.runs) == ([{"done": 7, "code": "OK"}], [{"id": "A1"}])
    assert "orders_find" in box.outcome_message("acme", "orders.find", reply.results[0])["said"]
