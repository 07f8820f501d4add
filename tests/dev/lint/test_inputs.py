"""Lint on definitions that others wrote, and on random ones."""

import json
import random

import pytest
from toolcheck import ContractError, read_contract
from toolcheck._base.text.jsontext import follow
from toolcheck._dev.lint.run import lint
from toolcheck._dev.lint.settings import Settings

from support.random_schemas import random_parameters
from support.shared import field_case, real_tools, shared

pytestmark = pytest.mark.slow


def findings(definition):
    return lint([read_contract(definition)], Settings())


def linted(definitions):
    """Lint each definition that loads, check where its findings point, and count those linted."""
    count = 0
    for definition in definitions:
        try:
            found = findings(definition)
        except ContractError:
            continue
        count += 1
        for finding in found:
            follow(definition, finding.path)
            assert finding.line and finding.message and finding.fix
    return count


def test_every_real_tool_that_is_a_valid_schema_is_linted():
    tools = [tool for server in real_tools().values() for tool in server]
    assert linted(tools) == len(tools) - 1


@pytest.mark.parametrize(
    ("draft", "uri"),
    [
        ("draft2020-12", "https://json-schema.org/draft/2020-12/schema"),
        ("draft7", "http://json-schema.org/draft-07/schema#"),
    ],
)
def test_the_schemas_of_the_official_suite_are_linted(draft, uri):
    files = sorted(shared(f"data/json-schema-test-suite/tests/{draft}").rglob("*.json"))
    schemas = [group["schema"] for file in files for group in json.loads(file.read_bytes())]
    forms = [form for schema in schemas for form in (schema, {"properties": {"one": schema}})]
    tools = [{"$schema": uri, "name": "tool", "parameters": form} for form in forms]
    assert linted(tools) > len(tools) * 0.7


def test_random_schemas_are_linted():
    schemas = [random_parameters(random.Random(seed)) for seed in range(300)]
    assert linted({"name": "tool", "parameters": schema} for schema in schemas) > 250


def rules_in(definition):
    return {finding.rule for finding in findings(definition)}


def test_an_open_object_that_would_swallow_a_misspelt_key_is_found():
    tool = field_case("a11")["tool"]
    assert "open-object" not in rules_in(tool)
    del tool["parameters"]["additionalProperties"]
    assert "open-object" in rules_in(tool)


def test_each_key_that_a_provider_refuses_is_named():
    tool = field_case("b05")["tool"]
    paths = [finding.path for finding in findings(tool) if finding.rule == "unportable-name"]
    assert paths == [f"/parameters/properties/{key}" for key in tool["parameters"]["properties"]]


def test_an_enum_default_is_held_to_its_members():
    tool = field_case("c09")["tool"]
    assert "invalid-default" not in rules_in(tool)
    tool["parameters"]["properties"]["speed"]["default"] = "Slow"
    assert "invalid-default" in rules_in(tool)


def test_a_format_with_no_checker_is_found():
    tool = field_case("c14")["tool"]
    assert "unknown-format" not in rules_in(tool)
    tool["parameters"]["properties"]["at"]["format"] = "dateTime"
    assert [f.fix for f in findings(tool) if f.rule == "unknown-format"] == ["write date-time"]
