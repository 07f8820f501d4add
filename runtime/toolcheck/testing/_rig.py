"""One tool behind the real guard, with recorders for its rules and its handler."""

import dataclasses
import json
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from .._masking.shapes import MASK
from .._schema.explain import dotted
from .._schema.places import Place
from .._schema.schema import Schema
from .._text.jsontext import JsonPath
from .._text.strings import as_json, printable, shorten
from .._toolbox import Toolbox
from .._values.context import Context
from .._values.results import Result
from .._values.tool import Tool
from ._sandbox import Handled, entitled, raising_hidden_errors, with_recorder


class CannotTest(Exception):
    """A test cannot be built. It is skipped, with this reason."""


class Failure(AssertionError):
    """A test has failed. The message says all there is to say, so no traceback is shown."""


class Outcome(NamedTuple):
    """What one call, or one decision, did."""

    sent: Any
    result: Result
    rules: list[str]
    handled: int
    records: list[dict[str, Any]]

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

    def expect_record(self, tool: str, places: Place) -> None:
        """The call left one record, under its trace id, with nothing in it that is marked."""
        records = [record for record in self.records if record.get("event") != "start"]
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
        for logged in self.records:
            for path in _exposed(places, self.sent, logged["args"], ()):
                self.expect(False, f"the audit log shows the sensitive {dotted(path)}")


class Rig:
    """No function of the application runs, so a call needs no business data and has no effect."""

    def __init__(self, toolbox: Toolbox[Any], tool: Tool[Any]) -> None:
        self.contract = tool.contract
        self.caller = entitled(Context(), tool.contract)
        self._rules: list[str] = []
        self._handled: list[Handled] = []
        self._places = Place.root(Schema(tool.contract.parameters), wide=True)
        folder = Path(tempfile.mkdtemp(prefix="toolcheck-"))
        self._audit = folder / "audit.jsonl"
        self._audit.touch()
        recorders = {name: self._rule_recorder(name) for name in tool.rules}
        tool = dataclasses.replace(
            with_recorder(tool, self._handled), rules=recorders, preview=None
        )
        # A repair would turn some calls from just outside a constraint into valid ones.
        self._box = toolbox.replace(
            [tool],
            deps=None,
            store=folder / "state.db",
            audit=self._audit,
            repair=False,
            refresh_context=None,
        )
        self.close = weakref.finalize(self, _remove, self._box, folder)

    def call(self, arguments: Any, caller: Context | None = None) -> Outcome:
        """Send arguments as a model would. Every call must leave one masked record."""
        text, who = json.dumps(arguments), caller or self.caller
        # Without a key of its own, a call would be answered by an identical one that waits.
        key = uuid.uuid4().hex if self.contract.may_wait and "user_id" in who._supplied else None
        name = self.contract.name
        outcome = self._watch(arguments, lambda: self._box.call(name, text, who, key))
        outcome.expect_record(self.contract.name, self._places)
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
        self._handled.clear()
        start = self._audit.stat().st_size
        with raising_hidden_errors():
            result = act()
        with self._audit.open("rb") as log:
            log.seek(start)
            records = [json.loads(line) for line in log]
        return Outcome(sent, result, list(self._rules), len(self._handled), records)

    def _rule_recorder(self, name: str) -> Callable[[Any, Any], None]:
        return lambda args, ctx: self._rules.append(name)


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
