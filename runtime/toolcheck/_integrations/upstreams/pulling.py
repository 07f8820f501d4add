"""What `toolcheck pull` does: fetch a list, and plan the files and the findings that follow."""

import asyncio
import json
from collections.abc import Iterator, Mapping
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


def plan_pull(
    upstream: Upstream, live: Mapping[str, Message], folder: Folder, homes: Mapping[str, str]
) -> Pull:
    """`homes` gives the file of every contract, by its name without case. None is overwritten."""
    live = {tool: live[tool] for tool in sorted(live) if not upstream.excludes(tool)}
    old = read_pin(folder, upstream.name)
    planner = _Planner(upstream, folder, homes)
    if old:
        planner.compare(old, live)
    has_contract = {tool for tool in live if upstream.prefix + tool in planner.contracts}
    written = {*(old.written if old else ()), *has_contract}
    written |= planner.write({tool: live[tool] for tool in live if tool not in written})
    were_read = (
        {*old.no_longer_read, *(t for t in old.tools if is_read(old.tools[t]))} if old else ()
    )
    no_longer_read = frozenset(t for t in live if t in were_read and not is_read(live[t]))
    pin = Pin(live, frozenset(written), no_longer_read)
    planner.check_fit(pin)
    document = folder.shared.get(pin_file(upstream.name))
    if document is None or _canonical(document.value) != _canonical(json.loads(pin_text(pin))):
        planner.pull.files[pin_file(upstream.name)] = pin_text(pin)
    return planner.pull


class _Planner:
    def __init__(self, upstream: Upstream, folder: Folder, homes: Mapping[str, str]) -> None:
        self._upstream, self._homes = upstream, homes
        self.contracts = {
            name: contract
            for name, contract in contracts_of(folder, [upstream.name]).items()
            if not upstream.excludes(name.removeprefix(upstream.prefix))
        }
        self.pull = Pull()

    def compare(self, old: Pin, live: Mapping[str, Message]) -> None:
        for tool in sorted(old.tools.keys() | live.keys()):
            name = self._upstream.prefix + tool
            if self._upstream.excludes(tool):
                continue
            if tool not in live:
                self._report(finding(name, "tool-removed", "error", "the server no longer has it"))
            elif tool not in old.tools:
                self._report(finding(name, "tool-added", "info", "the tool is new"))
            else:
                for change in changes(name, old.tools[tool], live[tool]):
                    self._report(change)

    def write(self, tools: Mapping[str, Message]) -> set[str]:
        """Plan a contract for each tool. Gives the tools that got one."""
        # With a clash none is written, since a prefix will then change the names of them all.
        if causes := list(clashes(self._upstream, tools, self._homes)):
            for cause in causes:
                self._block("", "name-clash", cause)
            return set()
        return {tool for tool in tools if self._write(tools[tool])}

    def check_fit(self, pin: Pin) -> None:
        for name, cause in misfits(self._upstream, pin, self.contracts):
            self._block(name, "contract-withheld", cause, "Correct the contract, or delete it.")

    def _write(self, tool: Message) -> bool:
        name, notes = self._upstream.prefix + tool["name"], list[str]()
        homes = {**self._homes, **self.pull.homes}
        leave_out = f"Add {as_json(tool['name'])} to the server's exclude"
        if needs_tasks(tool):
            message = "it runs only as an MCP task, and gets no contract"
            self._report(finding(name, "tool-skipped", "info", message))
            return False
        if name.casefold() in homes:
            message = f"it differs only in case from the tool in {homes[name.casefold()]}"
            self._block(name, "name-clash", message, f"{leave_out}.")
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
            fix = f"{leave_out}, or write its contract by hand."
            self._block(shorten(name, 130), "tool-unusable", shorten(causes, 500), fix)
            return False
        self._add_file(name, contents, homes)
        for rule, severity, message, fix in _remarks(contents, published.parameters, notes):
            self._report(finding(name, rule, severity, message, fix))
        return True

    def _add_file(self, name: str, contents: Message, homes: Mapping[str, str]) -> None:
        taken = {file.casefold().rpartition(".")[0] for file in homes.values()}
        # A file whose name starts with `_` would be a shared one.
        stem = identifier(name[:100], "tool").lstrip("_") or "tool"
        path = unused(f"{self._upstream.name}/{stem}".casefold(), taken, "_")
        file = f"{self._upstream.name}/{path.partition('/')[2]}.json"
        self.pull.files[file], self.pull.homes[name.casefold()] = reviewable(contents), file

    def _block(self, name: str, rule: str, message: str, fix: str = "") -> None:
        self.pull.is_blocked = True
        self._report(finding(name, rule, "error", message, fix))

    def _report(self, found: Finding) -> None:
        """A finding points to the tool's contract, which is where a person can act on it."""
        key = found.tool.casefold()
        own = self._homes[key] if found.tool in self.contracts else self.pull.homes.get(key)
        file = own or pin_file(self._upstream.name)
        self.pull.findings.append(replace(found, file=file, line=None, path=""))


def _remarks(
    contents: Message, published: Message, notes: list[str]
) -> Iterator[tuple[str, Severity, str, str]]:
    if says_nothing(published):
        message = "the server's schema says nothing of its arguments, so the contract allows none"
        yield "schema-empty", "warning", message, "If it takes any, declare them in the contract."
    for note in notes:
        yield "keyword-left-out", "warning", note, ""
    text = json.dumps(contents, ensure_ascii=False)
    if next(hidden_characters(text), None):
        message = "its text holds invisible characters, which the file shows as \\u escapes"
        yield "hidden-text", "warning", message, "Take them out before a model reads them."


def _without_masked_defaults(parameters: Message) -> Message:
    """A default is filled in and sent, so one that held a secret is left to the server."""
    for _, node in descendants(parameters):
        if MASK in json.dumps(node.get("default")):
            del node["default"]
    return parameters


def _canonical(value: Any) -> str:
    return json.dumps(value, sort_keys=True)
