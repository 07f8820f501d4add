"""The subset means what CEL means: by the conformance suite, and beside Google's evaluator."""

import random

import pytest
from cel_expr_python import cel
from toolcheck._contracts.expressions import EvaluationError, ExpressionError, compile_expression
from toolcheck._contracts.expressions.values import KINDS

from support.shared import read_lines, shared

ERROR = object()
GOOGLE = cel.NewEnv()


def ours(text):
    try:
        return compile_expression(text, {}).as_data({})
    except (ExpressionError, EvaluationError):
        return ERROR


def theirs(text):
    try:
        result = GOOGLE.compile(text).eval()
    except RuntimeError:
        return ERROR
    return ERROR if result.type() == cel.Type.ERROR else result.plain_value()


def typed(text):
    """The value with its type, since to Python true is 1 and 1 is 1.0."""
    expression = compile_expression(text, {})
    return KINDS[type(expression.evaluate({}))], repr(expression.as_data({}))


@pytest.mark.slow
def test_the_conformance_cases_pass():
    cases = read_lines(shared("data/cel-conformance.jsonl"))
    assert len(cases) >= 281
    for case in cases:
        if case.get("error"):
            assert ours(case["expression"]) is ERROR, case["id"]
        else:
            assert typed(case["expression"]) == typed(case["equals"]), case["id"]
            assert ours(case["expression"]) == theirs(case["equals"]), case["id"]


FORMS = {
    "I": [
        *(f"(I {sign} I)" for sign in "+-*/%"),
        *("I + I * I", "I - I - I", "-(I)", "size(S)", "L.size()", "L[I]", "(B ? I : I)"),
        *("int(S)", "{'a': I, S: I}['a']"),
    ],
    "S": ["(S + S)", "string(I)", "(B ? S : S)", "[S, S][I]"],
    "L": ["(L + L)", "[I, I]", "L.map(x, x * I)", "L.filter(x, x > I)", "L.map(x, B, I / x)"],
    "B": [
        *(f"({a} {sign} {a})" for a in "IS" for sign in ("==", "!=", "<", "<=", ">", ">=")),
        *("(B && B)", "(B || B)", "(B || B && B)", "!(B)", "(L == L)", "(I in L)"),
        *(f"S.{name}(S)" for name in ("contains", "startsWith", "endsWith")),
        *(f"L.{name}(x, I / x > I)" for name in ("all", "exists", "exists_one")),
    ],
}
LEAVES = {
    "I": ["0", "1", "2", "3", "-1", "-7", "12", "9223372036854775807", "-9223372036854775808"],
    "S": ["''", "'a'", "'ab'", "'12'", "'-3'", "'é'", "'\\U0001F600'", "'\\uFF5E'", "r'\\n'"],
    "L": ["[0]", "[1, 2, 3]", "[2, 0, -1]", "[1].filter(x, false)"],
    "B": ["true", "false"],
}


def random_expression(rng, kind, depth):
    if not depth or rng.random() < 0.15:
        return rng.choice(LEAVES[kind])
    form = rng.choice(FORMS[kind])
    return "".join(random_expression(rng, c, depth - 1) if c in FORMS else c for c in form)


def test_random_expressions_agree_with_cel_expr_python():
    rng, errors = random.Random(23), 0
    for _ in range(1500):
        text = random_expression(rng, rng.choice("IBBSL"), rng.randint(1, 4))
        expected = theirs(text)
        assert repr(ours(text)) == repr(expected), text
        errors += expected is ERROR
    assert 100 < errors < 900


