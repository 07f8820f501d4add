"""The table of a record's states, against an independent statement of it and against the manual."""

import itertools
import re
import sqlite3
from contextlib import closing

import pytest
from toolcheck._guard.call import Answer, Ask, Refuse, Run
from toolcheck._guard.entry import new_call
from toolcheck._guard.evaluate import evaluate
from toolcheck._guard.execution.attempt import Attempt
from toolcheck._guard.execution.modes import SYNC, drive
from toolcheck._guard.records.states import TRANSITIONS, Action, IllegalTransition, moved
from toolcheck._store.records import FINAL, Record

from support.ledger import PAYER, Ledger
from support.shared import ROOT

ARROW = re.compile(r"^ +(\w+) --> (\w+): (.+)$", re.MULTILINE)


def drawn():
    """The diagram in the manual, as {(state, action): state}."""
    page = (ROOT / "docs/architecture.md").read_text("utf-8")
    arrows = ARROW.findall(page)
    return {(old, action): new for old, new, actions in arrows for action in actions.split(", ")}


@pytest.mark.parametrize(("state", "action"), [*itertools.product(TRANSITIONS, Action)])
def test_each_pair_of_state_and_action_does_what_the_diagram_shows(state, action):
    blank = dict.fromkeys(Record._fields[:14], "")
    record = Record(**blank, card={"arguments": {}}, slot="slot")._replace(state=state)
    if (state, action) not in drawn():
        with pytest.raises(IllegalTransition):
            moved(record, action)
        return
    after = moved(record, action)
    assert (after.state, after.version != record.version) == (drawn()[state, action], True)
    assert ((after.card, after.slot) == (None, None)) == (after.state in FINAL)


def test_the_diagram_shows_nothing_else():
    assert set(drawn()) == {(state, a) for state, actions in TRANSITIONS.items() for a in actions}


def test_evaluate_gives_each_verdict_on_a_store_that_takes_no_writes(tmp_path, pass_time):
    ledger, budget = Ledger(tmp_path, tmp_path / "s.db"), {"name": "n", "max": 9, "within": "9h"}
    keys = {"risk": "write", "confirm_if": {"required": ["account"]}, "budgets": [budget]}
    box, waits = ledger.box(keys), {"cents": 1, "account": "a"}
    box.call("pay", waits, PAYER, "expired")
    box.call("pay", {"cents": 2}, PAYER, "done")
    box.close()
    pass_time(2 * 24 * 3600)
    box._setup.journal.database.query("PRAGMA query_only = ON", {})

    def stored():
        with closing(sqlite3.connect(tmp_path / "s.db")) as db:
            return list(db.iterdump()), box.audit_path.read_text()

    def verdict(arguments, key=None):
        return drive(evaluate(Attempt(box._setup, new_call("pay", arguments, PAYER, key), SYNC)))

    before = stored()
    verdicts = [verdict(waits, "expired"), verdict({"cents": 2}, "done"), verdict(waits)]
    verdicts += [verdict({"cents": 3}), verdict({})]
    assert list(map(type, verdicts)) == [Answer, Answer, Ask, Run, Refuse]
    assert (verdicts[0].earlier.answer.state, stored()) == ("expired", before)
    assert box.call("pay", waits, PAYER, "expired").code == "CONFIRMATION_EXPIRED"
