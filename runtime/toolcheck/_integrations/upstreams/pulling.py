"""What `toolcheck pull` does: fetch a list, and plan the files and the findings that follow."""

import asyncio
import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..._audit.masking.shapes import MASK
from ..._base.text.invisible import hidden_characters
from ..._base.text.jsontext import JsonError, parse_json
from ..._base.text.strings import as_json, shorten, unused
from ..._contracts.loading.faults import ContractError
from ..._contracts.loading.load import Folder, read_contract
from ..._contracts.schema.walk import descendants
from ..._dev.codegen.naming import identifier
from ..._dev.findings import Finding, Severity
from .closing import closed, says_nothing
from .compatibility import changes, finding
from .definitions import as_published, is_read, needs_tasks
from .failures import NotSent, UpstreamError
from .mcp.channel import Message
from .mcp.servers import misfits
from .mcp.session import Session
from .pins import Pin, contracts_of, pin_file, pin_text, pinned_form, read_pin, reviewable
from .settings import Upstream
from .tools import clashes


@dataclass
class Pull:
    """Files are named by their paths in the schemas folder."""

    #: The new contracts, and last the pin if it has changed.
    files: dict[str, str] = field(default_factory=dict)
    #: The file of each new contract, by its name without case.
    homes: dict[str, str] = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    #: Whether a tool is not served until a person has acted.
    is_blocked: bool = False
    tool_count: int = 0


async def fetch(upstream: Upstream) -> dict[str, Message]:
    """The server's tools, in the form of a pin. Raises `UpstreamError`."""
    session = Session(upstream)
    try:
        async with asyncio.timeout(upstream.start_timeout_seconds):
            await session.open()
            tools = await session.list_tools()
        pinned = {name: pinned_form(tool) for name, tool in tools.items()}
        parse_json(reviewable(pinned).encode())
    except TimeoutError:
        seconds = upstream.start_timeout_seconds
        raise NotSent(f"it was not ready within {seconds:g} s (start_timeout_seconds)") from None
    except UpstreamError as error:
        raise NotSent(session.secrets.text(str(error))) from None
    except (JsonError, ValueError, RecursionError):
        raise NotSent("its list holds NaN, half a character, or nesting that is too deep") from None
    finally:
        await session.close()
    return pinned


