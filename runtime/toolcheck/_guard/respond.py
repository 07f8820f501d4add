"""Running every call of a reply through the guard."""

import itertools
import re
from dataclasses import dataclass, field, replace
from typing import Any

from .._audit.event import new_trace_id
from .._base.text.jsontext import JsonError
from .._base.text.messages import say
from .._base.text.strings import printable, shorten
from .._base.values.arguments import LimitError, parse_arguments
from .._base.values.results import Pending, Result, Stop
from .._contracts.schema.explain import dotted
from .._providers.answers import Message, for_model, messages_for
from .._providers.entries import ToolCall
from .._providers.export import Exporter
from .._providers.replies import Call, Received
from .._providers.wire import Occurrence
from .._store.links import Link
from .._store.records import digest, new_id
from . import call as core
from .checks.identity import occurrences
from .conversations.history import signature_of
from .entry import guarded
from .execution.modes import ASYNC, Mode
from .setup import Setup


@dataclass(frozen=True, slots=True)
class Reply:
    """The answer to one response. `tools` and `results` have an entry for each call, in order."""

    tools: tuple[str, ...]
    results: tuple[Result, ...]
    _target: str = field(repr=False)
    _calls: tuple[Call, ...] = field(repr=False)
    _max_bytes: int = field(repr=False)
    _language: str = field(repr=False)

    @property
    def messages(self) -> list[Message]:
        """What to send back, after the model's own message. Empty if it made no call.

        A result over `Limits.max_result_bytes` goes without its data. `results` still has it.
        """
        shown = [for_model(result, self._max_bytes, self._language) for result in self.results]
        return messages_for(self._target, self._calls, shown)

    @property
    def arguments(self) -> tuple[Any, ...]:
        """Each call's arguments as the model sent them: unchecked, and not masked."""
        return tuple(call.arguments for call in self._calls)

    @property
    def pending(self) -> list[Pending]:
        """The calls that wait for a person."""
        return [result.pending for result in self.results if result.pending]

    def with_outcome(self, pending_id: str, outcome: Result) -> "Reply":
        """This reply, with a waiting call answered by what `confirm` or `reject` returned."""
        if pending_id not in (pending.id for pending in self.pending):
            raise ValueError("no call of this reply waits under that id")
        results = (outcome if r.pending and r.pending.id == pending_id else r for r in self.results)
        return replace(self, results=tuple(results))


