"""Secrets in the failures of the host's other functions, and in amounts that are written out."""

import io
from dataclasses import replace

import pytest
from toolcheck import Context, Refusal

from support.tools import CALLER, closed, make_box, make_tool

PASSWORD = "Zq81-hidden-word"


def fail(*_):
    raise ConnectionError(f"cannot reach postgresql://app:{PASSWORD}@db/users")


def test_a_listeners_traceback_is_masked(caplog):
    with make_box(make_tool(), on_event=fail) as box:
        box.call("tool", {}, CALLER)
    assert ("cannot reach" in caplog.text, PASSWORD in caplog.text) == (True, False)


def test_so_is_that_of_refresh_context(tmp_path, caplog):
    tool = make_tool(risk="high", review_if=True)
    box = make_box(tool, store=tmp_path / "s.db", refresh_context=fail)
    call = box.call("tool", {}, CALLER).call_id
    box.confirm(call, CALLER)
    reviewer = Context(user_id="u2", tenant_id="t1", permissions={"approve:tool"})
    assert box.confirm(call, reviewer).code == "INTERNAL_ERROR"
    assert ("cannot reach" in caplog.text, PASSWORD in caplog.text) == (True, False)


@pytest.mark.parametrize("is_rich", [False, True])
@pytest.mark.parametrize(
    "sent", ["19.90", "750.00", "48213.75", "48213.50", "0.12345678901234567890"]
)
@pytest.mark.parametrize("spelling", ["", ".2f", ",.2f"])
def test_a_marked_amount_is_masked_as_money_is_written(is_rich, sent, spelling):
    def refuse(args, ctx):
        raise Refusal("TOO_HIGH", f"{args['salary']:{spelling if len(sent) < 9 else ''}} is over.")

    salary = {"type": "number", "format": "decimal", "x-sensitive": True}
    tool, audit = (
        replace(make_tool(closed(salary=salary), run=refuse), _rich=is_rich),
        io.StringIO(),
    )
    result = make_box(tool, audit=audit).call("tool", f'{{"salary": {sent}}}', CALLER)
    assert (result.message, '"*** is over."' in audit.getvalue()) == ("*** is over.", True)
