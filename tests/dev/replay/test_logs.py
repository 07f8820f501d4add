"""Replaying logs that a real Toolbox wrote."""

import contextlib
import copy
import json
import random

import pytest
from toolcheck import ContractError, Refusal, Tool, Toolbox, read_contract
from toolcheck._contracts.schema.walk import descendants
from toolcheck._dev.replay import logs
from toolcheck._dev.replay.logs import LogReplay

from support.random_schemas import LEAVES, random_parameters, random_value
from support.replay import differences, run, schemas_in, with_another_digest, without_digests
from support.shared import ROOT, read_lines
from support.tools import CALLER, Recorder, closed

PROPERTIES = {
    "cents": {"type": "integer", "minimum": 1},
    "account": {"type": "string", "pattern": "^ACC-[0-9]+$", "x-sensitive": True},
    "note": {"type": "string", "x-sensitive": False},
    "lines": {"type": "array", "items": closed(sku={"type": "string"}, pin={"type": "integer"})},
}


def pay(risk="write", properties=(), required=(), **keys):
    parameters = closed(required, **PROPERTIES | dict(properties))
    return {"name": "pay", "risk": risk, "parameters": parameters, **keys}


def at_least(cents):
    return {"properties": {"cents": {"minimum": cents}}, "required": ["cents"]}


@pytest.fixture
def replay(tmp_path):
    """Make calls under one contract, confirm those that wait, and replay them under another."""

    def replay(old, calls, new, rules=None):
        tool = Tool(read_contract(old), run=Recorder(), rules=rules or {})
        log = tmp_path / "audit.jsonl"
        with contextlib.closing(Toolbox([tool], store=tmp_path / "db", audit=log)) as box:
            for arguments in calls:
                if pending := box.call("pay", arguments, CALLER).pending:
                    box.confirm(pending.id, CALLER)
        return differences(without_digests(log), schemas_in(tmp_path / "next", new))

    return replay


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        (pay(), pay(), None),
        (
            pay(),
            pay(properties={"cents": {"maximum": 100}}),
            ("OK", "INVALID_ARGUMENT", [("cents", "maximum")]),
        ),
        (pay(), pay(confirm_if=at_least(100)), ("OK", "NEED_CONFIRM", [("", "confirm_if")])),
        (pay(), pay(review_if=at_least(100)), ("OK", "NEED_REVIEW", [("", "review_if")])),
        (
            pay("high", review_if=at_least(1000)),
            pay("high", review_if=at_least(100)),
            ("NEED_CONFIRM", "NEED_REVIEW", [("", "review_if")]),
        ),
        (pay("high", review_if=at_least(100)), pay("high"), ("NEED_REVIEW", "NEED_CONFIRM", [])),
        (pay(confirm_if=at_least(100)), pay(), ("NEED_CONFIRM", "OK", [])),
        (
            pay(properties={"cents": {"maximum": 100}}),
            pay(),
            ("INVALID_ARGUMENT", "OK", [("cents", "maximum")]),
        ),
    ],
)
def test_only_the_call_that_a_change_touches_is_reported(replay, old, new, found):
    expected = [("changed", *found)] if found else []
    assert replay(old, [{"cents": 5}, {"cents": 500}, {"cents": 7}], new) == expected


def test_a_tool_that_is_gone(replay):
    found = replay(pay(), [{}], {**pay(), "name": "send_money"})
    assert found == [("changed", "OK", "UNKNOWN_TOOL", [])]


ACCOUNT = {"account": "ACC-1", "cents": 500}
BY_ACCOUNT = {"properties": {"account": {"const": "ACC-1"}}}


@pytest.mark.parametrize(
    ("arguments", "new", "path"),
    [
        (ACCOUNT, pay(properties={"account": {"minLength": 4}}), "account"),
        (ACCOUNT, pay(properties={"account": {"maxLength": 4}}), "account"),
        (ACCOUNT, pay(properties={"account": {}}, confirm_if=BY_ACCOUNT), "account"),
        (ACCOUNT, pay(properties={"account": {}}, review_if={"not": BY_ACCOUNT}), "account"),
        ({"note": "Ask kim@example.com"}, pay(properties={"note": {"maxLength": 9}}), "note"),
        ({"lines": [{"pin": 1234}]}, pay(), "lines[0].pin"),
    ],
)
def test_a_verdict_that_turns_on_a_masked_value_is_undecided(replay, arguments, new, path):
    assert replay(pay(), [arguments], new) == [("undecided", "OK", None, [(path, "masked")])]


