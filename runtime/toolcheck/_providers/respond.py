"""Running every call of a reply through the guard."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from .._core.attempt import Attempt, Translated
from .._core.execution import ASYNC, Mode
from .._core.gate import Gate
from .._core.path import call_path
from .._core.setup import Setup
from .._schema.explain import dotted
from .._store.records import digest
from .._text.jsontext import JsonError
from .._text.messages import say
from .._values.arguments import LimitError, parse_arguments
from .._values.context import Context
from .._values.results import Pending, Result, Stop
from .answers import Message, for_model, messages_for
from .export import Exporter
from .names import restored
from .replies import Call, Received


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
        return [result.pending for result in self.results if result.pending]

    def with_outcome(self, pending_id: str, outcome: Result) -> "Reply":
        """This reply, with a waiting call answered by what `confirm` or `reject` returned."""
        if pending_id not in (pending.id for pending in self.pending):
            raise ValueError("no call of this reply waits under that id")
        results = (outcome if r.pending and r.pending.id == pending_id else r for r in self.results)
        return replace(self, results=tuple(results))


@dataclass(frozen=True, slots=True)
class Responder:
    setup: Setup
    exporter: Exporter
    mode: Mode
    caller: Context
    strict: bool | None = None
    only_check: bool = False

    async def respond(self, received: Received, idempotency_key: str | None) -> Reply:
        calls, keys = list[Call](), list[str | None]()
        seen = set()
        for call in received.calls:
            fingerprint = self._fingerprint(call)
            # A stream that was joined badly can repeat a call, id and all.
            if not call.id or fingerprint not in seen:
                seen.add(fingerprint)
                keys.append(self._key(received, call, idempotency_key, len(calls), fingerprint))
                calls.append(call)
        results: list[Result] = []
        reads: list[tuple[Call, str | None]] = []
        for call, key in zip(calls, keys, strict=True):
            tool = self.setup.tools.get(self._tool_name(call))
            if self.mode is ASYNC and tool and tool.contract.risk == "read":
                reads.append((call, key))
            else:
                results += await self._side_by_side(reads, received.is_whole)
                results.append(await self.run(call, key, received.is_whole))
                reads = []
        results += await self._side_by_side(reads, received.is_whole)
        tools = tuple(map(self._tool_name, calls))
        target, options = self.exporter.target.name, self.setup.options
        max_bytes = options.limits.max_result_bytes
        return Reply(tools, tuple(results), target, tuple(calls), max_bytes, options.language)

    async def run(self, call: Call, key: str | None, is_whole: bool = True) -> Result:
        name, stop = self._tool_name(call), None
        if not call.is_ours:
            stop = Stop("UNKNOWN_TOOL")
        elif call.is_cut or not is_whole:
            key_of_cause = "call.cut_off" if is_whole else "reply.unusable"
            cause = say(key_of_cause, self.setup.options.language)
            stop = Stop("INVALID_JSON", [cause], retryable=True)
        renamed = self.exporter.renamed_properties(name) if name in self.setup.tools else {}
        sent = Translated(call.arguments, self._restorer(name, renamed), stop)
        attempt = Attempt(self.setup, self.mode, name, sent, self.caller)
        attempt.key = key
        result = await call_path(attempt, self.only_check)
        # The model knows only the names that it was given.
        shown = self.exporter.tool_names if result.code == "UNKNOWN_TOOL" else renamed
        if shown and (result.violations or result.code == "UNKNOWN_TOOL"):
            result.errors = tuple(_respelt(error, shown) for error in result.errors)
        return result

    async def _side_by_side(
        self, reads: list[tuple[Call, str | None]], whole: bool
    ) -> list[Result]:
        if not reads:
            return []
        import asyncio

        return await asyncio.gather(*(self.run(call, key, whole) for call, key in reads))

    def _tool_name(self, call: Call) -> str:
        name = call.full_name if isinstance(call.name, str) else ""
        return self.exporter.original_tool_names.get(name, name)

    def _restorer(self, name: str, renamed: dict[str, str]) -> Callable[[Gate, Any], Any] | None:
        dialect = self.exporter.target.strict
        was_strict = name in self.exporter.ever_strict if self.strict is None else self.strict
        drop_nulls = bool(was_strict and dialect and dialect.all_required)
        if drop_nulls and self.strict and name in self.setup.tools:
            drop_nulls = self.exporter.can_be_strict(name)
        if not (renamed or drop_nulls):
            return None
        originals = {safe: key for key, safe in renamed.items()}
        return lambda gate, value: restored(gate.masker.root, value, originals, drop_nulls)

    def _fingerprint(self, call: Call) -> str:
        try:
            arguments = parse_arguments(call.arguments, self.setup.options.limits)[0]
        except (JsonError, LimitError):
            arguments = None
        call_id = call.id if isinstance(call.id, str) else None
        return digest(call_id, self._tool_name(call), arguments)

    def _key(
        self, received: Received, call: Call, given: str | None, index: int, fingerprint: str
    ) -> str | None:
        if given is not None and given != "":
            return f"{given}/{index}"
        # A key needs a store and a user. One that the host did not ask for must refuse nothing.
        if not (self.setup.options.store and "user_id" in self.caller._supplied):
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
