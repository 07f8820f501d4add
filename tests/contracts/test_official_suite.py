"""The JSON Schema test suite, through the same linker and judge as a contract."""

import json

import pytest
from toolcheck._contracts.loading.checks import schema_problems
from toolcheck._contracts.loading.dialect import META_SCHEMAS
from toolcheck._contracts.loading.faults import Origin
from toolcheck._contracts.loading.link import Library, link
from toolcheck._contracts.schema.explain import Explainer
from toolcheck._contracts.schema.schema import Schema

from support.shared import shared

pytestmark = pytest.mark.slow

CUSTOM_DIALECT = "a contract's $schema must name a published draft; others are refused at load"

# Every exception, by draft, file and group, with its reason.
EXCEPTIONS = {
    (2020, "vocabulary", "schema that uses custom metaschema with with no validation vocabulary"): (
        CUSTOM_DIALECT
    ),
    (2020, "vocabulary", "ignore unrecognized optional vocabulary"): CUSTOM_DIALECT,
    (2020, "format", "*"): "these expect format to be an annotation, and we enforce it",
}


def library_for(suite, draft):
    remotes = {}
    for path in (suite / "remotes").rglob("*.json"):
        name = path.relative_to(suite / "remotes").as_posix()
        if not name.startswith(("v1", "draft3")):
            remotes[name] = {"$schema": META_SCHEMAS[draft], **json.loads(path.read_bytes())}
    return Library(remotes, base="http://localhost:1234/")


def failures_in(group, draft, library):
    if any(schema_problems(group["schema"], draft)):
        return [test["description"] for test in group["tests"]]
    schema = Schema(link(group["schema"], Origin("test.json", ()), library, draft).schema)
    wrong = []
    for test in group["tests"]:
        if schema.is_valid(test["data"]) != test["valid"]:
            wrong.append(test["description"])
        elif not test["valid"]:
            assert Explainer(schema, "en").violations(test["data"]), test
    return wrong


@pytest.mark.parametrize(("draft", "folder"), [(2020, "draft2020-12"), (7, "draft7")])
def test_required_regex_and_format_tests_pass(draft, folder):
    suite = shared("data/json-schema-test-suite")
    library, tests = library_for(suite, draft), suite / "tests" / folder
    files = [
        *tests.glob("*.json"),
        *tests.glob("optional/*regex*"),
        *tests.glob("optional/format/*"),
    ]
    failed, excused, count = {}, set(), 0
    for file in files:
        for group in json.loads(file.read_bytes()):
            count += len(group["tests"])
            wrong = failures_in(group, draft, library)
            keys = {(draft, file.stem, group["description"]), (draft, file.stem, "*")}
            if wrong and keys & EXCEPTIONS.keys():
                excused |= keys & EXCEPTIONS.keys()
                assert file.stem != "format" or all("only an annotation" in w for w in wrong)
            elif wrong:
                failed[file.stem, group["description"]] = wrong
    assert failed == {}
    assert excused == {key for key in EXCEPTIONS if key[0] == draft}
    assert count > 1500
