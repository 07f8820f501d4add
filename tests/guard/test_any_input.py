import json
import random

import pytest
from toolcheck import Limits

from support.hostile import PAST_A_LIMIT, WITHIN_THE_LIMITS
from support.tools import judged


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_what_is_past_a_limit_is_refused(name):
    result, runs = judged({}, PAST_A_LIMIT[name](), repair=True)
    assert (result.code, runs) == ("LIMIT_EXCEEDED", [])


@pytest.mark.slow
@pytest.mark.parametrize("name", WITHIN_THE_LIMITS)
def test_costly_arguments_get_their_verdict_and_one_audit_line(name, tmp_path):
    schema, make, code = WITHIN_THE_LIMITS[name]
    result, runs = judged(schema, make(), repair=True, audit=tmp_path / "audit.jsonl")
    assert (result.code, len(runs)) == (code, code == "OK")
    assert json.loads((tmp_path / "audit.jsonl").read_bytes())["result"] == code
    assert len(json.dumps(result.to_dict())) < 10_000


def confusing(rng, depth):
    """A value whose strings look like structure."""
    if not depth or rng.random() < 0.3:
        text = "".join(rng.choices('[]{},"\\ :0.e订\n', k=rng.randint(0, 6)))
        return rng.choice([text, text, text, 0, -1.5e3, True, False, None])
    members = [confusing(rng, depth - 1) for _ in range(rng.randint(0, 3))]
    return members if rng.random() < 0.5 else {repr(confusing(rng, 0)): m for m in members}


def size_of(value):
    """(values, levels)"""
    if not isinstance(value, dict | list):
        return 1, 0
    sizes = list(map(size_of, value.values() if isinstance(value, dict) else value))
    return 1 + sum(count for count, _ in sizes), 1 + max((deep for _, deep in sizes), default=0)


def test_values_and_levels_are_counted_exactly_however_the_text_is_spelt():
    rng = random.Random(8)
    for value in ({"v": [confusing(rng, 5)]} for _ in range(300)):
        text = json.dumps(
            value, indent=rng.choice([None, 1, "\t"]), ensure_ascii=rng.random() < 0.5
        )
        text = text.replace("\n", rng.choice(["\n", "\r\n"]))
        values, levels = size_of(value)
        assert judged({}, text, limits=Limits(max_values=values, max_depth=levels))[1] == [value]
        for limits in (Limits(max_values=values - 1), Limits(max_depth=levels - 1)):
            assert judged({}, text, limits=limits)[0].code == "LIMIT_EXCEEDED", text


@pytest.mark.parametrize("extreme", [3e-300, -1e31])
def test_the_limit_on_extreme_floats_is_exact_and_spares_ordinary_ones(extreme):
    within = [extreme] * 2000 + [0.0, 1e-30, -1e30] * 1000
    assert judged({}, {"v": within})[1] == [{"v": within}]
    result, _ = judged({}, {"v": [*within, extreme]})
    assert (result.code, "2000 numbers" in result.errors[0]) == ("LIMIT_EXCEEDED", True)
