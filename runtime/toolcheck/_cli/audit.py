"""`toolcheck audit`."""

from collections import defaultdict, deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from .._audit.event import Event
from .._audit.query import Query
from .._audit.search import AuditLog
from .._base.text.strings import as_json
from .._dev.replay.statistics import Statistics, count_calls
from .audit_input import Reader, application_log, moment, named_log
from .options import format_option, project_option
from .tables import show_table
from .terminal import remark, show, show_json


@click.command("audit")
@click.option("--trace", "trace_id", metavar="ID")
@click.option("--call", "call_id", metavar="ID", help="The id of a stored call.")
@click.option("--user", "user_id", metavar="ID", help="Who called, or who decided.")
@click.option("--tenant", "tenant_id", metavar="ID")
@click.option("--tool", metavar="NAME")
@click.option("--code", metavar="CODE")
@click.option("--search", "text", metavar="WORDS", help="In an argument, a reason or an id.")
@click.option("--since", callback=moment, metavar="TIME", help="A time in UTC, or an age: 90m.")
@click.option("--until", callback=moment, metavar="TIME")
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
@click.option("--stats", is_flag=True, help="Count calls by tool, final code, argument and rule.")
@click.option(
    "--file", metavar="FILE|URL", help="Read this log or database instead of the application's."
)
@format_option
@project_option
def audit_command(
    last: int | None,
    stats: bool,
    file: str | None,
    output: str,
    folder: Path | None,
    **filters: Any,
) -> None:
    """Search the audit log, or count its calls."""
    query = Query(**filters)
    if stats:
        _show_statistics(_counted(query, last, file, folder), output)
        return
    is_empty = True
    for event in _found(named_log(file) if file else application_log(folder), query, last):
        is_empty = False
        show_json(event.to_dict()) if output == "json" else show(_line(event.to_dict()))
    if is_empty:
        remark("No record matches.")


def _found(log: AuditLog, query: Query, last: int | None) -> Iterable[Event]:
    if last and log.path is None:
        newest_first = query._replace(newest_first=True)
        return reversed([*log.search(**newest_first._asdict(), limit=last)])
    events = log.search(
        **query._asdict(), on_damage=lambda line: remark(f"{log.path}:{line}: not an audit record")
    )
    return deque(events, last) if last else events


def _counted(query: Query, last: int | None, file: str | None, folder: Path | None) -> Statistics:
    # A call's final code is known only once all of its records are read.
    found = Reader(query._replace(code=None)).read([file] if file else [], folder)
    # What a user only decided would be counted without the call's first record.
    records = (record for _, record in found if query.user_id in (None, record.get("user_id")))
    counted = count_calls(deque(records, last) if last else records)
    return counted.only(query.code) if query.code else counted


def _line(record: dict[str, Any]) -> str:
    columns = ("time", "trace_id", "user_id", "event", "tool", "result")
    decided = f"  by {record['decided_by']}" if record.get("decided_by") else ""
    head = "  ".join(str(record.get(column) or "-") for column in columns)
    return f"{head}{decided}  {as_json(record.get('args'))}"


def _show_statistics(statistics: Statistics, output: str) -> None:
    by_code = [
        {"tool": tool, "code": code, "calls": count}
        for (tool, code), count in sorted(statistics.codes.most_common(), key=lambda r: r[0][0])
    ]
    by_cause = [
        {"tool": tool, "code": code, "path": cause.path, "rule": cause.rule, "calls": count}
        for (tool, code, cause), count in statistics.causes.most_common()
    ]
    by_candidate = [
        {"tool": tool, "code": code, "candidate": other, **cause._asdict(), "calls": count}
        for (tool, code, other, cause), count in statistics.candidates.most_common()
    ]
    if not by_code:
        remark("No call matches.")
    elif output == "json":
        causes, candidates = _by_tool_and_code(by_cause), _by_tool_and_code(by_candidate)
        for row in by_code:
            key = row["tool"], row["code"]
            show_json(row | {"violations": causes[key], "candidates": candidates[key]})
    else:
        show_table(by_code)
        for rows in filter(None, (by_cause, by_candidate)):
            show()
            show_table(rows)


def _by_tool_and_code(rows: list[dict[str, Any]]) -> dict[Any, list[dict[str, Any]]]:
    grouped = defaultdict(list)
    for row in rows:
        grouped[row.pop("tool"), row.pop("code")].append(row)
    return grouped
