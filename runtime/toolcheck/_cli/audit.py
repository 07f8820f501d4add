"""`toolcheck audit`."""

from collections import deque
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from .._events.search import AuditLog
from .._replay.statistics import Statistics, count_calls
from .._text.strings import as_json
from .audit_input import Reader, application_log, moment
from .options import format_option, project_option
from .tables import show_table
from .terminal import remark, show, show_json


@click.command("audit")
@click.option("--trace", "trace_id", metavar="ID")
@click.option("--user", "user_id", metavar="ID", help="Who called, or who decided.")
@click.option("--tenant", "tenant_id", metavar="ID")
@click.option("--tool", metavar="NAME")
@click.option("--code", "result", metavar="CODE")
@click.option("--since", callback=moment, metavar="TIME", help="A time in UTC, or an age: 90m.")
@click.option("--until", callback=moment, metavar="TIME")
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
@click.option("--stats", is_flag=True, help="Count calls by tool, final code, argument and rule.")
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Read this log instead of the application's.",
)
@format_option
@project_option
def audit_command(
    since: datetime | None,
    until: datetime | None,
    last: int | None,
    stats: bool,
    file: Path | None,
    output: str,
    folder: Path | None,
    **fields: str | None,
) -> None:
    """Search the audit log, or count its calls."""
    equal = {field: value for field, value in fields.items() if value is not None}
    if stats:
        # A call's final code is known only once all of its records are read.
        code = equal.pop("result", None)
        found = Reader(since, until).read([str(file)] if file else [], folder)
        matching = (r for _, r in found if all(r.get(f) == v for f, v in equal.items()))
        counted = count_calls(deque(matching, last) if last else matching)
        _show_statistics(counted.only(code) if code else counted, output)
        return
    path = file or application_log(folder)
    events = AuditLog(path).search(
        trace_id=equal.get("trace_id"),
        user_id=equal.get("user_id"),
        tenant_id=equal.get("tenant_id"),
        tool=equal.get("tool"),
        code=equal.get("result"),
        since=since,
        until=until,
        on_damage=lambda line: remark(f"{path}:{line}: not an audit record"),
    )
    records: Iterable[dict[str, Any]] = (event.to_dict() for event in events)
    is_empty = True
    for record in deque(records, last) if last else records:
        is_empty = False
        show_json(record) if output == "json" else show(_line(record))
    if is_empty:
        remark("No record matches.")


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
    if not by_code:
        remark("No call matches.")
    elif output == "json":
        causes: dict[tuple[Any, Any], list[dict[str, Any]]] = {}
        for row in by_cause:
            causes.setdefault((row.pop("tool"), row.pop("code")), []).append(row)
        for row in by_code:
            show_json(row | {"violations": causes.get((row["tool"], row["code"]), [])})
    else:
        show_table(by_code)
        if by_cause:
            show()
            show_table(by_cause)
