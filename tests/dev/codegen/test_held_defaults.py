"""The conditions, the person and the handler all get one value, whatever becomes of a default."""

import random

import pytest
from pydantic import BaseModel, TypeAdapter
from toolcheck._dev.codegen import projection

from support.tools import CALLER, Recorder, closed, import_module, make_box, write_package

PERMANENT = {"properties": {"permanent": {"const": True}}, "required": ["permanent"]}
OPTIONS = closed(path={"type": "string"}, permanent={"type": "boolean", "default": True})
FILES = {"type": "array", "items": OPTIONS}
OPEN = {"type": "object", "properties": OPTIONS["properties"]}


def at(key, schema):
    return {"properties": {key: schema}, "required": [key]}


# Each way in which a schema can hold the default back, as the schema of the argument `v`.
HOLDERS = [
    {**OPTIONS, "dependentRequired": {"permanent": ["path"]}},
    {**OPTIONS, "maxProperties": 1},
    {**OPTIONS, "anyOf": [{"maxProperties": 0}, {"required": ["path"]}]},
    {"oneOf": [OPTIONS, {**OPEN, **PERMANENT, "maxProperties": 1}]},
    {**closed(a=OPTIONS, path={}), "if": at("a", PERMANENT), "then": {"required": ["path"]}},
    {
        **closed(a=OPTIONS, path={}),
        "if": {"required": ["path"]},
        "then": at("a", {"not": PERMANENT}),
    },
    {**closed(a=OPTIONS, path={}), "not": at("a", PERMANENT)},
    {**closed(a=OPTIONS, path={}), "dependentSchemas": {"path": at("a", {"maxProperties": 1})}},
    {"allOf": [closed(a=OPTIONS, path={}), {"not": at("a", {"minProperties": 2})}]},
    {**closed(a=OPTIONS), "enum": [{"a": {}}, {"a": {"permanent": True}}, {"a": {"path": "x"}}]},
    {**FILES, "uniqueItems": True},
    {**FILES, "contains": {"not": PERMANENT}},
    {**FILES, "contains": PERMANENT, "minContains": 0, "maxContains": 1},
    closed(a={"$ref": "#/properties/v", "default": {}}, permanent={"default": True}),
]
DELETES = {"anyOf": [PERMANENT, at("a", PERMANENT)], "type": "object"}
CONFIRM_IF = at("v", {"anyOf": [DELETES, {"type": "array", "contains": PERMANENT}]})


def random_value(rng):
    def options():
        choices = {"path": rng.choice("xy"), "permanent": rng.random() < 0.5}
        return {key: value for key, value in choices.items() if rng.random() < 0.4}

    around = {"a": options(), **({"path": "x"} if rng.random() < 0.5 else {})}
    return rng.choice([options(), around, [options() for _ in range(rng.randint(1, 3))]])


def as_read(value):
    """What a handler finds when it reads every attribute. None is a member that is absent."""
    if isinstance(value, BaseModel):
        return {name: as_read(member) for name, member in value if member is not None}
    return [as_read(item) for item in value] if isinstance(value, list) else value


def assert_typed(value):
    for name, member in value if isinstance(value, BaseModel) else ():
        if field := type(value).model_fields.get(name):
            TypeAdapter(field.annotation).validate_python(member, strict=True)
        for item in member if isinstance(member, list) else [member]:
            assert_typed(item)


def deletes(value):
    holders = value if isinstance(value, list) else [value, value.get("a", {})]
    return any(holder.get("permanent") is True for holder in holders)


@pytest.mark.parametrize("generated", ["today", "by the release"])
def test_the_handler_gets_what_the_condition_and_the_person_saw(generated, tmp_path, monkeypatch):
    if generated == "by the release":
        # Its classes differ in one way: they state each default as if it always applied.
        monkeypatch.setattr(projection, "held_defaults", lambda schema: set())
    keys = {"risk": "write", "confirm_if": CONFIRM_IF}
    files = {
        f"t{i}.json": {"name": f"t{i}", "parameters": closed(["v"], v=holder), **keys}
        for i, holder in enumerate(HOLDERS)
    }
    package, run, rng = write_package(tmp_path, files), Recorder(), random.Random(12)
    tools = [import_module(package, f"t{i}").bind(run=run) for i in range(len(HOLDERS))]
    box = make_box(*tools, store=tmp_path / "state.db")
    for tool in tools:
        held_back = 0
        for value in {repr(v): v for v in (random_value(rng) for _ in range(90))}.values():
            result = box.call(tool.name, {"v": value}, CALLER)
            if result.code == "INVALID_ARGUMENT":
                continue
            if result.pending:
                assert box.confirm(result.pending.id, CALLER).code == "OK"
            args = run.runs.pop()
            assert deletes(as_read(args.v)) == (result.code == "NEED_CONFIRM"), (tool.name, value)
            assert not result.pending or result.pending.arguments == as_read(args)
            held_back += "permanent=None" in repr(args) or "a=None, permanent" in repr(args)
            if generated == "today":
                assert_typed(args)
        assert held_back, tool.name


def test_a_default_that_always_applies_keeps_its_plain_type(tmp_path):
    tagged = [closed(["kind"], kind={"const": kind}, a=OPTIONS) for kind in "xy"]
    parameters = {**closed(v={"oneOf": tagged}, w={}), "not": {"required": ["v", "w"]}}
    files = {"t.json": {"name": "t", "parameters": parameters}}
    assert "permanent: bool = True" in (write_package(tmp_path, files) / "t.py").read_text()
