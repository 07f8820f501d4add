"""The forms in which tools are published, each read as the keys of a contract."""

from dataclasses import dataclass, field
from typing import Any

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import nearest
from ..schema.walk import CONSTRAINTS

# The keys that guard a call. Inside a schema they would be ignored, so there they are faults.
GUARD_KEYS = (
    *("risk", "idempotent", "confirm_if", "review_if", "confirm_when", "review_when", "budgets"),
    *("unsourced", "context", "permissions", "rules", "errors", "timeout_seconds"),
    *("on_bad_result", "fill", "facts", "checks"),
)
CONTRACT_KEYS = (
    *("name", "description", *GUARD_KEYS, "summary"),
    *("parameters", "returns", "examples", "x-lint-ignore"),
)

_PUBLISHED_NAMES = {
    **dict.fromkeys(("input_schema", "inputSchema", "parametersJsonSchema"), "parameters"),
    **dict.fromkeys(("output_schema", "outputSchema", "responseJsonSchema"), "returns"),
}
# A null here could be a guard that was lost on the way, so it is a fault in every form.
_NEVER_NULL = frozenset(GUARD_KEYS) - {"timeout_seconds"}
_HARMLESS = frozenset({"$schema", "$comment", "strict", "title"})
# A provider's own keys that could be taken for one of ours, misspelt.
_LOOK_ALIKES = frozenset({"input_examples"})
# These keys of ours resemble ordinary words, such as "source", which a published tool may use.
_LIKE_ORDINARY_WORDS = frozenset(
    {"idempotent", "budgets", "unsourced", "fill", "facts", "checks", "summary"}
)


@dataclass
class Form:
    """A file's content under the contract's keys, with the path at which each was found."""

    values: dict[str, Any] = field(default_factory=dict)
    paths: dict[str, JsonPath] = field(default_factory=dict)
    problems: list[tuple[JsonPath, str]] = field(default_factory=list)

    def put(self, key: str, value: Any, path: JsonPath) -> None:
        if key in self.values:
            self.problems.append((path, f"{key} is stated twice"))
        self.values[key], self.paths[key] = value, path


def read_form(document: Any, file_stem: str) -> Form:
    form = Form()
    if not isinstance(document, dict) or isinstance(document.get("tools"), list):
        cause = "a contract is one JSON object; `toolcheck import` splits a list of tools"
        form.problems.append(((), cause))
    elif _is_bare_schema(document):
        form.values = {"name": file_stem, "parameters": document}
        form.paths = {"parameters": ()}
        if isinstance(document.get("description"), str):
            form.put("description", document["description"], ("description",))
    else:
        _read_tool(document, form)
    return form


def _is_bare_schema(document: dict[str, Any]) -> bool:
    if document.keys() & {"parameters", "function", "toolSpec", *_PUBLISHED_NAMES}:
        return False
    return document.get("type") != "function" and bool(CONSTRAINTS.intersection(document))


def _read_tool(document: dict[str, Any], form: Form) -> None:
    wrapper = next((k for k in ("function", "toolSpec") if isinstance(document.get(k), dict)), None)
    entries: list[tuple[JsonPath, str, Any]]
    entries = [((key,), key, value) for key, value in document.items() if key != wrapper]
    if wrapper:
        entries += [((wrapper, key), key, value) for key, value in document[wrapper].items()]
    is_function = wrapper == "function" or document.get("type") == "function"
    published = bool(wrapper or is_function or document.keys() & _PUBLISHED_NAMES)
    for path, key, value in entries:
        if wrapper == "toolSpec" and key == "inputSchema" and isinstance(value, dict):
            path, value = (*path, "json"), value.get("json")
        if key in CONTRACT_KEYS or key in _PUBLISHED_NAMES:
            # SDKs dump an absent description or output schema as null.
            if value is not None or not published or key in _NEVER_NULL:
                form.put(_PUBLISHED_NAMES.get(key, key), value, path)
        elif meant := _misspelling_of(key, is_foreign=published or key.startswith("x-")):
            form.problems.append((path, f"unknown key; did you mean {meant}?"))
        elif not (published or key in _HARMLESS or key.startswith("x-")):
            form.problems.append((path, f"unknown key; the keys are {', '.join(CONTRACT_KEYS)}"))
    if is_function:
        no_arguments = {"type": "object", "properties": {}, "additionalProperties": False}
        form.values.setdefault("parameters", no_arguments)
    hints = document.get("annotations")
    if "risk" not in form.values and isinstance(hints, dict) and hints.get("readOnlyHint") is True:
        form.put("risk", "read", ("annotations", "readOnlyHint"))


def _misspelling_of(key: str, *, is_foreign: bool) -> str | None:
    """The contract key that `key` was meant to be. A foreign key may well be its author's own."""
    meant = None if key in _LOOK_ALIKES else nearest(key, CONTRACT_KEYS, cutoff=0.75)
    if is_foreign and meant in _LIKE_ORDINARY_WORDS:
        return None if key.startswith("x-") else nearest(key, [meant], cutoff=0.9)
    return meant
