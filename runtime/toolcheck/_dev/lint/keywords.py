"""Rules on keywords that do not do what they seem to."""

import functools
from collections.abc import Iterator

from ..._base.text.strings import as_json, nearest, shorten
from ..._contracts.schema.schema import KNOWN_FORMATS, own_kinds
from ..._contracts.schema.walk import CONSTRAINTS, OWN_KEYWORDS
from .subject import Conventions, Problem, Problems, Subject
from .values import Part, Spot

_STANDARD = CONSTRAINTS.union(
    {"title", "description", "default", "examples", "deprecated", "readOnly", "writeOnly"},
    {"$schema", "$id", "$anchor", "$comment", "$defs", "definitions"},
    {"contentEncoding", "contentMediaType", "contentSchema"},
    OWN_KEYWORDS,
)
# Annotations of OpenAPI, editors and providers, which promise no check.
_FOREIGN = frozenset(
    {"example", "discriminator", "externalDocs", "xml", "propertyOrdering", "nullable", "id"}
    | {"markdownDescription", "enumDescriptions", "enumNames", "errorMessage"}
)
_SYNONYMS = {
    "min": "minimum",
    "max": "maximum",
    "regex": "pattern",
    "desc": "description",
    **dict.fromkeys(("choices", "options", "values"), "enum"),
    "ref": "$ref",
    "unique": "uniqueItems",
}
_APPLIES_TO = {
    **dict.fromkeys(("minLength", "maxLength", "pattern"), "string"),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), "integer"),
    **dict.fromkeys(("items", "prefixItems", "minItems", "maxItems", "uniqueItems"), "array"),
    **dict.fromkeys(("properties", "required", "minProperties", "maxProperties"), "object"),
    "multipleOf": "integer",
}
# Linking gives these another spelling, with the same meaning.
_RESPELT = frozenset({"dependencies", "items", "additionalItems"})


def misspelt_keyword(tool: Subject, _: Conventions) -> Problems:
    for _schema, part in tool.parts:
        for keyword in _unknown(part):
            if meant := _meant(keyword):
                message = f"{_quoted(keyword)} is not a keyword, so it does nothing"
                yield Problem(Spot(part, (keyword,)), message, f"write {meant}")


def ignored_keyword(tool: Subject, _: Conventions) -> Problems:
    for _schema, part in tool.parts:
        for keyword, reason, fix in _ignored(part, tool.as_written(part)):
            yield Problem(Spot(part, (keyword,)), f"{_quoted(keyword)} does nothing {reason}", fix)


def unknown_format(tool: Subject, _: Conventions) -> Problems:
    for _schema, part in tool.parts:
        name = part.get("format")
        # password marks a secret, every number is read as a double, and rich types check decimal.
        if name is None or name in KNOWN_FORMATS or name in ("password", "double", "decimal"):
            continue
        meant = "uri" if name == "url" else nearest(name, sorted(KNOWN_FORMATS), cutoff=0.8)
        fix = f"write {meant}" if meant else "state the constraint with a pattern or with bounds"
        yield Problem(Spot(part, ("format",)), f"the format {_quoted(name)} is not checked", fix)


def _ignored(part: Part, written: Part) -> Iterator[tuple[str, str, str]]:
    for keyword in _unknown(part):
        if not _meant(keyword):
            fix = 'move it into "properties" if it is one; else remove it, or start it with x-'
            yield keyword, "in JSON Schema", fix
    if "type" in part:
        kinds = own_kinds({"type": part["type"]})
        if part.get("format") == "decimal":
            kinds |= {"integer"}
        for keyword in (keyword for keyword in part if keyword in _APPLIES_TO):
            if _APPLIES_TO[keyword] not in kinds:
                yield keyword, f"for the type {as_json(part['type'])}", "use this type's keyword"
        if part.get("nullable") is True and "null" not in kinds:
            yield "nullable", "in JSON Schema, so null is refused", 'add "null" to "type"'
    for keyword in (keyword for keyword in written if keyword not in part):
        # Draft 4 states an exclusive bound as a flag beside minimum or maximum.
        is_bound = written[keyword] is False and keyword.startswith("exclusive")
        is_bound |= written.get(f"exclusive{keyword.capitalize()}") is True
        if keyword in CONSTRAINTS and keyword not in _RESPELT and not is_bound:
            yield keyword, "here in the draft that $schema names", "move the file to draft 2020-12"


def _unknown(part: Part) -> list[str]:
    return [k for k in part if k not in _STANDARD and k not in _FOREIGN and not k.startswith("x-")]


@functools.lru_cache(maxsize=1024)
def _meant(keyword: str) -> str | None:
    return _SYNONYMS.get(keyword) or nearest(keyword, sorted(_STANDARD), cutoff=0.75)


def _quoted(text: str) -> str:
    return as_json(shorten(text, 80))
