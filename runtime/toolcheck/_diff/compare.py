"""Two sets of contracts, compared tool by tool."""

from collections.abc import Iterator, Mapping
from typing import Any

from .._contract.faults import Origin
from .._contract.model import SCHEMA_KEYS, Contract
from .._findings import Finding
from .._samples.joined import bare, spelling
from .._schema.places import Place
from .._schema.schema import Schema
from .._text.jsontext import pointer
from .._text.strings import nearest
from . import rules
from .guards import guard_changes
from .rules import Change
from .schemas import argument_changes, result_changes

_CONDITIONS = ("confirm_if", "review_if")


def diff_contracts(old: Mapping[str, Contract], new: Mapping[str, Contract]) -> Iterator[Finding]:
    """Findings in the order of the tools' names. All but a removed tool's point into `new`."""
    added = [name for name in new if name not in old]
    for name in sorted({*old, *new}):
        if name not in new:
            meant = nearest(name, added, cutoff=0.75)
            fix = f"Keep it{f' beside {meant}' if meant else ''} until nothing calls it."
            yield _located(Change(rules.TOOL_REMOVED, "name", "the tool is gone", fix), old[name])
        elif name not in old:
            yield _located(Change(rules.TOOL_ADDED, "name", "the tool is new"), new[name])
        else:
            yield from (_located(change, new[name]) for change in _changes(old[name], new[name]))


def _changes(old: Contract, new: Contract) -> Iterator[Change]:
    found = []
    if old.digest != new.digest:
        found += [*argument_changes(old, new), *result_changes(old, new), *guard_changes(old, new)]
    for code in (code for code in old.errors if code not in new.errors):
        fix = "Keep it until no host or prompt acts on it."
        found.append(Change(rules.CODE_REMOVED, "errors", f"the code {code} is gone", fix))
    yield from found
    reported = {change.key for change in found}
    yield from (change for change in _harmless(old, new) if change.key not in reported)


def _harmless(old: Contract, new: Contract) -> Iterator[Change]:
    """What differs, for the keys on which nothing worse has been found."""
    if old.description != new.description:
        yield Change(rules.WORDING_CHANGED, "description", "the description changed")
    for key in SCHEMA_KEYS if old.digest != new.digest else ():
        before, after = getattr(old, key), getattr(new, key)
        if spelling(before) == spelling(after):
            continue
        if spelling(bare(before)) == spelling(bare(after)):
            yield Change(rules.WORDING_CHANGED, key, f"the annotations of {key} changed")
        elif key in _CONDITIONS:
            yield Change(rules.GUARD_CHANGED, key, f"{key} changed")
        else:
            yield Change(rules.COMPATIBLE_CHANGE, key, f"{key} changed in a compatible way")
    if codes := [code for code in new.errors if code not in old.errors]:
        yield Change(rules.COMPATIBLE_CHANGE, "errors", f"new codes: {', '.join(codes)}")
    elif old.errors != new.errors:
        yield Change(rules.WORDING_CHANGED, "errors", "the message of a code changed")
    if old.timeout_seconds != new.timeout_seconds:
        before, after = (
            f"{c.timeout_seconds} s" if c.timeout_seconds else "none" for c in (old, new)
        )
        message = f"the timeout went from {before} to {after}"
        yield Change(rules.COMPATIBLE_CHANGE, "timeout_seconds", message)
    if old.examples != new.examples:
        yield Change(rules.WORDING_CHANGED, "examples", "the examples changed")


def _located(change: Change, contract: Contract) -> Finding:
    file, line, path = contract.name, None, ""
    if source := contract._source:
        origin = Origin(source.document.file, source.keys.get(change.key, ()))
        if node := _node_for(change, contract):
            written = source.origin(node)
            keyword = [change.keyword] if change.keyword in node else []
            origin = Origin(written.file, (*written.path, *keyword))
        (file, line), path = source.position(origin), pointer(origin.path)
    rule, message = change.rule, change.message
    return Finding(
        contract.name, rule.id, rule.severity, file, line, path, message, change.fix, change.witness
    )


def _node_for(change: Change, contract: Contract) -> dict[str, Any] | None:
    """The schema object that states the keyword, or else the nearest one to the place."""
    root = getattr(contract, change.key) if change.key in SCHEMA_KEYS else None
    if not isinstance(root, dict) or not (change.path or change.keyword):
        return None
    place = Place.root(Schema(root), wide=True)
    for step in change.path:
        if not place.at(step).nodes:
            return place.nodes[0]
        place = place.at(step)
    return next((node for node in place.nodes if change.keyword in node), place.nodes[0])
