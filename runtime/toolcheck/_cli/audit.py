"""`toolcheck audit`."""

import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

import click

from .._audit.calls import Ending, fold_calls
from .._audit.event import KINDS, Line
from .._audit.export import as_csv
from .._audit.query import Query
from .._audit.search import AuditLog, find_calls, find_lines
from .._audit.statistics import Statistics
from .._base.text.strings import as_json
from .._store.location import names_database
from .audit_input import Reader, application_log, moment, named_log
from .options import project_option
from .tables import show_table
from .terminal import remark, show, show_json


@click.command("audit")
@click.option("--trace", "trace_id", metavar="ID")
@click.option("--call", "call_id", metavar="ID", help="The id of a stored call.")
@click.option("--user", "user_id", metavar="ID", help="Who called, or who decided.")
@click.option("--tenant", "tenant_id", metavar="ID")
@click.option("--tool", metavar="NAME")
@click.option("--code", metavar="CODE")
@click.option("--event", type=click.Choice(KINDS, case_sensitive=False), help="The kind of event.")
@click.option("--search", "text", metavar="WORDS", help="In an argument, a reason or an id.")
@click.option("--since", callback=moment, metavar="TIME", help="A time in UTC, or an age: 90m.")
@click.option("--until", callback=moment, metavar="TIME")
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
@click.option("--stats", is_flag=True, help="Count calls by tool, final code, argument and rule.")
@click.option(
    "--file", metavar="FILE|URL", help="Read this log or database instead of the application's."
)
@click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "csv"]),
    default="text",
    help="json prints one object a line. csv is for a spreadsheet.",
)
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
    query = Query(**filters, any_case=True)
    query = query._replace(code=query.code and query.code.upper())
    if problem := query.contradiction():
        raise click.UsageError(f"No record can match. {problem}")
    if query.since and query.since == query.until and query.since.time() == time.min:
        raise click.UsageError("A date means its midnight, so give --until the day after.")
    if stats and output == "csv":
        raise click.UsageError("--stats prints text or json.")
    if stats:
        statistics = Statistics()
        for call in _calls(query, last, file, folder):
            statistics.add(call)
        _show_statistics(statistics, output)
        return
    lines = _found(named_log(file) if file else application_log(folder), query, last)
    if output == "csv":
        sys.stdout.buffer.writelines(as_csv(lines))
        sys.stdout.buffer.flush()
        return
    for line in lines:
        show_json(line) if output == "json" else show(_line(line))


def _found(log: AuditLog, query: Query, last: int | None) -> Iterator[Line]:
    def on_damage(line: int) -> None:
        remark(f"{log.path}:{line}: not an audit record" if line else "a damaged row was skipped")

    lines = find_lines(log, query._replace(newest_first=bool(last)), last, on_damage)
    is_empty = True
    for line in reversed([*lines]) if last else lines:
        is_empty = False
        yield line
    if is_empty:
        remark("No record matches.")


def _calls(
    query: Query, last: int | None, file: str | None, folder: Path | None
) -> Iterator[Ending]:
    if last or not file or names_database(file):
        log = named_log(file) if file else application_log(folder)
        if last and (newest := [*find_lines(log, query._replace(newest_first=True), last)]):
            query = query._replace(since=datetime.fromisoformat(newest[-1]["time"]))
        if not (log.path and log.path.exists()):
            return find_calls(log, query)
        file = str(log.path)
    # A Reader shows a progress bar, and also takes a pipe.
    lines = Reader(query.whole_calls()).read([file], folder)
    return fold_calls((dict(line) for _, line in lines), query)


def _line(record: dict[str, Any]) -> str:
    columns = ("time", "trace_id", "user_id", "event", "tool", "result")
    cells = [str(record.get(column) or "-") for column in columns]
    if record.get("checks"):
        cells.append(f"checks {as_json(record['checks'])}")
    if record.get("replayed"):
        cells.append("repeated")
    if record.get("decided_by"):
        cells.append(f"by {record['decided_by']}")
    return "  ".join([*cells, as_json(record.get("args"))])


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
