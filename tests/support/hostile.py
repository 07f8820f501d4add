"""Arguments that are built to be costly, each with its schema and the code that it must get."""

import json

from support.tools import closed

MB = 1_000_000
NODE = {"$ref": "#/$defs/Node"}
SECRET = {"type": "string", "x-sensitive": True}


def holding(schema, **definitions):
    return {**closed(v=schema), "$defs": definitions}


def text(value):
    return json.dumps({"v": value}, separators=(",", ":"), ensure_ascii=False)


def nested(depth, leaf, **beside):
    for _ in range(depth):
        leaf = {"a": leaf, **beside}
    return leaf


def cyclic():
    value = []
    value += [value, value]
    return {"v": value}


def recursive(keyword):
    branches = [{"type": "object", "properties": {"a": NODE, "z": {"maximum": n}}} for n in (1, 2)]
    return holding(NODE, Node={keyword: branches})


def each(schema):
    return holding({"type": "array", "items": schema})


TAGGED = {"oneOf": [closed(["k"], k={"const": n}, d={"default": n}) for n in range(8)]}

PAST_A_LIMIT = {
    "100 MB of text": lambda: text("x" * 100 * MB),
    "100 MB in a mapping": lambda: {"v": ["x" * MB] * 100},
    "a million brackets": lambda: "[" * MB,
    "300,000 empty arrays": lambda: text([[]] * 300_000),
    "500,000 numbers": lambda: text([0] * 500_000),
    "90,000 keys, the last too deep": lambda: text(
        {f"{n}": 0 for n in range(90_000)} | nested(70, 0)
    ),
    "ten million members of a list": lambda: {"v": [0] * 10 * MB},
    "a cycle that doubles": cyclic,
    "a number of a million digits": lambda: '{"v":' + "9" * MB + "}",
    "99,000 floats, the last 2,001 tiny": lambda: text([0.5] * 97_000 + [3e-300] * 2001),
    "an integer of a million bits": lambda: {"v": 1 << MB},
}

WITHIN_THE_LIMITS = {
    "recursive anyOf, wrong leaf": (
        recursive("anyOf"),
        lambda: text(nested(62, 1)),
        "INVALID_ARGUMENT",
    ),
    "recursive anyOf, valid": (recursive("anyOf"), lambda: text(nested(62, {}, z=2.0)), "OK"),
    "recursive oneOf": (recursive("oneOf"), lambda: text(nested(62, {})), "INVALID_ARGUMENT"),
    "recursive allOf": (recursive("allOf"), lambda: text(nested(62, 1)), "INVALID_ARGUMENT"),
    "recursive allOf, valid": (recursive("allOf"), lambda: text(nested(62, {})), "OK"),
    "deep and wide union": (
        recursive("anyOf"),
        lambda: text(nested(60, 1, pad=[1.0] * 1600)),
        "INVALID_ARGUMENT",
    ),
    "look-ahead on 1 MB": (
        holding({"pattern": r"^(?=.*\d)(?!.*\s)"}),
        lambda: text("a" * MB + "1"),
        "OK",
    ),
    "look-around on many strings": (
        each({"not": {"pattern": "(?=.*a)(?=.*b)x"}}),
        lambda: text([f"{number:c>4000}" for number in range(250)]),
        "LIMIT_EXCEEDED",
    ),
    "nested repeats": (
        holding({"pattern": "^(a+)+$"}),
        lambda: text("a" * MB + "b"),
        "INVALID_ARGUMENT",
    ),
    "huge floats against multipleOf": (
        each({"multipleOf": 0.01}),
        lambda: text([1.5e300] * 2000 + [1.5e29] * 97_000),
        "OK",
    ),
    "tiny floats against multipleOf": (
        each({"not": {"multipleOf": 0.01}}),
        lambda: text([3e-300] * 2000 + [3e-30] * 97_000),
        "OK",
    ),
    "tiny floats against bounds": (
        each({"minimum": -0.5, "maximum": 0.5}),
        lambda: text([3e-300] * 2000 + [3e-30] * 97_000),
        "OK",
    ),
    "huge integers": (
        each({"type": "integer", "multipleOf": 7}),
        lambda: text([7 * 10**300] * 3300),
        "OK",
    ),
    "whole floats": (each({"type": "integer"}), lambda: text([1e22] * 99_000), "OK"),
    "100,000 violations": (
        each({"type": "string"}),
        lambda: text([0] * 99_990),
        "INVALID_ARGUMENT",
    ),
    "one violation, at the end": (
        each(TAGGED),
        lambda: text([{"k": 7}] * 49_000 + [0]),
        "INVALID_ARGUMENT",
    ),
    "a union and a default in each item": (each(TAGGED), lambda: text([{"k": 7}] * 49_000), "OK"),
    "90,000 unknown keys": (
        holding(closed(a=SECRET)),
        lambda: text({f"{n}": 0 for n in range(90_000)}),
        "INVALID_ARGUMENT",
    ),
    "90,000 free keys": ({}, lambda: text({f"k{n}": 0 for n in range(90_000)}), "OK"),
    "uniqueItems": (
        holding({"uniqueItems": True}),
        lambda: text([{"n": n} for n in range(49_000)]),
        "OK",
    ),
    "many secrets": (each(SECRET), lambda: text([f"s{n}" for n in range(99_000)]), "OK"),
    "secrets beside many strings": (
        closed(v=closed(s={"items": SECRET}, t={})),
        lambda: text({"s": [f"{n}" for n in range(199)], "t": ["1 2 3 4"] * 99_000}),
        "OK",
    ),
    "a secret that is all of a text": (
        closed(v=closed(s={"items": SECRET}, t={})),
        lambda: text({"s": ["a" * n + "b" for n in range(199)], "t": "a" * 900_000 + "b"}),
        "OK",
    ),
    **{
        f"1 MB of {unit!r}": (
            {},
            lambda unit=unit: text(unit * (MB // len(text(unit).encode()[6:-2]))),
            "OK",
        )
        for unit in (
            "1",
            "1 ",
            "1-a",
            "@",
            "a@",
            "a@b.",
            "a.",
            "+1",
            "://a:",
            'token="',
            "sk-",
            "订@",
            "\x85",
        )
    },
    "many short texts with shapes": ({}, lambda: text(["1@a:b-1"] * 99_000), "OK"),
}
