"""The table's indexes find exactly what reading the whole file finds."""

import itertools
import json
import random

import pytest
from toolcheck import AuditLog, Context
from toolcheck._audit.query import Query, mentions, search_terms, searchable_text
from toolcheck._audit.search import find_lines
from toolcheck._audit.table import _term
from toolcheck._store.database import Statement
from toolcheck._store.location import database_at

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
            "event": [None, "start"],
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


@pytest.mark.parametrize(
    ("query", "is_found"),
    [
        ("１００００１", True),
        ("4200", True),
        ("DAMAGED 100001", True),
        ("订单 19.99", True),
        ("100001 missing", False),
        ("10000", False),
        ("单订", False),
        ("99.19", False),
        ("100001-4200", False),
    ],
)
def test_words_match_in_any_width_and_across_fields(query, is_found):
    value = {"id": "100001", "cents": "４２００", "notes": ["Damaged 的订单", 19.99]}
    assert mentions(value, query) is is_found
    assert all(term in searchable_text(value) for term in search_terms(query)) is is_found


def test_a_program_finds_only_the_exact_user(tmp_path):
    with make_box(make_tool(), audit=f"sqlite:///{tmp_path}/db") as box:
        for user in ("Ann", "ann"):
            box.call("tool", {}, Context(user_id=user))
        assert [event.user_id for event in box.audit_log().search(user_id="ann")] == ["ann"]


def test_an_event_as_the_last_release_filed_it_is_found_by_the_new_filters(tmp_path):
    line = {"id": "1" * 28, "time": "2005-03-18T01:58:31.111111Z", "event": "amend", "result": "OK"}
    line |= {"user_id": "Ann", "tenant_id": "t", "tool": "Pay", "args": {"a": "order １２３ ｶﾅ"}}
    terms = [("tenant", "t"), ("user", "Ann"), ("tool", "Pay"), ("tool", "Pay", "t")]
    terms += [("word", word) for word in ("ann", "pay", "ok", "order", "１２３", "ｶﾅ")]
    database = database_at(f"sqlite:///{tmp_path}/db")
    row = {"id": line["id"], "line": json.dumps(line)}
    filed = "INSERT INTO toolcheck_event_terms VALUES (:term, :id)"
    database.execute([Statement("INSERT INTO toolcheck_events VALUES (:id, :line)", row)])
    database.execute(Statement(filed, {"term": _term(*term), "id": line["id"]}) for term in terms)
    filters = [{}, {"event": "amend"}, {"user_id": "ANN"}, {"tool": "pay"}]
    filters += [{"text": text} for text in ("order 123", "１２３", "ｶﾅ")]
    for tenant, wanted in itertools.product((None, "t"), filters):
        query = Query(tenant_id=tenant, any_case=True, **wanted)
        assert list(find_lines(AuditLog(database), query)) == [line], query
    database.close()
