"""Whether a tool is still the one that was pinned, and whether a contract still fits it."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..._base.text.jsontext import JsonPath
from ..._base.text.strings import as_json, shorten
from ..._contracts.contract import Contract
from ..._contracts.loading.faults import ContractError
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema
from ..._dev.findings import Finding, Severity
from .closing import says_nothing
from .definitions import as_published, is_read, needs_tasks
from .mcp.channel import Message
from .pins import pinned_form

_FIXES = {
    "arguments-narrowed": "Narrow the contract too, or the server will refuse such a call.",
    "parameter-dropped": "Take it out of the contract.",
    "result-widened": "If the contract has returns, see that it allows such a result.",
    "undecided": "Compare the contract with the new pin.",
    "default-changed": "A default in the contract is what is sent: change it if you want the new.",
}
# After these, a call that the pin allows may fail, or do something else.
_INCOMPATIBLE = frozenset(_FIXES) - {"default-changed"} | {"no-longer-read", "tool-unusable"}


def changes(name: str, pinned: Message, live: Message) -> list[Finding]:
    """What differs between two definitions of the tool that we call `name`."""
    if _same(pinned, live):
        return []
    # Imported here, so that a server which has not changed costs no start-up time.
    from ..._dev.diff.compare import diff_contract

    found = []
    if needs_tasks(live) and not needs_tasks(pinned):
        found.append(finding(name, "tool-unusable", "error", "it now runs only as an MCP task"))
    if is_read(pinned) and not is_read(live):
        message, fix = "the server no longer calls it read-only", "Raise the contract's risk."
        found.append(finding(name, "no-longer-read", "error", message, fix))
    try:
        old, new = (replace(as_published(t, name), risk="high") for t in (pinned, live))
    except (ContractError, RecursionError):
        if not _same(pinned.get("inputSchema"), live.get("inputSchema")):
            message = "its schema changed, and one of the two cannot be read"
            found.append(finding(name, "undecided", "warning", message, _FIXES["undecided"]))
    else:
        for change in diff_contract(old, new):
            severity = change.severity if change.rule in _FIXES else "info"
            found.append(replace(change, severity=severity, fix=_FIXES.get(change.rule, "")))
    told = {"description", "inputSchema", "outputSchema"} if found else set()
    for key in sorted((pinned.keys() | live.keys()) - told):
        if not _same(pinned.get(key), live.get(key)):
            found.append(finding(name, "details-changed", "info", _detail(key, pinned, live)))
    return found


def incompatibility(name: str, pinned: Message, live: Message | None) -> str | None:
    """Why the live tool must be withheld, if it must."""
    if live is None:
        return "the server no longer offers it"
    found = changes(name, pinned, pinned_form(live))
    return next((change.message for change in found if change.rule in _INCOMPATIBLE), None)


def unknown_parameters(contract: Contract, pinned: Message) -> list[str]:
    """The contract's parameters that the server does not declare, and might silently ignore."""
    try:
        theirs = as_published(pinned, contract.name).parameters
    except (ContractError, RecursionError):
        return []
    if says_nothing(theirs):
        return []
    ours, declared = (Place.root(Schema(root), wide=True) for root in (contract.parameters, theirs))
    return [dotted(path) for path in _undeclared(ours, declared, (), set())]


def _undeclared(ours: Place, theirs: Place, path: JsonPath, seen: set[Any]) -> Iterator[JsonPath]:
    pair = tuple(tuple(map(id, place.nodes)) for place in (ours, theirs))
    if pair in seen or not (ours.nodes and theirs.nodes):
        return
    seen.add(pair)
    required = {key for node in theirs.nodes for key in node.get("required", ())}
    takes_others = (path and not theirs.declared) or any(
        node.get("additionalProperties", False) is not False or "patternProperties" in node
        for node in theirs.nodes
    )
    for key in ours.declared:
        if key in theirs.declared:
            yield from _undeclared(ours.at(key), theirs.at(key), (*path, key), seen)
        elif not (takes_others or key in required or _is_forbidden(ours, key)):
            yield (*path, key)
    yield from _undeclared(ours.at(0), theirs.at(0), (*path, 0), seen)


def _is_forbidden(place: Place, key: str) -> bool:
    return all(node.get("properties", {}).get(key, False) is False for node in place.nodes)


def finding(tool: str, rule: str, severity: Severity, message: str, fix: str = "") -> Finding:
    """A finding that has yet to be given its file."""
    return Finding(tool, rule, severity, "", None, "", message, fix)


def _same(first: object, second: object) -> bool:
    """As JSON, where `true` is not 1."""
    return json.dumps(first, sort_keys=True) == json.dumps(second, sort_keys=True)


def _detail(key: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    was, now = old.get(key), new.get(key)
    if isinstance(was, dict) and isinstance(now, dict):
        changed = (name for name in {**was, **now} if not _same(was.get(name), now.get(name)))
        return "; ".join(_detail(name, was, now) for name in changed) or f"{key} changed"
    return f"{key} went from {shorten(as_json(was), 400)} to {shorten(as_json(now), 400)}"
