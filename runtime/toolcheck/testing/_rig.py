"""One tool behind the real guard, with recorders for its rules and its handler."""

import contextlib
import dataclasses
import json
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .._audit.masking.shapes import MASK
from .._base.text.jsontext import JsonPath
from .._base.text.strings import as_json, printable, shorten
from .._base.values.context import CallContext, Context
from .._base.values.results import Result
from .._contracts.contract import Contract, without_checks
from .._contracts.schema.explain import dotted
from .._contracts.schema.places import Place
from .._contracts.schema.schema import Schema
from .._contracts.tool import Tool
from .._dev.samples.guarded import without_marks
from .._guard.conversations.conversation import Conversation
from .._guard.toolbox import Toolbox
from ._calls import Calls
from ._sandbox import entitled, raising_hidden_errors


class _HandlerFailed(Exception):
    """What the recorder raises where a test needs an unknown outcome."""


class Failure(AssertionError):
    """A test has failed. The message says all there is to say, so no traceback is shown."""


class Outcome(NamedTuple):
    """What one call, or one decision, did."""

    sent: Any
    result: Result
    rules: list[str]
    handled: int
    records: list[dict[str, Any]]
    #: The `ctx.idempotency_key` of each run of the handler.
    keys: tuple[str | None, ...] = ()

    def expect(self, holds: bool, claim: str) -> None:
        if not holds:
            lines = [
                claim,
                f"call:   {shorten(as_json(self.sent), 1000)}",
                f"result: {self.result.code} {' '.join(self.result.errors)}",
                f"handler runs: {self.handled}",
                *([f"rules reached: {', '.join(self.rules)}"] if self.rules else []),
            ]
            raise Failure("\n".join(map(printable, lines)))

    def expect_refusal(self, *codes: str) -> None:
        self.expect(self.result.code in codes, f"the call should be refused with {codes[0]}")
        self.expect(not (self.rules or self.handled), "a refused call reached a rule or handler")

    def expect_failed_check(self, name: str) -> None:
        own = (record for record in self.records if record.get("event") != "fact")
        failed = [found["rule"] for record in own for found in record.get("violations", ())]
        self.expect(name in failed, f"the call should fail the check {name}")

    def expect_record(self, tool: str, places: Place) -> None:
        """The call left one record, under its trace id, with nothing in it that is marked."""
        records = [
            record for record in self.records if record.get("event") not in ("start", "fact")
        ]
        self.expect(len(records) == 1, f"the call left {len(records)} audit records, not one")
        result, record = self.result, records[0]
        self.expect(
            bool(result.trace_id) and record["trace_id"] == result.trace_id,
            "the audit record lacks the result's trace id",
        )
        self.expect(
            (record["tool"], record["result"]) == (tool, result.code),
            "the audit record names another tool or code",
        )
        for logged in (logged for logged in self.records if logged["tool"] == tool):
            for path in _exposed(places, self.sent, logged["args"], ()):
                self.expect(False, f"the audit log shows the sensitive {dotted(path)}")


