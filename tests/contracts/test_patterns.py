import itertools
import json
import time

import pytest

from support.tools import CALLER, closed, judged, make_box, make_tool


@pytest.mark.parametrize(
    ("pattern", "text", "code"),
    [
        (r"^[\w-.]+$", "a-b.c", "OK"),
        (r"^[\w-.]+$", "a,b", "INVALID_ARGUMENT"),
        (r"^\d+$", "１２", "INVALID_ARGUMENT"),
        (r"^(?=.*\d)(?!.*\s).{4,}$", "abc1", "OK"),
        (r"^(?=.*\d)(?!.*\s).{4,}$", "ab c1", "INVALID_ARGUMENT"),
        (r"^(?!\s*$)", "x" * 500_000, "OK"),
        (r"^(?!a)b|a$", "a", "OK"),
        (r"(?<=a)b", "ab", "OK"),
        (r"(?<=a)b", "cb", "INVALID_ARGUMENT"),
        (r"(?=.*a)(?=.*b)x", "c" * 100_000, "LIMIT_EXCEEDED"),
        (r"^(?=.*a)(a+)+\1$", "a" * 40 + "b", "LIMIT_EXCEEDED"),
        (r"\bDELETE\b", "请DELETE全部", "OK"),
        (r"\bDELETE\b", "UNDELETE", "INVALID_ARGUMENT"),
        (r"\bx\b", "é" * 100_000 + "x", "OK"),
        (r"\Bx", "éx", "INVALID_ARGUMENT"),
        (r"(?<!no )\bDROP\b", "éDROP", "OK"),
        (r"(?<!no )\BDROP", "éDROP", "INVALID_ARGUMENT"),
        (r"^[^]*$", "a\n", "OK"),
        (r"^a[]", "a]", "INVALID_ARGUMENT"),
        (r"^\<[\>a]\>$", "<a>", "OK"),
        (r"^{{.{1,2}}}\p{L}$", "{{a}}é", "OK"),
        (r"^[\u0020-\uD7FF\uD800\uDC00-\uDBFF\uDFFF]+$", "a😀", "OK"),
        (r"^(a+)+$", "a" * 40 + "b", "INVALID_ARGUMENT"),
    ],
    ids=lambda value: value[:20],
)
def test_patterns_have_their_ecma_meaning_and_a_bounded_cost(pattern, text, code):
    assert judged(closed(v={"pattern": pattern}), {"v": text})[0].code == code


def test_a_pattern_that_gives_up_never_lets_a_call_pass():
    hard = {"pattern": r"(?=.*a)(?=.*b)x"}
    assert judged(closed(v={"not": hard}), {"v": "c" * 5000})[0].code == "LIMIT_EXCEEDED"
    keyed = {"patternProperties": {hard["pattern"]: False}}
    assert judged(keyed, {"c" * 5000: 1})[0].code == "LIMIT_EXCEEDED"
    assert judged(closed(v=hard), {"v": "xab"})[0].code == "OK"


def test_a_word_boundary_is_ascii_beside_a_key_pattern_that_backtracks():
    schema = {"properties": {"v": {"pattern": r"\bx"}}, "patternProperties": {r"\bk(?!\d)": False}}
    sent = [{"v": "éx"}, {"v": "ax"}, {"ék": 1}, {"ak": 1}]
    assert [judged(schema, value)[0].success for value in sent] == [True, False, False, True]


def test_a_pattern_that_gave_up_leaves_nothing_behind_for_the_next_call():
    slug = closed(["v"], v={"type": "string", "pattern": "^[a-z-]+(?<!-)$"}, w={"type": "string"})
    box = make_box(make_tool(slug))

    def code_of(text):
        call = {"name": "tool", "arguments": json.dumps({"v": text, "w": None})}
        message = {"role": "assistant", "tool_calls": [{"id": "c", "function": call}]}
        [answer] = box.respond("openai", message, CALLER, strict=True).messages[-1:]
        return json.loads(answer["content"])["code"]

    assert [code_of(text) for text in ("a", "a" * 5000, "a")] == ["OK", "LIMIT_EXCEEDED", "OK"]


def test_no_verdict_depends_on_the_clock(monkeypatch):
    """Each look at a clock finds it an hour on, as on a machine that is very slow."""
    hours = itertools.count(step=3600)
    for clock in ("thread_time", "process_time", "perf_counter"):
        monkeypatch.setattr(time, clock, lambda: next(hours))
    row = closed(slug={"pattern": "^[a-z0-9-]+(?<!-)$"}, n={"type": "integer"})
    rows = [{"slug": f"row-{number}", "n": str(number)} for number in range(2000)]
    result, runs = judged(closed(rows={"items": row}), {"rows": rows}, repair=True)
    assert (result.code, runs[0]["rows"][-1]["n"]) == ("OK", 1999)


def test_many_ordinary_strings_fit_in_one_budget():
    slugs = [f"{number:a>40}" for number in range(20_000)]
    schema = closed(v={"items": {"pattern": "^[a-z0-9-]+(?<!-)$"}})
    assert judged(schema, {"v": slugs})[0].code == "OK"
