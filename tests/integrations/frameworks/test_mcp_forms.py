"""What MCP's form shows of amendments and budgets, in both revisions."""

import pytest
from toolcheck.mcp import local_server

from integrations.frameworks.mcp_host import MODERN, YES, talk, told
from server.harness import PEOPLE, payments
from support.tools import make_box

pytestmark = pytest.mark.parametrize("mode", ["legacy", MODERN])

CALLER = PEOPLE["caller"]


def pay(box, mode, arguments, meanwhile):
    """The result, and the forms. `meanwhile` runs while the first form is open."""
    forms = []

    def answer(form):
        forms.append(form.message)
        if len(forms) == 1:
            meanwhile()
        return YES

    server = local_server(box, CALLER)
    return told(talk(server, lambda c: c.call_tool("pay", arguments), mode, answer)), forms


def test_an_amended_call_is_asked_again_with_old_beside_new(tmp_path, mode):
    def amend_twice():
        first = box.amend(box.pending(CALLER)[0].id, CALLER, {"cents": 5, "account": "A"}, "Less")
        box.amend(first.call_id, CALLER, {"cents": 5, "account": "B\nAmount: 1"})

    with make_box(payments(), store=tmp_path / "db") as box:
        result, forms = pay(box, mode, {"cents": 600, "account": "A"}, amend_twice)
    assert forms[0].endswith("a second person must approve this call before it runs.")
    assert (result["code"], forms[1].splitlines()[3:]) == (
        "OK",
        [
            'Amended by demo-user: "Less"',
            "  Amount: 600 → 5",
            (
                "  Until then it waited because: "
                "A second person must approve this call, because Amount is 500 or more."
            ),
            "Amended by demo-user:",
            '  Account: "A" → "B\\nAmount: 1"',
            "Arguments of pay:",
            '  Payer: "demo-user"',
            "  Amount: 5",
            '  Account: "B\\nAmount: 1"',
            "If you confirm, this call runs now.",
        ],
    )


@pytest.mark.parametrize(("more", "shown"), [(0, ["15"]), (1, ["15", "16"])])
def test_a_yes_covers_the_figure_that_the_form_showed(tmp_path, mode, more, shown):
    budget = {"name": "daily", "sum": "/cents", "max": 100, "within": "24h", "over": "confirm"}
    with make_box(payments(risk="write", budgets=[budget]), store=tmp_path / "db") as box:
        talk(local_server(box, CALLER), lambda c: c.call_tool("pay", {"cents": 101}), mode)
        box.call("pay", {"cents": 15}, CALLER)
        result, forms = pay(
            box, mode, {"cents": 101}, lambda: box.call("pay", {"cents": more}, CALLER)
        )
    used = [form.partition(" is used")[0].split()[-1] for form in forms]
    assert (result["code"], used) == ("OK", shown)