@dataclass(frozen=True, slots=True)
class Responder:
    """`template` holds what the host gave for the whole reply: the caller, the key and so on."""

    setup: Setup
    exporter: Exporter
    mode: Mode
    template: core.Call
    strict: bool | None = None

    async def respond(self, received: Received) -> Reply:
        sent, keys, contents = list[Call](), list[str | None](), list[tuple[str, Any]]()
        seen = set()
        for call in received.calls:
            arguments, name = self._parsed(call), self._tool_name(call)
            fingerprint = digest(call.id if isinstance(call.id, str) else None, name, arguments)
            # A stream that was joined badly can repeat a call, id and all.
            if call.id and fingerprint in seen:
                continue
            seen.add(fingerprint)
            contents.append((name, arguments))
            keys.append(self._key(received, call, len(sent), fingerprint))
            sent.append(call)
        calls = [
            self._as_call(call, received, key, call.occurrence or occurrence)
            for call, key, occurrence in zip(sent, keys, occurrences(contents), strict=True)
        ]
        results: list[Result] = []
        for are_reads, group in itertools.groupby(calls, self._may_run_beside_others):
            if are_reads:
                import asyncio

                results += await asyncio.gather(*map(self._run, group))
            else:
                results += [await self._run(call) for call in group]
        tools = tuple(map(self._tool_name, sent))
        target, options = self.exporter.target.name, self.setup.options
        max_bytes = options.limits.max_result_bytes
        return Reply(tools, tuple(results), target, tuple(sent), max_bytes, options.language)

    def _as_call(
        self, call: Call, received: Received, key: str | None, occurrence: Occurrence
    ) -> core.Call:
        name, stop = self._tool_name(call), None
        if not call.is_ours:
            hints = [say("call.foreign", self.setup.options.language)] if call.namespace else []
            stop = Stop("UNKNOWN_TOOL", hints)
        elif call.is_cut or not received.is_whole:
            cause = "call.cut_off" if received.is_whole else "reply.unusable"
            stop = Stop("INVALID_JSON", [say(cause, self.setup.options.language)], retryable=True)
        restore = self.exporter.restorer(name, self.strict) if name in self.setup.tools else None
        return self.template._replace(
            tool=name,
            arguments=call.arguments,
            trace_id=self.template.caller.trace_id or new_trace_id(),
            key=key,
            reply=core.InReply(
                call_id=shorten(printable(call.id), 256) if isinstance(call.id, str) else None,
                occurrence=occurrence,
                link=self._link(call, name, key),
                key_is_derived=key is not None and self.template.key is None,
                may_be_cut=call.may_be_cut,
                restore=restore,
            ),
            stop=stop,
        )

    def _link(self, call: Call, name: str, key: str | None) -> Link | None:
        """None for a call that can have no record, or is in no history of ours, as over MCP."""
        tool, template = self.setup.tools.get(name), self.template
        if not (tool and (tool.contract.risk != "read" or tool.contract.may_wait)):
            return None
        if self.exporter.target.name == "mcp":
            return None
        written = ToolCall(call.id, name, call.arguments if call.written is None else call.written)
        signature = signature_of(template.caller, name, written, self.setup.options.limits)
        words = template.conversation._place if template.conversation else ""
        place = words if call.place is None else call.place
        return Link(signature, digest(key) if key else new_id(), place)

    def _may_run_beside_others(self, call: core.Call) -> bool:
        tool = self.setup.tools.get(str(call.tool))
        return self.mode is ASYNC and tool is not None and tool.contract.risk == "read"

    async def _run(self, call: core.Call) -> Result:
        result = await guarded(self.setup, self.mode, call)
        # The model knows only the names that it was given.
        is_unknown = result.code == "UNKNOWN_TOOL"
        shown = self.exporter.tool_names if is_unknown else self._renamed(str(call.tool))
        if shown and (result.violations or is_unknown):
            return replace(result, errors=tuple(_respelt(error, shown) for error in result.errors))
        return result

    def _renamed(self, name: str) -> dict[str, str]:
        return self.exporter.renamed_properties(name) if name in self.setup.tools else {}

    def _tool_name(self, call: Call) -> str:
        name = call.full_name if isinstance(call.name, str) else ""
        return self.exporter.original_tool_names.get(name, name)

    def _parsed(self, call: Call) -> Any:
        try:
            return parse_arguments(call.arguments, self.setup.options.limits)[0]
        except (JsonError, LimitError):
            return None

    def _key(self, received: Received, call: Call, index: int, fingerprint: str) -> str | None:
        if self.template.key is not None:
            return f"{self.template.key}/{index}"
        # A key needs a store and a user. One that the host did not ask for must refuse nothing.
        if not (self.setup.journal.has_store and "user_id" in self.template.caller._supplied):
            return None
        if call.key or not received.response_id:
            return call.key
        return f"{received.response_id}/{index}/{fingerprint}"


def _respelt(error: str, safe: dict[str, str]) -> str:
    spellings = {dotted((key,)): f".{new}" for key, new in safe.items() if dotted((key,))[0] == "["}
    for old, new in spellings.items():
        error = error.replace(old, new)
    names = "|".join(map(re.escape, sorted(filter(None, safe), key=len, reverse=True)))
    if names:
        error = re.sub(rf'"?(?<![\w$@-])({names})(?![\w$@-])"?', lambda m: safe[m[1]], error)
    return error.removeprefix(".")
