"""Two sets of contracts, compared tool by tool."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..._base.text.jsontext import pointer
from ..._base.text.strings import as_json, nearest
from ..._contracts.contract import SCHEMA_KEYS, Contract, request_of, without_parameters
from ..._contracts.loading.faults import Origin
from ..._contracts.schema.places import Place
from ..._contracts.schema.schema import Schema
from ..findings import Finding
from ..samples.joined import bare, spelling
from . import rules
from .decimals import decimal_changes
from .guards import guard_changes
from .rules import Change
from .schemas import argument_changes, result_changes, widened_arguments
from .wording import wording_changes

_CONDITIONS = ("confirm_if", "review_if")


def diff_contracts(
    old: Mapping[str, Contract], new: Mapping[str, Contract], *, fail_on_widening: bool = False
) -> Iterator[Finding]:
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
            yield from diff_contract(old[name], new[name], fail_on_widening=fail_on_widening)


def diff_contract(
    old: Contract, new: Contract, *, fail_on_widening: bool = False
) -> Iterator[Finding]:
    """What changed between two versions of one contract. They need not come from files."""
    changes = list(_changes(old, new)) if old.digest != new.digest else []
    for change in (*changes, *_request_changes(old, new), *wording_changes(old, new)):
        finding = _located(change, new)
        is_raised = fail_on_widening and change.rule is rules.ARGUMENTS_WIDENED
        yield replace(finding, severity="error") if is_raised else finding


def _changes(old: Contract, new: Contract) -> Iterator[Change]:
    # No call sends a new parameter that is filled, so it can break none.
    if unseen := new.fill.keys() - old.parameters.get("properties", {}).keys():
        new = replace(new, parameters=without_parameters(new.parameters, unseen))
    found = list(_differences(old, new))
    known = {(change.rule, change.key, change.path, change.keyword) for change in found}
    for change in decimal_changes(old, new, _differences):
        if (change.rule, change.key, change.path, change.keyword) not in known:
            found.append(change)
    yield from found
    # A widening breaks no caller, so it is a compatible change as well.
    reported = {change.key for change in found if change.rule is not rules.ARGUMENTS_WIDENED}
    yield from (change for change in _harmless(old, new) if change.key not in reported)


def _request_changes(old: Contract, new: Contract) -> Iterator[Change]:
    before, after = request_of(old), request_of(new)
    if isinstance(before, dict) and isinstance(after, dict) and before != after:
        keys = ", ".join(key for key in before | after if before.get(key) != after.get(key))
        fix = "See that the risk and the guards still fit the request."
        yield Change(rules.REQUEST_CHANGED, "name", f"x-openapi changed in {keys}", fix)


def _differences(old: Contract, new: Contract) -> Iterator[Change]:
    for changes in (argument_changes, widened_arguments, result_changes, guard_changes):
        yield from changes(old, new)
    for code in (code for code in old.errors if code not in new.errors):
        fix = "Keep it until no host or prompt acts on it."
        yield Change(rules.CODE_REMOVED, "errors", f"the code {code} is gone", fix)


def _harmless(old: Contract, new: Contract) -> Iterator[Change]:
    """What differs, for the keys on which nothing worse has been found."""
    reworded = {change.key for change in wording_changes(old, new)}
    for key in SCHEMA_KEYS:
        before, after = getattr(old, key), getattr(new, key)
        if spelling(bare(before)) == spelling(bare(after)):
            if spelling(before) != spelling(after) and key not in reworded:
                yield Change(rules.WORDING_CHANGED, key, f"the annotations of {key} changed")
        elif key in _CONDITIONS:
            yield Change(rules.GUARD_CHANGED, key, f"{key} changed")
        else:
            yield Change(rules.COMPATIBLE_CHANGE, key, f"{key} changed in a compatible way")
    for code in (code for code in new.errors if code not in old.errors):
        message = f"the code {code} is new: {as_json(new.errors[code])}"
        yield Change(rules.COMPATIBLE_CHANGE, "errors", message, path=(code,))
    if old.timeout_seconds != new.timeout_seconds:
        before, after = (
            f"{c.timeout_seconds} s" if c.timeout_seconds else "none" for c in (old, new)
        )
        message = f"the timeout went from {before} to {after}"
        yield Change(rules.COMPATIBLE_CHANGE, "timeout_seconds", message)


def _located(change: Change, contract: Contract) -> Finding:
    file, line, path = contract.name, None, ""
    if source := contract._source:
        steps = () if change.key in SCHEMA_KEYS else change.path
        origin = Origin(source.document.file, (*source.keys.get(change.key, ()), *steps))
        if node := change.node or _node_for(change, contract):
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
