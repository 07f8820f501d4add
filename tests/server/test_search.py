"""The table's indexes find exactly what reading the whole file finds."""

import itertools
import json
import random

import pytest
from toolcheck import AuditLog, Context
from toolcheck._audit.query import Query
from toolcheck._audit.search import find_lines
from toolcheck._base.text.search import mentions, search_terms, searchable_text, term_for
from toolcheck._store.database import Statement
from toolcheck._store.location import database_at

from support.tools import SHOWN, make_box, make_tool


@pytest.mark.slow
def test_the_table_and_the_file_agree_on_every_mix_of_filters(store, tmp_path, monkeypatch):
    # Small batches, so that a walk changes its term on the way.
    for name, size in (("_FIRST_PAGE", 3), ("_PAGE", 7), ("_MAX_WORDS", 12)):
        monkeypatch.setattr(f"toolcheck._audit.table.{name}", size)
    tools = [make_tool(SHOWN, name="look"), make_tool(SHOWN, name="write", risk="write")]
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
    database.execute(
        Statement(filed, {"term": term_for(*term), "id": line["id"]}) for term in terms
    )
    filters = [{}, {"event": "amend"}, {"user_id": "ANN"}, {"tool": "pay"}]
    filters += [{"text": text} for text in ("order 123", "１２３", "ｶﾅ")]
    for tenant, wanted in itertools.product((None, "t"), filters):
        query = Query(tenant_id=tenant, any_case=True, **wanted)
        assert list(find_lines(AuditLog(database), query)) == [line], query
    database.close()


def indexed_calls(box):
    rows = box._setup.journal.database.query("SELECT call_id FROM toolcheck_call_terms", {})
    return {row[0] for row in rows}


def test_waiting_calls_are_found_by_their_words_at_each_stage_and_page(store, monkeypatch):
    monkeypatch.setattr("toolcheck._store.search._MAX_WORDS", 60)
    ann, bob = Context(user_id="ann"), Context(user_id="bob", permissions={"approve:tool"})
    with make_box(make_tool(risk="high", review_if=True), store=store) as box:
        wordy = " ".join(f"w{number}" for number in range(60))
        notes = ["Damaged 的订单", "lost", f"damaged {wordy}", "damaged again"]
        ids = [box.call("tool", {"cents": "４２００", "n": note}, ann).call_id for note in notes]
        damaged = [ids[0], *ids[2:]]

        def found(person, search, **page):
            return [call.id for call in box.pending(person, search=search, **page)]

        assert found(bob, "damaged") == []
        for person in (ann, bob):
            assert found(person, "4200 DAMAGED") == damaged
            assert found(person, "damaged", after=ids[0], limit=1) == [ids[2]]
            assert found(person, "订单 ４２００") == found(person, ids[0]) == [ids[0]]
            assert found(person, "单订") == found(person, "damaged lost") == []
            assert found(person, "w59") == [ids[2]]
            for call_id in ids if person is ann else ():
                box.confirm(call_id, ann, "urgent")
        assert (found(ann, "damaged"), found(bob, "urgent")) == ([], ids)


def test_a_calls_words_go_when_its_card_does(store, monkeypatch):
    ann = Context(user_id="ann")
    with make_box(
        make_tool(risk="high"), make_tool(name="write", risk="write"), store=store
    ) as box:
        ids = [box.call("tool", {"n": number}, ann).call_id for number in range(4)]
        box.call("write", {}, ann)
        assert indexed_calls(box) == set(ids)
        box.confirm(ids[0], ann)
        box.reject(ids[1], ann)
        amended = box.amend(ids[2], ann, {"n": "other"}).pending
        assert indexed_calls(box) == {ids[3], amended.id}
        assert [call.id for call in box.pending(ann, search="other")] == [amended.id]
        monkeypatch.setattr(
            "toolcheck._store.records.now", lambda: amended.expires_at.timestamp() + 1
        )
        assert (box.pending(ann), indexed_calls(box)) == ([], set())
