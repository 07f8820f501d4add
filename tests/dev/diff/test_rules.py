"""Each kind of change to a contract, and what `toolcheck diff` says about it."""

import pytest
from toolcheck import read_contract
from toolcheck._dev.diff.compare import diff_contracts
from toolcheck._dev.diff.rules import RULES

from support.shared import ROOT
from support.tools import closed, judged

TEXT, COUNT = {"type": "string"}, {"type": "integer"}
SECRET = {"type": "string", "x-sensitive": True}


def arguments(required=(), **properties):
    return {"parameters": closed(required, **properties)}


def open_object(**properties):
    return {"parameters": {"type": "object", "properties": properties}}


def at_least(amount):
    return {"properties": {"n": {"minimum": amount}}, "required": ["n"]}


def findings(before, after):
    base = {"name": "tool", "risk": "write", **arguments(["n"], n=COUNT)}
    old, new = ({"tool": read_contract(base | keys)} for keys in (before, after))
    return list(diff_contracts(old, new))


NARROWED = {
    "newly required": (arguments(a=TEXT), arguments(["a"], a=TEXT)),
    "new and required": (arguments(), arguments(["a"], a=TEXT)),
    "dropped from a closed object": (arguments(a=TEXT), arguments()),
    "another type": (arguments(a=TEXT), arguments(a=COUNT)),
    "number to integer": (arguments(a={"type": "number"}), arguments(a=COUNT)),
    "an enum member less": (arguments(a={"enum": ["x", "y"]}), arguments(a={"enum": ["x"]})),
    "a bound": (arguments(a=COUNT), arguments(a={**COUNT, "maximum": 10})),
    "a format": (arguments(a=TEXT), arguments(a={**TEXT, "format": "date"})),
    "a pattern": (
        arguments(a={**TEXT, "pattern": "^[0-9]{6,20}$"}),
        arguments(a={**TEXT, "pattern": "^[0-9]{6,19}$"}),
    ),
    "null no more": (arguments(a={"type": ["string", "null"]}), arguments(a=TEXT)),
    "in an item": (
        arguments(a={"type": "array", "items": closed(b=TEXT)}),
        arguments(a={"type": "array", "items": closed(["b"], b=TEXT)}),
    ),
    "branches that now overlap": (
        arguments(a={"anyOf": [COUNT, {"type": "number"}]}),
        arguments(a={"oneOf": [COUNT, {"type": "number"}]}),
    ),
}

OTHERS = [
    ("parameter-dropped", open_object(a=TEXT, b=TEXT), open_object(a=TEXT)),
    ("default-changed", arguments(a={**COUNT, "default": 1}), arguments(a={**COUNT, "default": 2})),
    ("default-changed", arguments(a={**COUNT, "default": 1}), arguments(a=COUNT)),
    ("result-widened", {"returns": closed(["a"], a=TEXT)}, {"returns": closed(a=TEXT)}),
    ("result-widened", {"returns": {"enum": ["x"]}}, {"returns": {"enum": ["x", "y"]}}),
    ("result-widened", {"returns": TEXT}, {}),
    ("code-removed", {"errors": {"GONE": "Gone."}}, {}),
    ("risk-lowered", {"risk": "high"}, {"risk": "write"}),
    ("risk-lowered", {"risk": "write"}, {"risk": "read"}),
    ("rule-dropped", {"rules": ["a", "b"]}, {"rules": ["a"]}),
    ("permission-dropped", {"permissions": ["a"]}, {}),
    ("context-dropped", {"context": ["tenant_id"]}, {}),
    ("confirm-narrowed", {"confirm_if": at_least(10)}, {"confirm_if": at_least(11)}),
    ("confirm-narrowed", {"confirm_if": True}, {}),
    ("review-narrowed", {"review_if": at_least(10)}, {"review_if": at_least(11)}),
    ("review-narrowed", {"review_if": at_least(10)}, {"confirm_if": at_least(10)}),
    ("sensitive-lost", arguments(a=SECRET), arguments(a=TEXT)),
    ("sensitive-lost", arguments(token=TEXT), arguments(token={**TEXT, "x-sensitive": False})),
    ("sensitive-lost", arguments(map_key=TEXT), arguments(map_key={**TEXT, "x-sensitive": False})),
    ("sensitive-lost", {"returns": closed(a=SECRET)}, {"returns": closed(a=TEXT)}),
    (
        "undecided",
        arguments(a={**TEXT, "pattern": r"^(a+)\1$"}),
        arguments(a={**TEXT, "pattern": r"^(aa+|a)\1$"}),
    ),
]