@pytest.mark.parametrize(
    ("new", "now", "cause"),
    [
        (pay(properties={"cents": {"maximum": 9}}), "INVALID_ARGUMENT", ("cents", "maximum")),
        (pay(required=["note"]), "INVALID_ARGUMENT", ("note", "required")),
        (
            {**pay(), "parameters": closed(cents={})},
            "INVALID_ARGUMENT",
            ("account", "additionalProperties"),
        ),
        (pay(confirm_if={"anyOf": [BY_ACCOUNT, at_least(9)]}), "NEED_CONFIRM", ("", "confirm_if")),
    ],
)
def test_a_masked_value_hides_no_other_change(replay, new, now, cause):
    assert replay(pay(), [ACCOUNT], new) == [("changed", "OK", now, [cause])]


@pytest.mark.parametrize(
    "asks", [{"maxLength": 5}, {"minLength": 4}, {"const": "***"}, {"pattern": "^[a-z ]+$"}]
)
def test_withheld_text_is_not_judged_as_if_it_were_the_real_one(replay, asks):
    old = pay(properties={"memo": {"type": "string"}})
    new = pay(properties={"memo": {"type": "string", **asks}})
    assert replay(old, [{"memo": "rent for may"}], new) == [
        ("undecided", "OK", None, [("memo", "masked")])
    ]


def test_a_masked_value_that_no_check_reads_decides_nothing(replay):
    new = pay(properties={"account": {}}, confirm_if={"allOf": [BY_ACCOUNT, at_least(999)]})
    assert replay(pay(), [ACCOUNT | {"note": "Ask kim@example.com"}], new) == []


@pytest.mark.parametrize("code", ["NO_FUNDS", "INVALID_ARGUMENT"])
def test_a_refusal_by_a_rule_is_not_taken_for_one_by_the_contract(replay, code):
    def refuse(args, ctx):
        raise Refusal(code, "Not today.", errors=["cents: too many"])

    contract = pay("high", rules=["refuse"])
    assert replay(contract, [{"cents": 5}], contract, {"refuse": refuse}) == []


def test_a_stored_answer_does_not_look_like_a_call_that_needed_nobody(tmp_path):
    tool, log = Tool(read_contract(pay("high")), run=Recorder()), tmp_path / "audit.jsonl"
    with contextlib.closing(Toolbox([tool], store=tmp_path / "db", audit=log)) as box:
        box.confirm(box.call("pay", {}, CALLER, "key").pending.id, CALLER)
        assert box.call("pay", {}, CALLER, "key").code == "OK"
    assert differences(without_digests(log), schemas_in(tmp_path / "s", pay("high"))) == []


def test_an_amended_call_and_those_that_join_a_waiting_one(tmp_path):
    contract, log = pay(review_if=at_least(100)), tmp_path / "audit.jsonl"
    tool = Tool(read_contract(contract), run=Recorder())
    with Toolbox([tool], store=tmp_path / "db", audit=log) as box:
        waiting = box.call("pay", {"cents": 500}, CALLER).pending
        assert box.amend(waiting.id, CALLER, {"cents": 5}).code == "NEED_CONFIRM"
        assert box.call("pay", {"cents": 5}, CALLER).code == "NEED_CONFIRM"
        box.confirm(box.call("pay", {"cents": 600}, CALLER).pending.id, CALLER)
        assert box.call("pay", {"cents": 600}, CALLER).code == "NEED_REVIEW"
    assert differences(without_digests(log), schemas_in(tmp_path / "s", contract)) == []
    stricter = schemas_in(tmp_path / "s", pay(properties={"cents": {"minimum": 9}}))
    assert ("changed", "NEED_CONFIRM", "INVALID_ARGUMENT", [("cents", "minimum")]) in differences(
        log, stricter
    )


