"""On random schemas, everything that judges a call, the person and the handler get one value."""

import json
import random
from datetime import date, time
from decimal import Decimal
from uuid import UUID

import pytest
from pydantic import BaseModel
from toolcheck import Preview, Tool, read_contract
from toolcheck._contracts.schema.rich import from_text
from toolcheck._contracts.schema.walk import descendants

from support import random_schemas
from support.tools import CALLER, import_module, make_box, write_package

RICH_LEAVES = (
    *({"type": "string", "format": f} for f in ("date-time", "date", "time", "uuid", "decimal")),
    {"type": "number", "format": "decimal"},
    {"type": ["number", "string", "null"], "format": "decimal", "minimum": 0},
    {"format": "date"},
    {"format": "decimal"},
)
RICH_SCALARS = (
    *("2026-01-31T09:30:00.25+05:30", "2016-12-31T23:59:60Z", "09:30:00Z", "2024-02-29"),
    *("19.90", "-5", 0.1, str(UUID(int=7))),
)
KEYS = {"risk": "write", "rules": ["rule"], "confirm_when": {"condition": "Always."}}


def with_defaults(rng):
    """A random schema with many defaults, and with keywords that hold some of them back."""
    root = random_schemas.random_parameters(rng)
    for _, node in list(descendants(root)):
        keys = list(node.get("properties", ()))
        for member in (node["properties"][key] for key in keys if rng.random() < 0.6):
            member["default"] = random_schemas.random_value(rng, member, root, depth=2)
        if keys and rng.random() < 0.3:
            limit, needs = rng.randint(1, len(keys)), {keys[0]: keys[-1:]}
            node |= rng.choice([{"maxProperties": limit}, {"dependentRequired": needs}])
        for key in keys:
            if (inner := node["properties"][key].get("properties")) and rng.random() < 0.7:
                is_full = {"type": "object", "minProperties": len(inner)}
                node["not"] = {"required": [key], "properties": {key: is_full}}
        if "items" in node and rng.random() < 0.5:
            node["uniqueItems"] = True
    return root


def as_read(value, shown):
    """What a function finds when it reads every attribute, spelt as in `shown` if it is equal."""
    if isinstance(value, BaseModel):
        fields, given = type(value).model_fields, value.model_fields_set
        members = {
            name if fields[name].alias is None else fields[name].alias: member
            for name, member in vars(value).items()
            if member is not None or name in given
        }
        value = members | (value.model_extra or {})
    if isinstance(value, dict):
        return {key: as_read(member, shown[key]) for key, member in value.items()}
    if isinstance(value, list):
        return [as_read(*pair) for pair in zip(value, shown, strict=True)]
    if isinstance(value, date | time | UUID | Decimal):
        assert value == from_text(str(shown), [type(value)])
        return shown
    return value


def spoil(value):
    """Change every container that a function was given."""
    if isinstance(value, BaseModel):
        for _, member in value:
            spoil(member)
    elif isinstance(value, dict | list):
        for member in list(value.values() if isinstance(value, dict) else value):
            spoil(member)
        value.clear()


class Witnesses:
    """An application's functions. Each notes what it got, and then spoils it for the next."""

    def __init__(self):
        self.seen = []

    def functions(self):
        return {
            "rules": {"rule": self._noting("rule", None)},
            "conditions": {"condition": self._noting("condition", True)},
            "preview": self._noting("preview", Preview("A call.")),
            "run": self._noting("run", None),
        }

    def _noting(self, name, answer):
        def function(args, ctx):
            self.seen.append(
                (
                    name,
                    args.model_copy(deep=True)
                    if hasattr(args, "model_copy")
                    else json.loads(json.dumps(args)),
                )
            )
            spoil(args)
            return answer

        return function


def matches_exactly(schema, sent, value):
    """Whether a `review_if` that names one value, and no other, takes this call for it."""
    stated = {"name": "t", "risk": "write", "parameters": schema, "review_if": {"const": value}}
    box = make_box(Tool(read_contract(stated), run=print))
    return box.check("t", sent, CALLER).needs == "review"


@pytest.mark.slow
@pytest.mark.parametrize("types", ["dict", "rich"])
def test_conditions_the_person_and_the_handler_get_one_value(types, tmp_path, monkeypatch):
    if types == "rich":
        monkeypatch.setattr(random_schemas, "LEAVES", random_schemas.LEAVES + RICH_LEAVES * 2)
        monkeypatch.setattr(random_schemas, "SCALARS", random_schemas.SCALARS + RICH_SCALARS * 2)
    rng, witnesses = random.Random(types), Witnesses()
    stated = [{"name": f"t{i}", "parameters": with_defaults(rng), **KEYS} for i in range(150)]
    if types == "dict":
        tools = [Tool(read_contract(tool), **witnesses.functions()) for tool in stated]
    else:
        package = write_package(tmp_path, {f"{tool['name']}.json": tool for tool in stated})
        tools = [import_module(package, t["name"]).bind(**witnesses.functions()) for t in stated]
    # Another process confirms, so the value has to survive the store.
    asking, confirming = (make_box(*tools, store=tmp_path / "state.db") for _ in range(2))
    ran = completed = 0
    for tool in stated:
        for value in (random_schemas.random_value(rng, tool["parameters"]) for _ in range(10)):
            witnesses.seen.clear()
            result = asking.call(tool["name"], json.dumps(value), CALLER)
            if result.code == "INVALID_ARGUMENT":
                assert not witnesses.seen
                continue
            assert result.code == "NEED_CONFIRM", (tool, value)
            shown = dict(result.pending.arguments)
            assert confirming.confirm(result.pending.id, CALLER).code == "OK", (tool, value)
            assert {name for name, _ in witnesses.seen} == {"rule", "condition", "preview", "run"}
            for name, args in witnesses.seen:
                assert as_read(args, shown) == shown, (name, tool, value)
                assert repr(args) == repr(witnesses.seen[0][1]), (name, tool, value)
            if isinstance(args, BaseModel):
                args.model_dump(warnings="error")  # each value has the type that its class states
            assert matches_exactly(tool["parameters"], json.dumps(value), shown), (tool, value)
            ran, completed = ran + 1, completed + (shown != value)
    assert ran > 250 and completed > 60, (ran, completed)
