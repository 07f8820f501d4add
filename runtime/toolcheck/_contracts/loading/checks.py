"""Checks on what a contract file says, before it is linked."""

import functools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import jsonschema_rs

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import as_json, nearest, shorten
from ..._base.values.results import is_reserved
from ..schema import patterns
from ..schema.describe import requirement
from ..schema.walk import ASSERTIONS, OWN_KEYWORDS, descendants
from .dialect import META_SCHEMAS, draft_named
from .forms import GUARD_KEYS

Problems: TypeAlias = Iterator[tuple[JsonPath, str]]


@functools.cache
def meta_schema() -> dict[str, Any]:
    """The schema of a contract file."""
    text = (Path(__file__).parents[2] / "contract.schema.json").read_bytes()
    return dict(json.loads(text))


def contract_problems(stated: dict[str, Any]) -> Problems:
    yield from _against("contract", stated)
    yield from _infinities(stated.get("budgets"), ("budgets",))
    errors = stated.get("errors")
    for code in filter(is_reserved, errors if isinstance(errors, dict) else ()):
        yield ("errors", code), "is a built-in code that is not a refusal"


def schema_problems(schema: Any, draft: int) -> Problems:
    if isinstance(schema, dict) and "$schema" in schema:
        named = draft_named(schema["$schema"])
        if named is None:
            yield ("$schema",), f"is not one of {', '.join(META_SCHEMAS.values())}"
            return
        draft = named
    yield from _against(draft, schema)
    yield from _infinities(schema, ())
    for path, node in descendants(schema):
        own = {keyword: node[keyword] for keyword in OWN_KEYWORDS if keyword in node}
        yield from ((path + at, cause) for at, cause in _against("keywords", own))
        for keyword in node:
            if meant := _misspelling_of(keyword):
                yield (*path, keyword), f"unknown key; did you mean {meant}?"
        keyed = node.get("patternProperties")
        written = [
            (("patternProperties", k), k) for k in (keyed if isinstance(keyed, dict) else ())
        ]
        for at, pattern in [(("pattern",), node.get("pattern")), *written]:
            if isinstance(pattern, str) and not patterns.is_valid(pattern):
                yield (
                    path + at,
                    "is not an ECMA-262 regular expression, or names half a surrogate pair",
                )


def parameters_problems(parameters: dict[str, Any]) -> Problems:
    """Guards that were written inside the schema, where nothing would enforce them."""
    for key in parameters:
        if meant := _guard_key(key):
            yield (key,), f"is ignored in a schema; put {meant} in a contract, beside parameters"


@functools.lru_cache(maxsize=1024)
def _guard_key(key: str) -> str | None:
    return nearest(key, (*GUARD_KEYS, "parameters"), cutoff=0.85)


@functools.lru_cache(maxsize=1024)
def _misspelling_of(keyword: str) -> str | None:
    if keyword in OWN_KEYWORDS or not keyword.lower().startswith(("x", "sensitive")):
        return None
    return nearest(keyword, OWN_KEYWORDS, cutoff=0.85)


def _infinities(value: Any, path: JsonPath) -> Problems:
    if isinstance(value, float) and not math.isfinite(value):
        yield path, "is too large for a number"
    elif isinstance(value, dict | list):
        for step, member in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _infinities(member, (*path, step))


def _meta(which: int | str) -> dict[str, Any]:
    if isinstance(which, int):
        return {"$schema": META_SCHEMAS[which], "$ref": META_SCHEMAS[which]}
    own = meta_schema()
    return own if which == "contract" else {"$defs": own["$defs"], "$ref": "#/$defs/schema"}


@functools.cache
def _quick(which: int | str) -> jsonschema_rs.Validator:
    return jsonschema_rs.validator_for(_meta(which), offline=True, validate_formats=False)


def _against(which: int | str, value: Any) -> Problems:
    """Faults under a meta-schema. jsonschema, slow but detailed, reports on a faulty file."""
    if _quick(which).is_valid(value):
        return
    import jsonschema

    meta, silent = _meta(which), True
    for error in jsonschema.validators.validator_for(meta)(meta).iter_errors(value):
        silent = False
        yield _problem(error)
    if silent:
        yield tuple(next(_quick(which).iter_errors(value)).instance_path), "is not valid here"


def _problem(error: Any) -> tuple[JsonPath, str]:
    while error.context:
        error = max(error.context, key=lambda e: (len(e.absolute_path), e.validator != "type"))
    path, found = tuple(error.absolute_path), shorten(as_json(error.instance), 60)
    if "x-message" in error.schema:
        return path, f"{error.schema['x-message']} (found {found})"
    if error.validator in ASSERTIONS:
        return path, f"{requirement(error.validator, error.schema)} (found {found})"
    return path, error.message
