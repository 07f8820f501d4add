"""An event's audit line, from parts that are already masked."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from .._audit.event import FORMAT_VERSION, Line, stamp
from .._base.values.results import Result
from .._store.records import Record
from .call import Checked

_MAX_DEFAULTED = 100


class Heading(NamedTuple):
    """Which call a line is about. `args` is masked."""

    event: str
    user_id: str | None
    tenant_id: str | None
    tool: str | None
    args: Any
    contract_digest: str | None
    metadata: Any


def line_of(
    heading: Heading,
    result: Result,
    message: str,
    errors: list[str],
    seconds: float,
    fields: dict[str, Any],
    at: float | None = None,
) -> Line:
    """`at` dates the event in the past. Empty `fields` are left out."""
    time, event_id = stamp(at)
    line = {
        "time": time,
        "trace_id": result.trace_id,
        "user_id": heading.user_id,
        "tenant_id": heading.tenant_id,
        "tool": heading.tool,
        "args": heading.args,
        "result": result.code,
        "message": message,
        "duration_ms": int(seconds * 1e6) / 1000,
        "event": heading.event,
        "decided_by": None,
        "v": FORMAT_VERSION,
        "id": event_id,
    }
    if heading.contract_digest:
        line["contract_digest"] = heading.contract_digest
    if heading.metadata is not None:
        line["metadata"] = heading.metadata
    if errors:
        line["errors"] = errors
    if result.violations:
        line["violations"] = [{"path": v.path, "rule": v.rule} for v in result.violations]
    if result.repairs:
        line["repairs"] = [repair.to_dict() for repair in result.repairs]
    if result.replayed:
        line["replayed"] = True
    if fields:
        line.update((name, value) for name, value in fields.items() if value or value is False)
    if result.call_id:
        line["call_id"] = result.call_id
    return line


def record_line(
    record: Record, result: Result, event: str, at: float | None = None, **fields: Any
) -> Line:
    """A line about a stored call. `result` is one that logs may show."""
    heading = Heading(
        event,
        record.user_id,
        record.tenant_id or None,
        record.tool,
        record.shown["arguments"],
        record.contract_digest,
        record.details.get("metadata"),
    )
    fields = {"call_id": record.id, **fields}
    return line_of(heading, result, result.message, list(result.errors), 0, fields, at)


def mask_paths(line: Line, mask: Callable[[str], str]) -> None:
    """Pass each path of an argument in a new line through `mask`."""
    for holder in (line, line.get("candidate", {})):
        for name in holder.keys() & {"violations", "repairs"}:
            holder[name] = [{**each, "path": mask(each["path"])} for each in holder[name]]
    if "defaulted" in line:
        line["defaulted"] = list(map(mask, line["defaulted"]))


def added_paths(checked: Checked) -> list[str]:
    """The paths of the arguments that came from defaults."""
    paths = _added(checked.sent, checked.arguments, ())
    show = checked.tool.masker.show_path
    return list(map(show, itertools.islice(paths, _MAX_DEFAULTED)))


def _added(sent: Any, completed: Any, path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    if type(sent) is dict:
        for key, member in completed.items():
            if key not in sent:
                yield (*path, key)
            elif type(member) in (dict, list):
                yield from _added(sent[key], member, (*path, key))
    elif type(sent) is list:
        for index, members in enumerate(zip(sent, completed, strict=True)):
            yield from _added(*members, (*path, index))