class Rig:
    """No function of the application runs, so a call needs no business data and has no effect.

    Checks, budgets, `x-from` and `x-under` would hold back the calls that test something else, so
    a rig leaves them out, and its `fill` gives constants that suit any caller. `guards` are keys of
    the contract that put one of them back.
    """

    def __init__(self, toolbox: Toolbox[Any], tool: Tool[Any], **guards: Any) -> None:
        self._toolbox, self._tool, self.contract = toolbox, tool, tool.contract
        self.calls = Calls(tool.contract, typed=tool._rich)
        self.caller = entitled(Context(), tool.contract)
        self.conditions_that_hold: set[str] = set()
        self.sends_retries = False
        #: What the handler got when it last ran.
        self.received: Any = None
        self._rules: list[str] = []
        self._keys: list[str | None] = []
        self._handler_fails = False
        self._places = Place.root(Schema(tool.contract.parameters), wide=True)
        folder = Path(tempfile.mkdtemp(prefix="toolcheck-"))
        self._audit = folder / "audit.jsonl"
        self._audit.touch()
        recording = dataclasses.replace(
            tool,
            contract=dataclasses.replace(_bare(tool.contract, self.calls.filled), **guards),
            run=self._handle,
            rules={name: self._rule_recorder(name) for name in tool.rules},
            conditions={name: self._condition(name) for name in tool.conditions},
            preview=None,
        )
        # A repair would turn some calls from just outside a constraint into valid ones.
        self._box = toolbox.replace(
            [recording],
            store=folder / "state.db",
            audit=self._audit,
            repair=False,
            telemetry=False,
            exceptions={},
            deps=None,
            scope=None,
            transaction=None,
            refresh_context=None,
            on_event=None,
            notify=None,
            candidate=None,
        )
        self.close = weakref.finalize(self, _remove, self._box, folder)

    def fresh(self, **guards: Any) -> "contextlib.closing[Rig]":
        """Another rig for the same tool, whose store remembers no call."""
        return contextlib.closing(Rig(self._toolbox, self._tool, **guards))

    def untyped(self, **guards: Any) -> "contextlib.closing[Rig]":
        """`fresh`, with a handler that gets its arguments as JSON."""
        tool = dataclasses.replace(self._tool, _binder=None, _rich=False, _exact=False)
        return contextlib.closing(Rig(self._toolbox, tool, **guards))

    @contextlib.contextmanager
    def failing_handler(self) -> Iterator[None]:
        self._handler_fails = True
        try:
            yield
        finally:
            self._handler_fails = False

    def call(
        self,
        arguments: Any,
        caller: Context | None = None,
        conversation: Conversation | None = None,
    ) -> Outcome:
        """Send arguments as a model would. Every call must leave one masked record."""
        name, text, who = self.contract.name, json.dumps(arguments), caller or self.caller
        # Without a key of its own, a call would be answered by an identical one that waits.
        is_own = self.contract.may_wait and "user_id" in who._supplied and not self.sends_retries
        key = uuid.uuid4().hex if is_own else None
        outcome = self._watch(
            arguments, lambda: self._box.call(name, text, who, key, conversation=conversation)
        )
        outcome.expect_record(name, self._places)
        return outcome

    def confirm(self, waiting: Outcome, person: Context) -> Outcome:
        pending_id = waiting.result.pending.id if waiting.result.pending else ""
        waiting.expect(bool(pending_id), "a waiting call should come with its pending record")
        return self._watch(waiting.sent, lambda: self._box.confirm(pending_id, person))

    def check(self, arguments: Any) -> Outcome:
        text = json.dumps(arguments)
        return self._watch(
            arguments, lambda: self._box.check(self.contract.name, text, self.caller)
        )

    def _watch(self, sent: Any, act: Callable[[], Result]) -> Outcome:
        self._rules.clear()
        self._keys.clear()
        start = self._audit.stat().st_size
        with contextlib.suppress(_HandlerFailed), raising_hidden_errors():
            result = act()
        with self._audit.open("rb") as log:
            log.seek(start)
            records = [json.loads(line) for line in log]
        return Outcome(sent, result, list(self._rules), len(self._keys), records, (*self._keys,))

    def _handle(self, args: Any, ctx: CallContext[Any]) -> None:
        self._keys.append(ctx.idempotency_key)
        self.received = args
        if self._handler_fails:
            raise _HandlerFailed

    def _rule_recorder(self, name: str) -> Callable[[Any, Any], None]:
        return lambda args, ctx: self._rules.append(name)

    def _condition(self, name: str) -> Callable[[Any, Any], bool]:
        return lambda args, ctx: name in self.conditions_that_hold


def as_fill(values: dict[str, Any]) -> dict[str, str]:
    """A `fill` that gives these constants. JSON is written as an expression would be."""
    return {name: json.dumps(value, ensure_ascii=False) for name, value in values.items()}


def _bare(contract: Contract, filled: dict[str, Any]) -> Contract:
    """A recorder has no result, so `returns` is left out too."""
    parameters = without_marks(contract.parameters)
    fill = as_fill(filled)
    return dataclasses.replace(
        without_checks(contract), parameters=parameters, fill=fill, budgets=(), returns=None
    )


def _remove(box: Toolbox[Any], folder: Path) -> None:
    box.close()
    shutil.rmtree(folder, ignore_errors=True)


def _exposed(place: Place, sent: Any, logged: Any, path: JsonPath) -> Iterator[JsonPath]:
    """The marked places at which the log holds what was sent."""
    if sent is None or logged == MASK or not place.holds_sensitive:
        return
    if place.sensitive:
        yield from [path] if logged == sent else []
    elif isinstance(sent, dict) and isinstance(logged, dict):
        for key in (key for key in sent if key in logged):
            yield from _exposed(place.at(key), sent[key], logged[key], (*path, key))
    elif isinstance(sent, list) and isinstance(logged, list):
        for index, pair in enumerate(zip(sent, logged, strict=False)):
            yield from _exposed(place.at(index), *pair, (*path, index))
