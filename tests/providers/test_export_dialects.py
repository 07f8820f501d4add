"""What one tool must not send, since a provider or an MCP client would refuse the whole list."""

import json
import random
import re
import shutil
import subprocess

import jsonschema_rs
import pytest
from toolcheck import ContractError

from support.provider_rules import check_request, nodes, unpack
from support.replies import TARGETS, response_of
from support.shared import unavailable
from support.tools import CALLER, Recorder, closed, make_box, make_tool

MODES = [(target, strict) for target in TARGETS for strict in (False, True)]
TAKE_PATTERNS = [mode for mode in MODES if mode[0] != "gemini"]


def exported(target, strict, member):
    """The member's schema as it goes out, the rules of the notes, and the Toolbox."""
    box = make_box(make_tool(closed(["v"], v=member)))
    export = box.export(target, strict=strict)
    [(_, _, schema, _)] = unpack(target, export.definitions)
    return schema["properties"]["v"], [note.rule for note in export.notes if note.path], box


def code_of(box, target, value):
    return box.respond(target, response_of(target, ("tool", {"v": value})), CALLER).results[0].code


@pytest.mark.parametrize(("target", "strict"), MODES)
@pytest.mark.parametrize(
    "pattern",
    [
        r"^\p{L}+$",
        r"^(?P<row>[a-z])+$",
        r"^(?<row>[a-z])+$",
        r"(?i)^[A-Z]+$",
        r"^(a)\1$",
        r"(?<!b)a",
        r"^a{1,1001}$",
    ],
)
def test_a_pattern_that_is_not_shared_is_described_and_still_enforced(target, strict, pattern):
    sent, rules, box = exported(target, strict, {"type": "string", "pattern": pattern})
    assert ("pattern" not in sent, pattern in sent["description"], rules) == (
        True,
        True,
        ["pattern"],
    )
    assert [code_of(box, target, value) for value in ("aa", "1")] == ["OK", "INVALID_ARGUMENT"]


@pytest.mark.parametrize(("target", "strict"), TAKE_PATTERNS)
@pytest.mark.parametrize(
    ("pattern", "spelt"),
    [(r"^[A-Z]\d{4,10}$", r"^[A-Z]\d{4,10}$"), (r"^\d+\-\w\@[a\-z\_]$", r"^\d+-\w@[a\-z_]$")],
)
def test_a_shared_pattern_goes_out_in_the_spelling_that_all_take(target, strict, pattern, spelt):
    sent, rules, _ = exported(target, strict, {"type": "string", "pattern": pattern})
    assert (sent["pattern"], rules) == (spelt, [])


@pytest.mark.parametrize(
    ("pattern", "takers"),
    [
        ("^(?!a)", {"anthropic", "bedrock", "mcp"}),
        (r"\ba", {"anthropic", "bedrock", "mcp", "openai", "openai-responses", "deepseek"}),
    ],
)
def test_syntax_that_only_some_take(pattern, takers):
    member = {"type": "string", "pattern": pattern}
    assert {t for t in TARGETS if "pattern" in exported(t, False, member)[0]} == takers
    assert "pattern" not in exported("anthropic", True, member)[0]


UNSHARED = {"pattern": r"^\p{Lu}"}


@pytest.mark.parametrize(("target", "strict"), MODES)
@pytest.mark.parametrize(
    ("member", "value"),
    [
        ({"type": "string", "not": UNSHARED}, "a"),
        ({"type": "string", "oneOf": [UNSHARED, {"pattern": "^a"}]}, "a"),
        ({"type": "string", "if": UNSHARED, "then": {"minLength": 2}}, "a"),
        ({"type": "array", "contains": UNSHARED, "maxContains": 1}, ["A", "a"]),
        ({"type": "object", "propertyNames": UNSHARED}, {"A": 1}),
        ({**closed(), "patternProperties": {r"^\p{Lu}": {}}}, {"A": 1}),
    ],
)
def test_dropping_a_pattern_never_makes_the_export_narrower(target, strict, member, value):
    sent, _, box = exported(target, strict, member)
    for node, _ in nodes(sent):
        for part in (node, node.get("contains", {})):
            assert "\\p" not in part.get("pattern", "") + "".join(part.get("patternProperties", ()))
    assert (jsonschema_rs.is_valid(sent, value), code_of(box, target, value)) == (True, "OK")


PIECES = (
    *"ab1-_ .^$|*+?{}]()/&~#",
    *(
        "(",
        ")",
        "(?:",
        "(?=",
        "(?!",
        "(?<=",
        "(?<n>",
        "(?i)",
        "{2}",
        "{1,2}",
        "{,2}",
        "+?",
        "é",
        "😀",
    ),
    *(rf"\{letter}" for letter in "dwsDWbBAZzhe0-_./@ #&<>'\"!1nt"),
    *(r"\x41", r"\u00e9", r"\u{e9}", r"\p{L}", r"\cA", r"\ud83d\ude00"),
)
CLASS_PIECES = (*"ab1-^[&~|. é", "a-z", "--", "&&", "[:alpha:]", *(rf"\{c}" for c in "dwsb-]_^[.&"))
SAMPLES = ["", *"ab1-_ .^|{}]/&~#@<>Aé[z", "aa", "ab", "a-", "a1", "a b", "a{2}", "-a", "ba"]
IN_JAVASCRIPT = """
const [patterns, samples] = JSON.parse(require("fs").readFileSync(0));
const matches = (p) => { try { const r = new RegExp(p, "u"); return samples.map((s) => r.test(s)); }
                         catch (error) { return error.message; } };
console.log(JSON.stringify(patterns.map(matches)));
"""