HARMLESS = [
    ("compatible-change", arguments(), arguments(a=TEXT)),
    ("compatible-change", open_object(a=TEXT), open_object(a=TEXT, b=COUNT)),
    ("compatible-change", arguments(["a"], a=TEXT), arguments(a=TEXT)),
    ("compatible-change", arguments(a=COUNT), arguments(a={"type": "number"})),
    ("compatible-change", arguments(a={"enum": ["x"]}), arguments(a=TEXT)),
    (
        "compatible-change",
        arguments(a={**TEXT, "pattern": "^[0-9]{6}$"}),
        arguments(a={**TEXT, "pattern": r"^\d{6,8}$"}),
    ),
    ("compatible-change", {"returns": closed(a=TEXT)}, {"returns": closed(["a"], a=TEXT)}),
    ("compatible-change", {}, {"errors": {"NEW": "New."}}),
    ("compatible-change", {}, {"timeout_seconds": 5}),
    ("guard-changed", {}, {"risk": "high"}),
    ("guard-changed", {"rules": ["a", "b"]}, {"rules": ["b", "a"]}),
    ("guard-changed", {"confirm_if": at_least(11)}, {"confirm_if": at_least(10)}),
    ("guard-changed", {"confirm_if": at_least(10)}, {"review_if": at_least(10)}),
    ("wording-changed", {"description": "Old."}, {"description": "New."}),
    ("wording-changed", arguments(a=TEXT), arguments(a={**TEXT, "description": "New."})),
    ("wording-changed", arguments(a=SECRET), arguments(a={**TEXT, "writeOnly": True})),
]


@pytest.mark.parametrize(("before", "after"), NARROWED.values(), ids=NARROWED)
def test_a_narrowing_comes_with_a_call_that_the_guard_now_refuses(before, after):
    beside = ("arguments-widened", "sensitive-lost")  # logs show a number or a date, but no text
    (finding,) = [f for f in findings(before, after) if f.rule not in beside]
    codes = [judged(keys["parameters"], finding.witness)[0].code for keys in (before, after)]
    assert (finding.rule, codes) == ("arguments-narrowed", ["OK", "INVALID_ARGUMENT"])
    assert finding.fails and finding.fix


@pytest.mark.parametrize(("rule", "before", "after"), OTHERS)
def test_a_break_or_a_weaker_guard_fails(rule, before, after):
    assert [f.rule for f in findings(before, after) if f.fails] == [rule]


@pytest.mark.parametrize(("rule", "before", "after"), HARMLESS)
def test_a_harmless_change_is_information(rule, before, after):
    found = [f for f in findings(before, after) if f.rule != "arguments-widened"]
    assert {(f.rule, f.severity) for f in found} == {(rule, "info")}


def test_a_narrower_condition_comes_with_the_call_that_slips_through():
    (finding,) = findings({"review_if": at_least(10)}, {"review_if": at_least(11)})
    assert finding.witness == {"n": 10}


def test_a_renamed_tool_is_removed_and_added():
    old, new = ({n: read_contract({"name": n, **arguments()})} for n in ("get_room", "get_rooms"))
    removed, added = diff_contracts(old, new)
    assert (removed.rule, removed.fails, added.rule, added.fails) == (
        *("tool-removed", True),
        *("tool-added", False),
    )
    assert "get_rooms" in removed.fix
    assert not list(diff_contracts(old, old))


def test_the_manual_holds_the_rule_table_of_the_code():
    table = "\n".join(f"| `{rule.id}` | {rule.severity} | {rule.purpose} |" for rule in RULES)
    assert f"|---|\n{table}\n\n" in (ROOT / "docs/reference/lint-and-diff.md").read_text("utf-8"), (
        table
    )
