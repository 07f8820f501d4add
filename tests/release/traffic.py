"""Leaves a record in every state. `make_fixtures.py` runs this under the released code.

Usage: traffic.py STORE AUDIT_LOG [WEBHOOK_URL SECRET]. The first release has no webhook. It prints
each call, with the answer that it has by the end.
"""

import json
import os
import sys
from datetime import timedelta

from bank.app import Books, toolbox
from toolcheck import Context

ANN = Context(user_id="ann", tenant_id="acme", permissions={"payments:send"}, workspace="europe")
BOB = Context(user_id="bob", tenant_id="acme", permissions={"approve:pay", "settle:post_note"})
CAT = ANN.replace(user_id="cat", tenant_id="corp")
SOLO = Context(user_id="solo")

books, (_, store, log, *webhook) = Books(), sys.argv
if webhook:
    from toolcheck.notify import Webhook

    box = toolbox(books, store=store, audit=[log, store], notify=Webhook(*webhook))
else:
    box = toolbox(books, store=store, audit=log)
calls = {}


def call(name, tool, arguments, *, key=None, caller=ANN, via=box):
    """The call's name is also its trace id."""
    calls[name] = {"tool": tool, "arguments": arguments, "caller": caller.to_dict(), "key": key}
    return via.call(tool, json.dumps(arguments), caller.replace(trace_id=name), key)


def pay(name, cents, **options):
    arguments = {"ledger": "L001", "cents": cents, "account": "ACC-SECRET-77"}
    return call(name, "pay", arguments, **options).pending.id


def note(name, key=None, **arguments):
    return call(name, "post_note", {"ledger": "L001", "text": f"{name} 备注", **arguments}, key=key)


def reply(name, key=None):
    arguments = {"ledger": "L001", "text": name}
    use = {"type": "tool_use", "id": f"toolu_{name}", "name": "post_note", "input": arguments}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "content": [use]}
    message["stop_reason"] = "tool_use"
    calls[name] = {"tool": "post_note", "reply": message, "caller": ANN.to_dict(), "key": key}
    box.respond("anthropic", message, ANN.replace(trace_id=name), key)


def lose_connection():
    raise ConnectionError


def leave_waiting_calls():
    pay("confirm", 100, key="k-confirm")
    pay("confirm-then-review", 60000)
    box.confirm(pay("review", 70000, key="k-review"), ANN, reason="The invoice is due")
    note("confirm-if", audience="public")
    closing = {"ledger": "L002", "from": "2027-01-31", "pin": "PIN-SECRET-9"}
    call("confirm-no-tenant", "close_ledger", closing, caller=SOLO)
    stale = pay("replaced", 200, key="k-replaced")
    books.fee += 1
    changed = box.confirm(stale, ANN).pending.id
    books.fee -= 1
    box.confirm(changed, ANN)


def leave_ended_calls():
    note("done", key="k-done")
    note("done-no-key")
    note("done-defaults-stated", key="k-stated", audience="staff", weight=1.0)
    note("done-refused", key="k-refused", ledger="L999")
    reply("done-reply")
    reply("done-reply-with-key", key="k-reply")
    approved = pay("done-reviewed", 80000, key="k-reviewed")
    box.confirm(approved, ANN)
    box.confirm(approved, BOB, reason="Checked")
    box.reject(pay("rejected", 300, key="k-rejected"), ANN, reason="Wrong ledger")
    hasty = box.replace(confirm_within=timedelta(0))
    box.outcome(pay("expired", 400, key="k-expired", via=hasty), ANN)


def leave_unknown_calls():
    books.after_run = lose_connection
    for name, done in (("settled-done", True), ("settled-not-done", False)):
        note(name, key=f"k-{name}")
        box.settle(box.unsettled(BOB)[0].id, BOB, done=done, reason="Looked at the ledger")
    note("unknown", key="k-unknown")
    note("unknown-no-key")
    box.confirm(pay("unknown-confirmed", 500), ANN)


def leave_what_the_second_release_added():
    """These calls are another tenant's, so that Ann and Bob see the same in both releases."""

    def credit(name, amount, ledger="L001", key=None):
        arguments = {"ledger": ledger, "amount": amount, "account": "ACC-SECRET-78"}
        return call(name, "credit", arguments, key=key, caller=CAT)

    def amend(name, cents):
        waiting = pay(name, cents, key=f"k-{name}", caller=CAT)
        arguments = calls[name]["arguments"] | {"cents": cents + 1}
        return box.amend(waiting, CAT, arguments, reason="One more").pending.id

    credit("done-masked", 60.1, key="k-masked")
    credit("over-budget", 50)
    box.confirm(credit("watched", 1, ledger="L007").pending.id, CAT)
    amend("amended", 600)
    box.confirm(amend("amended-done", 700), CAT)


def add_answers():
    with open(log, encoding="utf-8") as file:
        lines = [json.loads(line) for line in file]
    for name, made in calls.items():
        made["id"] = next(x["call_id"] for x in lines if x["trace_id"] == name and "call_id" in x)
        outcome = box.outcome(made["id"], Context(**made["caller"]))
        made["outcome"] = outcome.to_dict()
        made["pending"] = outcome.pending and outcome.pending.to_dict()


def crash_while_running():
    """This comes last, since any look at the record would turn it into an unknown one."""

    def crash():
        with open(log, encoding="utf-8") as file:
            calls["running"]["id"] = json.loads(file.readlines()[-1])["call_id"]
        print(json.dumps(calls), flush=True)
        os._exit(0)

    books.after_run = crash
    note("running", key="k-running")


box.call("get_balance", {"ledger": "L001"}, ANN.replace(trace_id="read"))
box.call("get_balance", {"ledger": "1"}, ANN.replace(trace_id="invalid"))
box.call("get_balance", '{"ledger": ', ANN.replace(trace_id="unparsed"))
box.call("get_weather", {"city": "Oslo"}, ANN.replace(trace_id="no-such-tool"))
leave_waiting_calls()
leave_ended_calls()
if webhook:
    leave_what_the_second_release_added()
leave_unknown_calls()
add_answers()
crash_while_running()
