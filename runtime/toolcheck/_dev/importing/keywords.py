"""Making one schema object from elsewhere fit for a contract."""

import re
from typing import Any

from ..._audit.masking.keynames import Level, level_of_name
from ..._base.text.strings import as_json, shorten
from ..._contracts.loading.checks import schema_problems
from ..._contracts.loading.dialect import LATEST
from ..._contracts.schema import patterns
from ..._contracts.schema.walk import CONSTRAINTS, rebuild

# Escapes of Python, Java, Ruby and Go that ECMA-262 spells otherwise.
_ESCAPES = {r"\A": "^", r"\Z": "$", r"\z": "$"}
_REGEX_TOKEN = re.compile(r"\\.|\(\?P<", re.DOTALL)
# With one of these, `null` has to be a branch of its own.
_JUDGES_NULL = frozenset({"$ref", "allOf", "anyOf", "oneOf", "not", "if", "const"})
# How a name ends when it means the secret, and not something about it, as `password_id` does.
_SECRET_ITSELF = re.compile(
    r"(?i)(pass(w(or)?d|phrase|code)|pwd|secret|token|key|credential|pin|otp|cv[vc]|ssn|iban|jwt"
    r"|card_?number|authori[sz]ation|cookie)s?$"
)


def is_secret(name: str) -> bool:
    """Whether an argument's name says that it holds a secret, such as a new password."""
    return level_of_name(name) is Level.SECRET and bool(_SECRET_ITSELF.search(name))


def without_faults(node: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """`node` without the keywords that a contract could not load, and a note for each."""
    node = dict(node)
    if isinstance(node.get("pattern"), str) and not patterns.is_valid(node["pattern"]):
        respelt = _REGEX_TOKEN.sub(_respelt, node["pattern"])
        node["pattern"] = respelt if patterns.is_valid(respelt) else node["pattern"]
    causes = {
        str(path[0]): cause
        for path, cause in schema_problems(rebuild(node, lambda *_: True), LATEST)
    }
    notes = [
        f"{keyword} {shorten(as_json(node[keyword]), 60)} is left out: it {cause}"
        for keyword, cause in causes.items()
        if keyword in CONSTRAINTS
    ]
    if node.get("enum") == []:
        notes.append("its enum is empty, so no value passes: correct that in the contract")
    return {keyword: value for keyword, value in node.items() if keyword not in causes}, notes


def or_null(node: Any) -> Any:
    """A schema that also accepts null."""
    if not isinstance(node, dict):
        return node or {"type": "null"}
    if node.keys() & _JUDGES_NULL:
        inner = {key: value for key, value in node.items() if key in CONSTRAINTS}
        outer = {key: value for key, value in node.items() if key not in CONSTRAINTS}
        return {"anyOf": [inner, {"type": "null"}], **outer}
    node = dict(node)
    kinds = [node["type"]] if isinstance(node.get("type"), str) else node.get("type", ["null"])
    if "null" not in kinds:
        node["type"] = [*kinds, "null"]
    if None not in node.get("enum", [None]):
        node["enum"] = [*node["enum"], None]
    return node


def _respelt(token: re.Match[str]) -> str:
    return "(?<" if token[0] == "(?P<" else _ESCAPES.get(token[0], token[0])