class Planner:
    """Plans the pull of an MCP server. An HTTP API has its own `changes`, `write` and `misfits`."""

    def __init__(self, upstream: Upstream, folder: Folder, homes: Mapping[str, str]) -> None:
        """`homes` gives the file of every contract, by its name without case."""
        self.upstream, self.folder, self._homes = upstream, folder, homes
        self.contracts = {
            name: contract
            for name, contract in contracts_of(folder, [upstream.name]).items()
            if not upstream.excludes(name.removeprefix(upstream.prefix))
        }
        self.components: Mapping[str, Any] = {}
        self.excluded_routes: tuple[str, ...] = ()
        self.pull = Pull()

    def plan(self, live: Mapping[str, Message]) -> Pull:
        """No contract is overwritten."""
        upstream, file = self.upstream, pin_file(self.upstream.name)
        live = {tool: live[tool] for tool in sorted(live) if not upstream.excludes(tool)}
        self.pull.tool_count = len(live)
        old = read_pin(self.folder, upstream.name)
        if old:
            self._compare(old, live)
        has_contract = {tool for tool in live if upstream.prefix + tool in self.contracts}
        written = {*(old.written if old else ()), *has_contract}
        new = {tool: live[tool] for tool in live if tool not in written}
        causes = list(clashes(upstream, new, self._homes))
        for cause in causes:
            self.block("", "name-clash", cause)
        # With a clash none is written, since a prefix will then change the names of them all.
        if new and not causes:
            written |= self.write(new)
        were_read = (
            {*old.no_longer_read, *(t for t in old.tools if is_read(old.tools[t]))} if old else ()
        )
        no_longer_read = frozenset(t for t in live if t in were_read and not is_read(live[t]))
        pin = Pin(live, frozenset(written), no_longer_read, self.components, self.excluded_routes)
        for name, cause in self.misfits(pin):
            self.block(name, "contract-withheld", cause, "Correct the contract, or delete it.")
        document, text = self.folder.shared.get(file), pin_text(pin)
        if document is None or _canonical(document.value) != _canonical(json.loads(text)):
            self.pull.files[file] = text
        return self.pull

    def changes(self, name: str, old: Pin, pinned: Message, live: Message) -> Iterable[Finding]:
        return changes(name, pinned, live)

    def write(self, tools: Mapping[str, Message]) -> set[str]:
        """Plan a contract for each tool. Gives the tools that got one."""
        return {tool for tool in tools if self._write(tools[tool])}

    def misfits(self, pin: Pin) -> Iterable[tuple[str, str]]:
        return misfits(self.upstream, pin, self.contracts)

    def _compare(self, old: Pin, live: Mapping[str, Message]) -> None:
        for tool in sorted(old.tools.keys() | live.keys()):
            name = self.upstream.prefix + tool
            if self.upstream.excludes(tool):
                continue
            if tool not in live:
                self.report(finding(name, "tool-removed", "error", "the server no longer has it"))
            elif tool not in old.tools:
                self.report(finding(name, "tool-added", "info", "the tool is new"))
            else:
                for change in self.changes(name, old, old.tools[tool], live[tool]):
                    self.report(change)

    def _write(self, tool: Message) -> bool:
        name, notes = self.upstream.prefix + tool["name"], list[str]()
        if needs_tasks(tool):
            message = "it runs only as an MCP task, and gets no contract"
            self.report(finding(name, "tool-skipped", "info", message))
            return False
        try:
            published = as_published(tool, name, notes)
            contents = {
                "name": name,
                "description": published.description,
                "risk": published.risk,
                "parameters": _without_masked_defaults(closed(published.parameters)),
            }
            read_contract(contents)
        except ContractError as error:
            causes = "; ".join(f"{fault.path}: {fault.cause}" for fault in error.faults)
            fix = f"{self._leave_out(name)}, or write its contract by hand."
            self.block(shorten(name, 130), "tool-unusable", shorten(causes, 500), fix)
            return False
        if not self.add_contract(contents):
            return False
        for rule, severity, message, fix in _remarks(published.parameters, notes):
            self.report(finding(name, rule, severity, message, fix))
        return True

    def add_contract(self, contents: Message) -> bool:
        """Plan its file, unless its name is taken."""
        name, homes = contents["name"], {**self._homes, **self.pull.homes}
        if name.casefold() in homes:
            message = f"it differs only in case from the tool in {homes[name.casefold()]}"
            self.block(name, "name-clash", message, f"{self._leave_out(name)}.")
            return False
        taken = {file.casefold().rpartition(".")[0] for file in homes.values()}
        # A file whose name starts with `_` would be a shared one.
        stem = identifier(name[:100], "tool").lstrip("_") or "tool"
        path = unused(f"{self.upstream.name}/{stem}".casefold(), taken, "_")
        file = f"{self.upstream.name}/{path.partition('/')[2]}.json"
        self.pull.files[file], self.pull.homes[name.casefold()] = reviewable(contents), file
        if next(hidden_characters(json.dumps(contents, ensure_ascii=False)), None):
            message = "its text holds invisible characters, which the file shows as \\u escapes"
            fix = "Take them out before a model reads them."
            self.report(finding(name, "hidden-text", "warning", message, fix))
        return True

    def _leave_out(self, name: str) -> str:
        return f"Add {as_json(name.removeprefix(self.upstream.prefix))} to the server's exclude"

    def block(self, name: str, rule: str, message: str, fix: str = "") -> None:
        self.pull.is_blocked = True
        self.report(finding(name, rule, "error", message, fix))

    def report(self, found: Finding) -> None:
        """A finding points to the tool's contract, which is where a person can act on it."""
        key = found.tool.casefold()
        own = self.pull.homes.get(key) or (self._homes[key] if found.tool in self.contracts else "")
        file = own or pin_file(self.upstream.name)
        self.pull.findings.append(replace(found, file=file, line=None, path=""))


def _remarks(published: Message, notes: list[str]) -> Iterator[tuple[str, Severity, str, str]]:
    if says_nothing(published):
        message = "the server's schema says nothing of its arguments, so the contract allows none"
        yield "schema-empty", "warning", message, "If it takes any, declare them in the contract."
    for note in notes:
        yield "keyword-left-out", "warning", note, ""


def _without_masked_defaults(parameters: Message) -> Message:
    """A default is filled in and sent, so one that held a secret is left to the server."""
    for _, node in descendants(parameters):
        if MASK in json.dumps(node.get("default")):
            del node["default"]
    return parameters


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
