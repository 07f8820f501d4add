"""`toolcheck audit`."""

from collections import deque
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from .._events.search import search_audit
from .._text.strings import as_json
from .options import duration, format_option, project_from, project_option, toolbox_of
from .terminal import CannotRun, remark, show, show_json


def _moment(_: click.Context, __: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    if (age := duration(text)) is not None:
        return datetime.now(UTC) - age
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        raise click.BadParameter("write it as 2026-01-31, 2026-01-31T09:30Z, 90m or 7d") from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@click.command("audit")
@click.option("--trace", "trace_id", metavar="ID")
@click.option("--user", "user_id", metavar="ID", help="Who called, or who decided.")
@click.option("--tenant", "tenant_id", metavar="ID")
@click.option("--tool", metavar="NAME")
@click.option("--code", "result", metavar="CODE")
@click.option("--since", callback=_moment, metavar="TIME", help="A time in UTC, or an age: 90m.")
@click.option("--until", callback=_moment, metavar="TIME")
@click.option("--last", type=click.IntRange(min=1), metavar="N", help="Only the newest N.")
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
    file: Path | None,
    output: str,
    folder: Path | None,
    **fields: str | None,
) -> None:
    """Search the audit log."""
    path = file or toolbox_of(project_from(folder)).audit_path
    if path is None:
        raise CannotRun("the application has switched its audit log off")
    records: Iterable[dict[str, Any]] = search_audit(
        path,
        equal={field: value for field, value in fields.items() if value is not None},
        since=since,
        until=until,
        on_damage=lambda line: remark(f"{path}:{line}: not an audit record"),
    )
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
