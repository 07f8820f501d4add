"""Any text is an expression or a clear fault, and any expression has a value or a clear error."""

from toolcheck._contracts.expressions import (
    DYN,
    EvaluationError,
    ExpressionError,
    OutOfSteps,
    compile_expression,
)

DATA = {"n": 7, "x": 0.1, "s": "é\n", "l": [1, "a", None, [2.5]], "m": {"k": True}, "z": "UTC"}
SEEDS = (
    "a.n * -3 % 2 <= a.x / 3.0 - 1e3 ? [a.s + '\\u00e9', r'\\d'] : [0x1F, null]",
    "has(a.m.k) && !(a.s in a.l) || {'k': 1, true: a.l}[a.m.k][3].sum() > int(a.x)",
    "a.l.filter(v, v != null).map(v, string(dyn(v))).exists_one(t, t.matches('^[a-z]+$'))",
    "(timestamp('2024-02-29T01:02:03.5+01:00') - duration('1h2.5m')).getHours(a.z) > 1",
    '''a.m.all(k, k.lowerAscii().contains("""k""")) // comment\n && [a.n, double('2')].max() > 1''',
    "[timestamp(a.n), duration(a.s), bool(a.z), size(a.l)].min().getDate('-02:00')",
)


def expressions(data):
    text = data[1:].decode(errors="surrogateescape")
    try:
        expression = compile_expression(text, {"a": DYN})
    except ExpressionError as error:
        assert 0 <= error.at <= len(text)
        return
    try:
        assert "\n" not in expression.as_text({"a": DYN.read(DATA)})
        expression.as_data({"a": DYN.read(DATA)})
    except (EvaluationError, OutOfSteps):
        pass


def expression_seeds():
    return [b"\0" + seed.encode() for seed in SEEDS]