def test_a_decimal_that_is_logged_as_text(tmp_path):
    def contract(**bounds):
        amount = {"type": "number", "format": "decimal", **bounds}
        return read_contract(pay("read", {"amount": amount}))

    log, long = tmp_path / "audit.jsonl", "499.99999999999999999999"
    with Toolbox([Tool(contract(), run=Recorder(), _rich=True)], store=None, audit=log) as box:
        codes = [box.call("pay", f'{{"amount": {a}}}', CALLER).code for a in (long, f'"{long}"')]
    assert codes == ["OK", "INVALID_ARGUMENT"]

    def statuses(**bounds):
        replay = LogReplay({"pay": contract(**bounds)}, rich={"pay"})
        return [call.status for line in read_lines(log) for call in replay.add("log", line)]

    assert statuses() == ["unchanged", "unchanged"]
    assert statuses(exclusiveMaximum=500) == ["undecided", "undecided"]
    assert statuses(maximum=499) == ["changed", "unchanged"]


def test_calls_that_nobody_confirmed_take_bounded_memory(monkeypatch):
    monkeypatch.setattr(logs, "MAX_WAITING", 2)
    replay = LogReplay({"pay": read_contract(pay("high"))})
    waits = {"event": "call", "tool": "pay", "result": "NEED_CONFIRM", "args": {}}
    early = [len([*replay.add("log", waits | {"call_id": name})]) for name in "abcd"]
    assert (early, len([*replay.finish()])) == ([0, 0, 1, 1], 2)


@pytest.mark.parametrize("log", ["sqlite/audit.jsonl", "postgres/audit.jsonl"])
def test_a_log_of_the_release_has_no_change_under_its_own_contracts(log):
    release = ROOT / "tests/release/f670f43"
    done = run("replay", release / log, "--schemas", release / "project/schemas")
    assert done.exit_code == 0
    assert "24 call(s): 0 changed, 9 undecided, 14 unchanged, 1 skipped" in done.stderr


def random_contracts(rng):
    """A contract with some values marked as sensitive, and the same with a few checks changed."""
    parameters = random_parameters(rng)
    for _, node in [*descendants(parameters)][1:]:
        if rng.random() < 0.15:
            node["x-sensitive"] = True
    old = {"name": "tool", "risk": "read", "parameters": parameters}
    new = copy.deepcopy(old)
    leaves = [node for _, node in descendants(new["parameters"]) if node in LEAVES]
    for node in rng.sample(leaves, min(len(leaves), 2)):
        node.clear()
        node.update(rng.choice(LEAVES))
    if rng.random() < 0.5:
        key = rng.choice([*parameters.get("properties", "a")])
        condition = {"properties": {key: rng.choice(LEAVES)}, "required": [key]}
        new[rng.choice(["confirm_if", "review_if"])] = condition
    return old, new


def check_against_the_true_arguments(seed, folder):
    """Replay's status for each of some calls. It fails if the real verdicts belie one."""
    rng = random.Random(seed)
    definitions = random_contracts(rng)
    try:
        contracts = old, new = [*map(read_contract, definitions)]
    except ContractError:
        return []
    log = folder / f"{seed}.jsonl"
    calls = [random_value(rng, definitions[0]["parameters"]) for _ in range(20)]
    before, after = (Toolbox([Tool(c, run=Recorder())], store=None, audit=log) for c in contracts)
    with contextlib.closing(before):
        then = [(before.call("tool", call, CALLER).code, None) for call in calls]
    now = [(r.code, r.needs) for call in calls for r in [after.check("tool", call, CALLER)]]
    statuses = []
    for record, call, *verdicts in zip(read_lines(log), calls, then, now, strict=True):
        record = with_another_digest(record)
        [same] = LogReplay({"tool": old}).add("log", copy.deepcopy(record))
        [other] = LogReplay({"tool": new}).add("log", record)
        belied = "changed" if verdicts[0] == verdicts[1] else "unchanged"
        assert same.status != "changed", (seed, call)
        assert other.status != belied, (seed, call, verdicts)
        statuses.append((other.status, "***" in json.dumps(record["args"])))
    return statuses


@pytest.mark.parametrize("seeds", [range(15), pytest.param(range(15, 200), marks=pytest.mark.slow)])
def test_replay_never_contradicts_the_verdict_on_the_true_arguments(seeds, tmp_path):
    seen = {found for seed in seeds for found in check_against_the_true_arguments(seed, tmp_path)}
    assert seen >= {("changed", True), ("unchanged", True), ("undecided", True), ("changed", False)}
    assert ("undecided", False) not in seen
