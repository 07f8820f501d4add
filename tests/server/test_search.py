"""The table's indexes find exactly what reading the whole file finds."""

import itertools
import random

import pytest
from toolcheck import AuditLog, Context

from support.tools import make_box, make_tool


@pytest.mark.slow
def test_the_table_and_the_file_agree_on_every_mix_of_filters(store, tmp_path, monkeypatch):
    # Small batches, so that a walk changes its term on the way.
    for name, size in (("_FIRST_PAGE", 3), ("_PAGE", 7), ("_MAX_WORDS", 12)):
        monkeypatch.setattr(f"toolcheck._audit.table.{name}", size)
    tools = [make_tool(name="look"), make_tool(name="write", risk="write")]
    pick, words = random.Random(1), ["red", "green", "blue", "100001", "订单", "a b c d e f g h"]
    with make_box(*tools, store=store, audit=[store, tmp_path / "audit.jsonl"]) as box:
        for number in range(120):
            user = pick.choice("uv") if number % 40 < 20 else "w"
            caller = Context(user_id=user, tenant_id=pick.choice([None, "t"]))
            text = " ".join(pick.sample(words, 3))
            box.call(pick.choice(["look", "write", "none"]), {"text": text}, caller)
        table, file = box.audit_log(), AuditLog(box.audit_path)
        events = list(file.search())
        choices = {
            "user_id": [None, "u"],
            "tenant_id": [None, "", "t"],
            "tool": [None, "write"],
            "code": [None, "OK"],
            "text": [None, "100001", "red 订单", "?"],
            "call_id": [None, {event.call_id for event in events[::3]} - {None}],
            "after": [None, events[70].id],
            "newest_first": [False, True],
        }
        hits = 0
        for values in itertools.product(*choices.values()):
            query = dict(zip(choices, values, strict=True))
            found = list(table.search(**query))
            assert found == list(file.search(**query)), query
            hits += bool(found)
    assert hits > 400
