"""`toolcheck replay`."""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from .._audit.query import Query
from .._audit.records import Cause, is_record
from .._base.text.strings import shorten
from .._contracts.contract import Contract, uses_keyword
from .._contracts.loading.load import load_contracts
from .._dev.codegen.drift import rich_tools
from .._dev.replay.conversations import ConversationReplay
from .._dev.replay.logs import LogReplay
from .._dev.replay.outcomes import Replayed
from .._project.settings import settings_in
from .._providers.targets import TARGETS
from .audit_input import Reader, moment
from .options import format_option, named_folder, project_from, project_option, schemas_option
from .tables import show_table
from .terminal import CannotRun, remark, show, show_json

_OTHER_STATUSES = ("undecided", "unchanged", "skipped")


@click.command("replay")
@click.argument("files", nargs=-1, metavar="[FILE]...")
@schemas_option
@click.option("--tool", "tools", multiple=True, metavar="NAME", help="Only these. Repeatable.")
@click.option("--since", callback=moment, metavar="TIME", help="A time in UTC, or an age: 7d.")
@click.option("--until", callback=moment, metavar="TIME")
@click.option(
    "--target", type=click.Choice(list(TARGETS)), help="The format of conversations, if known."
)
@click.option("--repair", is_flag=True, help="In conversations, repair calls that fail.")
@click.option("--strict", is_flag=True, help="Conversations answer a strict export.")
@click.option("--quiet", "-q", is_flag=True, help="Print the counts alone, not each call.")
@format_option
@project_option
def replay_command(
    files: Sequence[str],
    schemas: Path | None,
    tools: Sequence[str],
    since: datetime | None,
    until: datetime | None,
    quiet: bool,
    output: str,
    folder: Path | None,
    **reading: Any,
) -> None:
    """Check recorded calls against today's contracts, and run none.

    FILE is an audit log, the URL of a database with the audit table, JSON Lines
    or a JSON array of conversations, or -. Without one, the application's audit log is read.
    """
    contracts, rich = _contracts(folder, schemas)
    logs = LogReplay(contracts, rich=rich)
    conversations = ConversationReplay(contracts, rich=rich, **reading)
    reader = Reader(Query(since=since, until=until), conversations=True)
    report = _Report(reader, output, quiet, tools)
    for place, value in reader.read(files, folder):
        if is_record(value):
            report.has_logs = True
            report.add(logs.add(place, value))
            continue
        label = shorten(str(value.get("id", "")), 128)
        try:
            report.add(conversations.replay(place, label, value))
        except ValueError as error:
            report.add_unreadable(f"{place}: {error}")
    report.add(logs.finish())
    report.finish(contracts)


def _contracts(folder: Path | None, schemas: Path | None) -> tuple[dict[str, Contract], set[str]]:
    """The contracts, and the tools whose handlers take rich types. `--schemas` needs no project."""
    has_project = named_folder(folder) or any(
        settings_in(root / "pyproject.toml") is not None
        for root in (Path.cwd(), *Path.cwd().parents)
    )
    if schemas is not None and not has_project:
        return load_contracts(schemas), set()
    project = project_from(folder)
    contracts = project.load_schemas().contracts if schemas is None else load_contracts(schemas)
    return contracts, rich_tools(project.generated, contracts.values())


@dataclass(slots=True)
class _Report:
    reader: Reader
    output: str
    quiet: bool
    only_tools: Sequence[str]
    has_logs: bool = False
    unreadable: int = 0
    statuses: Counter[str] = field(default_factory=Counter)
    tools: set[str] = field(default_factory=set)
    causes: Counter[tuple[str, str, Cause]] = field(default_factory=Counter)

    def add(self, calls: Iterable[Replayed]) -> None:
        for call in calls:
            if not self.only_tools or call.tool in self.only_tools:
                self._add(call)

    def add_unreadable(self, cause: str) -> None:
        self.unreadable += 1
        self.reader.make_room()
        remark(f"error: {cause}")

    def _add(self, call: Replayed) -> None:
        self.statuses[call.status] += 1
        self.tools.add(call.tool)
        if call.status not in ("changed", "undecided"):
            return
        for cause in {cause.of_any_item() for cause in call.causes} or {Cause("", "")}:
            self.causes[call.tool, call.now or call.status, cause] += 1
        if self.quiet or (self.output == "text" and call.status == "undecided"):
            return
        self.reader.make_room()
        show_json(_as_json(call)) if self.output == "json" else show(_as_text(call))

    def finish(self, contracts: dict[str, Contract]) -> None:
        if not self.statuses:
            raise CannotRun("there is no call to replay")
        ranked = sorted(self.causes.most_common(), key=lambda row: row[0][1] == "undecided")
        rows = [
            {"tool": tool, "now": now, "path": cause.path, "rule": cause.rule, "calls": count}
            for (tool, now, cause), count in ranked
        ]
        if self.output == "text":
            if self.statuses["changed"] and not self.quiet:
                show()
            show_table(rows)
        elif self.quiet:
            for row in rows:
                show_json(row)
        replayed = [contract for name, contract in contracts.items() if name in self.tools]
        if unchecked := _unchecked(replayed, self.has_logs):
            remark(f"Replay does not apply: {', '.join(unchecked)}.")
        counts = [f"{self.statuses['changed']} changed"]
        counts += (f"{self.statuses[s]} {s}" for s in _OTHER_STATUSES if self.statuses[s])
        remark(f"{self.statuses.total()} call(s): {', '.join(counts)}")
        if self.unreadable:
            raise CannotRun(f"{self.unreadable} conversation(s) could not be read")
        if self.reader.skipped:  # any of them may hold a call that would change
            raise CannotRun(f"{self.reader.skipped} line(s) could not be read")
        sys.exit(1 if self.statuses["changed"] else 0)


def _unchecked(contracts: list[Contract], has_logs: bool) -> list[str]:
    keys = ("context", "permissions", "rules", "confirm_when", "review_when", "budgets")
    found = [key for key in keys if any(getattr(contract, key) for contract in contracts)]
    if has_logs and any(uses_keyword(contract, "x-from") for contract in contracts):
        found.append("x-from on audit logs")
    return found


def _as_text(call: Replayed) -> str:
    causes = ", ".join(": ".join(filter(None, cause)) for cause in dict.fromkeys(call.causes))
    parts = (call.place, call.label, call.tool, f"{call.was} -> {call.now}", causes)
    return "  ".join(filter(None, parts))


def _as_json(call: Replayed) -> dict[str, Any]:
    return {
        "source": call.place,
        "id": call.label or None,
        "tool": call.tool,
        "status": call.status,
        "was": call.was,
        "now": call.now or None,
        "violations": [cause._asdict() for cause in call.causes],
    }