CORNERS = r"""
9223372036854775807 + 1
-9223372036854775808 / -1
-9223372036854775808 % -1
-(-9223372036854775808)
9223372036854775808
-7 / 2 + -7 % 2 + 0x1F
47.5 % 5.5
int(9223372036854775807.0)
int(1e99)
int('1.5')
int(-0.9)
string(true) + string(1.5) + string(-3)
double('1e2') == 100.0 && .5 == 0.5
double('x')
'\101\x41\u0041\U00000041\?\`'
'\ud800'
'\q'
R"\d" + r'''a'b''' + "'"
'a' // a comment
[1, 2,] + [3]
{true: 'a', 1: 'b'}[1] + {true: 'a', 1: 'b'}[true]
{'a': 1, 'a': 2}
{1.5: 1}
dyn(true) == 1 || dyn([true]) == [1] || dyn(1) in {true: 1}
{1: 'a'}[dyn(1.0)]
[1][dyn(0.1)]
[1][-1]
has({'a': null}.a) && !has({'a': 1}.b)
dyn(1) < dyn('a')
dyn(null) < dyn(null)
[1] < [2]
dyn('a') || true
dyn('a') && true
dyn(1) ? 1 : 2
true ? 1 : 'a'
[0, 1].exists(x, 1 / x == 1)
[1, 0].exists_one(x, 1 / x == 1)
[[1], [2]].map(x, x.map(x, x + 1))
[1, 2].map(x, [10].map(y, x + y)[0] + x)
'Ab'.matches('(?i)^aB$') && matches('é', '^\\pL$') && 'a1'.matches('^[a-z]\\d\\z')
'a\n'.matches('^a$')
'a'.matches('(')
'a'.matches('(?=a)')
string(timestamp('2009-02-13T23:31:30.123456789+05:30'))
string(timestamp('0001-01-01T00:00:00Z')) + string(timestamp(-1))
timestamp('0000-01-01T00:00:00Z')
timestamp('2024-02-30T00:00:00Z')
timestamp('2024-02-03T00:00:00')
timestamp('9999-12-31T23:59:59.999999999Z') + duration('1ns')
timestamp(253402300800)
int(timestamp('1969-12-31T23:59:59.5Z'))
timestamp('2024-03-10T07:00:00Z').getHours('America/New_York')
timestamp('2024-01-01T01:00:00Z').getFullYear('-02:30')
timestamp('2024-01-07T01:00:00.25Z').getDayOfWeek() + timestamp(1).getMilliseconds()
timestamp(0).getHours('Nowhere/Land')
string(duration('-1h30m0.125s')) + string(duration('0')) + string(duration('1.5h'))
duration('1d')
duration('320000000000s')
duration('-90m').getHours() + duration('90m').getMinutes()
duration('123.321456789s').getMilliseconds()
duration('-1.5s').getMilliseconds()
""".strip().splitlines()


@pytest.mark.parametrize("text", CORNERS)
def test_the_corners_of_the_language_agree_with_cel_expr_python(text):
    assert repr(ours(text)) == repr(theirs(text))


@pytest.mark.parametrize(
    "text",
    [
        "40.1 <= 50.3 - 10.2",
        "0.1 + 0.2 == 0.3 && 1.0 / 3.0 * 3 == 1 && 1e30 + 1e-30 > 1e30",
        "7 / 2 == 3 && 7 / 2.0 == 3.5 && (true ? 7 : 0.5) / 2 == 3.5",
        "-(1e30 + 1e-30) < -1e30 && 9007199254740993 > 9007199254740992.0",
        "[0.1, 0.2, 1].sum() == 1.3 && [].sum() == 0",
        "[duration('1h'), duration('1m')].sum() == duration('61m')",
        "[2, 1.5, 3].min() == 1.5 && ['a', 'b'].max() == 'b'",
        "'ÀB'.lowerAscii() == 'Àb' && string(2.50) == '2.5' && string(1e3) == '1000'",
    ],
)
def test_numbers_are_exact_and_the_added_functions_work(text):
    assert ours(text) is True


@pytest.mark.parametrize("text", ["1.0 / 0.0", "[].min()", "dyn(['a']).sum()", "double('NaN')"])
def test_what_has_no_exact_value_is_an_error(text):
    assert ours(text) is ERROR
