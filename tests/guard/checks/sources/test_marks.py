"""Which values of a call `x-from` applies to, and what is said of those without a source."""

import pytest
from toolcheck._contracts.schema.schema import Schema
from toolcheck._guard.checks.sources.check import SourceCheck

from support.tools import closed

ID = {"type": "string", "x-from": ["user"]}


def unsourced(member, value):
    schema = Schema({**closed(v=member), "$defs": {"id": ID}})
    assert schema.is_valid({"v": value})
    return SourceCheck(schema).unsourced({"v": value}, None)


@pytest.mark.parametrize(
    ("member", "value", "paths"),
    [
        (ID, "a", ["v"]),
        ({"$ref": "#/$defs/id"}, "a", ["v"]),
        ({"allOf": [{"minLength": 1}, ID]}, "a", ["v"]),
        ({"type": "array", "x-from": ["user"]}, ["a", 1], ["v[0]", "v[1]"]),
        ({"items": closed(id=ID, note={})}, [{"note": "n"}, {"id": "a"}], ["v[1].id"]),
        ({"prefixItems": [True, ID]}, ["a", "b", "c"], ["v[1]"]),
        ({"additionalProperties": ID}, {"k": "a"}, ["v.k"]),
        ({"anyOf": [ID, {"type": "null"}]}, None, []),
        ({"anyOf": [ID, {"type": "null"}]}, "a", ["v"]),
        ({"anyOf": [{"type": "string"}, ID]}, "a", ["v"]),
        ({"anyOf": [{"const": "me"}, ID]}, "me", []),
        ({"if": {"minLength": 2}, "then": ID}, "a", []),
        ({"if": {"minLength": 2}, "then": ID}, "ab", ["v"]),
        ({**ID, "default": "main"}, "main", []),
        ({**ID, "default": "main"}, "other", ["v"]),
    ],
)
def test_where_a_mark_applies(member, value, paths):
    assert [missing.path for missing in unsourced(member, value)] == paths


def test_the_model_learns_what_to_do_and_the_person_sees_the_value():
    [missing] = unsourced({"x-from": ["user", "list#/a", "list#/b"]}, "X\x1b9")
    violation = missing.violation("en")
    assert (violation.path, violation.rule) == ("v", "x-from")
    assert violation.message.endswith("ask the user for it or look it up with list")
    assert missing.reason("en", missing.value) == (
        'v is "X\\u001b9", which did not come from the user or a result of list.'
        " Check that it is right."
    )
    assert "向用户询问" in missing.violation("zh").message