def random_pattern(rng):
    def piece():
        if rng.random() < 0.25:
            return f"[{''.join(rng.choices(CLASS_PIECES, k=rng.randint(1, 3)))}]"
        return rng.choice(PIECES)

    return "".join(piece() for _ in range(rng.randint(1, 4)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_every_pattern_that_goes_out_compiles_in_three_engines_and_means_what_it_did():
    if not shutil.which("node"):
        unavailable("node is not installed")
    rng, sent, expected = random.Random(3), {}, []
    for pattern in dict.fromkeys(random_pattern(rng) for _ in range(3000)):
        try:
            member, _, box = exported("mcp", False, {"type": "string", "pattern": pattern})
        except ContractError:
            continue
        if "pattern" in member:
            sent[pattern] = member["pattern"]
            re.compile(member["pattern"])
            jsonschema_rs.validator_for(member)
            expected.append([box.check("tool", {"v": s}, CALLER).success for s in SAMPLES])
    given = json.dumps([list(sent.values()), SAMPLES])
    found = json.loads(subprocess.check_output(["node", "-e", IN_JAVASCRIPT], input=given.encode()))
    assert [pair for pair, a, b in zip(sent.items(), found, expected, strict=True) if a != b] == []
    assert len(sent) > 500


@pytest.mark.parametrize(
    "target", ["openai", "openai-responses", "deepseek", "anthropic", "bedrock"]
)
@pytest.mark.parametrize("value", ['13"', "a\nb", "a\u2028b", "C:\\"])
@pytest.mark.parametrize("keyword", ["enum", "const"])
def test_a_value_that_needs_an_escape_leaves_a_strict_enum(target, value, keyword):
    member = {keyword: [value, "plain"] if keyword == "enum" else value}
    sent, rules, box = exported(target, True, member)
    assert (sent.keys(), rules) == ({"type", "description"}, ["enum"])
    assert json.dumps(value) in sent["description"]
    assert [code_of(box, target, v) for v in (value, "other")] == ["OK", "INVALID_ARGUMENT"]
    assert exported(target, False, member)[0] == member


TEXT = {"type": "string"}


@pytest.mark.parametrize(("target", "strict"), MODES)
@pytest.mark.parametrize(
    ("member", "right", "wrong"),
    [
        ({"type": "array", "items": True}, [1], 1),
        ({"type": "array", "prefixItems": [TEXT], "items": False}, ["a"], ["a", "b"]),
        ({"type": "array", "prefixItems": [TEXT], "unevaluatedItems": False}, ["a"], ["a", "b"]),
        (
            {"type": "array", "allOf": [{"prefixItems": [TEXT]}], "unevaluatedItems": False},
            ["a"],
            ["a", "b"],
        ),
        ({"type": "array", "contains": TEXT, "unevaluatedItems": False}, ["a"], ["a", 1]),
        ({"enum": ["", "a"]}, "", "b"),
        ({"type": "object", "required": ["a"]}, {"a": 1}, {}),
        ({"type": "object", "required": ["a"], "additionalProperties": TEXT}, {"a": ""}, {"a": 1}),
    ],
)
def test_shapes_that_some_provider_refuses_go_out_in_another(target, strict, member, right, wrong):
    sent, _, box = exported(target, strict, member)
    check_request(target, box.export(target, strict=strict).definitions)
    assert jsonschema_rs.is_valid(sent, right)
    assert [code_of(box, target, v) for v in (right, wrong)] == ["OK", "INVALID_ARGUMENT"]


def for_mcp(**keys):
    box = make_box(make_tool(**keys))
    return box.definitions("mcp")[0], box


def test_mcp_gets_only_the_structure_of_returns():
    members = {
        "price": {"type": "number", "multipleOf": 0.01, "minimum": 0},
        "name": {"type": "string", "pattern": r"^\p{L}+$", "maxLength": 2, "format": "hostname"},
        "pair": {
            "type": "array",
            "prefixItems": [{"type": "string"}],
            "items": {"type": "integer"},
        },
        "state": {"enum": ["open", "paid"]},
        "never": False,
    }
    data = {"price": 19.99, "name": "ab", "pair": ["a", 1], "state": "open"}
    tool, box = for_mcp(returns=closed(["price"], **members), run=Recorder(data))
    [answer] = box.respond("mcp", response_of("mcp", ("tool", {})), CALLER).messages
    keywords = {keyword for node, _ in nodes(tool["outputSchema"]) for keyword in node}
    assert keywords <= {"type", "description", "anyOf", "items", *closed()}
    assert answer["structuredContent"]["data"] == data
    assert jsonschema_rs.is_valid(tool["outputSchema"], answer["structuredContent"])
    wrong = {**answer["structuredContent"], "data": {"price": "19.99"}}
    assert not jsonschema_rs.is_valid(tool["outputSchema"], wrong)


def test_mcp_gets_an_object_for_each_property():
    tool, _ = for_mcp(parameters=closed(never=False, anything=True))
    assert tool["inputSchema"]["properties"] == {"never": {"not": {}}, "anything": {}}


@pytest.mark.parametrize(("risk", "harmless"), [("read", True), ("write", False), ("high", False)])
def test_only_a_read_claims_to_destroy_nothing(risk, harmless):
    hints = for_mcp(risk=risk)[0]["annotations"]
    assert (hints["readOnlyHint"], hints["destructiveHint"]) == (harmless, not harmless)
