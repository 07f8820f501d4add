import json
import random

import pytest
from toolcheck import Limits

from support.random_schemas import random_parameters, random_value
from support.shared import read_lines, real_calls
from support.tools import CALLER, Recorder, closed, judged, make_box, make_tool

INTEGER = {"type": "integer"}


@pytest.mark.parametrize(
    ("schema", "sent", "got", "kinds"),
    [
        (closed(n=INTEGER), '```json\n{"n": 1}\n```', {"n": 1}, ["code_fence"]),
        (closed(n=INTEGER), '"{\\"n\\": \\"1\\"}"', {"n": 1}, ["double_encoding", "quoted_number"]),
        (closed(n={"type": "number"}), {"n": "19.99"}, {"n": 19.99}, ["quoted_number"]),
        (closed(n=INTEGER), {"n": "5.0"}, {"n": 5}, ["quoted_number"]),
        (closed(n={"enum": ["sms", "email"]}), {"n": "SMS"}, {"n": "sms"}, ["enum_case"]),
        (
            closed(n={"anyOf": [{"type": "null"}, closed(m=INTEGER)]}),
            {"n": '{"m": "2"}'},
            {"n": {"m": 2}},
            ["json_in_string", "quoted_number"],
        ),
    ],
)
def test_each_repair_is_made_and_recorded(tmp_path, schema, sent, got, kinds):
    assert not judged(schema, sent)[0].success
    result, runs = judged(schema, sent, repair=True, audit=tmp_path / "audit.jsonl")
    assert (repr(runs), [repair.kind for repair in result.repairs]) == (repr([got]), kinds)
    assert read_lines(tmp_path / "audit.jsonl")[0]["repairs"] == [
        r.to_dict() for r in result.repairs
    ]


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        *(
            (INTEGER, text)
            for text in ("007", " 5", "5 ", "+5", "1_000", "５", "5.5", "true", "1e999")
        ),
        ({"type": "number"}, "0.10000000000000000001"),
        ({"type": "number"}, "NaN"),
        *(({"type": "boolean"}, value) for value in ("True", "1", 1)),
        ({"type": "string"}, 5),
        ({"type": "array"}, "[1, 2"),
        ({"type": "array"}, "[1e999]"),
        ({"type": "array"}, "1"),
        ({"type": "null"}, "null"),
        ({"enum": ["ab", "AB"]}, "Ab"),
        ({"anyOf": [{"type": "string", "maxLength": 1}, {"type": "array"}]}, "[1]"),
    ],
)
def test_nothing_is_guessed(schema, sent):
    result, runs = judged(closed(["v"], v=schema), {"v": sent}, repair=True)
    assert (result.success, runs, result.repairs) == (False, [], ())


@pytest.mark.parametrize(
    "sent",
    [
        '```json\n{"n": 1',
        '```\n{"n": 1}\n``` and ```{"n": 2}```',
        'Sure: {"n": 1}',
        '{"filter": {}}',
        "``````",
    ],
)
def test_text_is_never_completed_and_a_call_never_runs_on_its_defaults(sent):
    assert judged(closed(n={**INTEGER, "default": 1}), sent, repair=True)[1] == []


def test_decoded_text_is_held_to_the_limits():
    result, _ = judged(
        closed(v={"type": "array"}), {"v": "[[[1]]]"}, repair=True, limits=Limits(max_depth=3)
    )
    assert result.code == "LIMIT_EXCEEDED"


@pytest.mark.slow
def test_no_real_valid_call_changes():
    for row in real_calls():
        run = Recorder()
        box = make_box(make_tool(row["tool"]["parameters"], run=run))
        repairing = box.replace(repair=True)
        for arguments in (case["arguments"] for case in row["cases"] if case["valid"]):
            box.call("tool", arguments, CALLER)
            assert repairing.call("tool", arguments, CALLER).repairs == ()
            assert repr(run.runs[-1]) == repr(run.runs[-2])


def mangled(rng, value):
    if isinstance(value, dict):
        value = {key: mangled(rng, member) for key, member in value.items()}
    elif isinstance(value, list):
        value = [mangled(rng, member) for member in value]
    if rng.random() > 0.2:
        return value
    return rng.choice(
        [json.dumps(value), json.dumps(value), None, {"wrap": value}, str(value).swapcase()]
    )


@pytest.mark.slow
def test_a_repaired_call_is_valid_and_repairing_again_changes_nothing():
    rng, repaired = random.Random(4), 0
    for schema in (random_parameters(rng) for _ in range(400)):
        run = Recorder()
        box = make_box(make_tool(schema, run=run))
        repairing = box.replace(repair=True)
        for text in (json.dumps(mangled(rng, random_value(rng, schema))) for _ in range(15)):
            result = repairing.call("tool", text, CALLER)
            assert result.code in ("OK", "INVALID_ARGUMENT")
            assert bool(result.repairs) == (
                result.success and not box.check("tool", text, CALLER).success
            )
            if result.repairs:
                repaired, got = repaired + 1, run.runs[-1]
                assert box.check("tool", got, CALLER).success
                assert repairing.call("tool", got, CALLER).repairs == ()
    assert repaired > 500
