"""The claim: the one right to run a call's handler, and the record of how that run ended."""

import logging
import threading
from collections.abc import Callable
from typing import Any

import jiter

from ..._audit.event import Line
from ..._audit.masking.shapes import MASK
from ..._base.values.results import Cause, Result
from ..._store import records
from ..._store.budgets import Charge
from ..._store.links import Link
from ..._store.records import Record, State
from ..._store.store import Change
from ..report import Report
from . import states, views
from .previews import abridged
from .states import Effect, Outcome

log = logging.getLogger("toolcheck")

_LARGE_RESULT_CHARACTERS = 16 << 10


class Claim:
    """Its methods block. They may be called from two threads: the attempt's and its caller's.

    `before` is the record as the store holds it, and `approved` the same with the decision that
    lets it run. Both are None for a call of which only the events and the charges are kept.
    """

    def __init__(
        self,
        report: Report,
        before: Record | None,
        approved: Record | None,
        charges: tuple[Charge, ...],
        extra_key: tuple[str, str] | None = None,
        link: tuple[Link, str] | None = None,
    ) -> None:
        self._id, self._journal, self._before = records.new_id(), report.setup.journal, before
        self._start = Change(claim=self._id, charges=charges) if charges else None
        self._record = None
        if before and approved:
            start = states.start(before, approved, self._id, charges)
            self._start, self._record = start._replace(extra_key=extra_key, link=link), start.after
        self.report = report.about(self._record) if self._record else report
        self.handler_key = self._record.handler_key if self._record else records.new_id()
        self._lock = threading.Lock()
        self._may_be_taken = self._is_undone = self._is_late = False
        self._result: Result | None = None

    def take(self) -> bool:
        """Whether this call won the claim, with its start in the log. If it raises, `undo` it."""
        with self._lock:
            if self._is_undone:
                return False
            self._journal.ready()
            if self._record:
                self._journal.recovery.keep_alive(self._record)
            # A commit whose reply is lost may have been made, so it counts as taken until known.
            self._may_be_taken = True
            line = self.report.line(self.report.result("STARTED", "started"), "start")
            self._may_be_taken = self._journal.begin(self._start, line)
            if not self._may_be_taken:
                self._stop_renewing()
            return self._may_be_taken

    def undo(self) -> None:
        """Undo `take` for a handler that has not started, so that the call can be made again."""
        with self._lock:
            self._is_undone = True
            if self._may_be_taken:
                self._may_be_taken = False
                self._journal.recovery.retries.run(self._name, self._undo_start)

    def stop_waiting(self, cause: Cause) -> Result:
        """Record that the caller no longer waits for the handler, which runs on."""
        with self._lock:
            if self._result is not None:
                return self._result
            if not self._changes_things:
                return self._finish(self._interrupted(cause), self.report, "nothing", cause)
            self._is_late, result = True, self._interrupted(cause)
            self._store(lambda r: states.stop_waiting(r, self._id, cause), self.report.line(result))
            return result

    def interrupt(self, cause: Cause) -> None:
        """Record that the handler itself was interrupted, such as by the end of the process."""
        effect: Effect = "unknown" if self._changes_things else "nothing"
        self.finish(self._interrupted(cause), self.report, effect, "cancelled")

    def finish(
        self, result: Result, report: Report, effect: Effect, cause: Cause = "error"
    ) -> Result:
        """Record how the handler ended, now or as soon as the store allows."""
        with self._lock:
            return self._result or self._finish(result, report, effect, cause)

    def _finish(self, result: Result, report: Report, effect: Effect, cause: Cause) -> Result:
        self._result, before, record = result, self._before, self._record
        if self._is_late:
            log.warning(
                "trace %r: %s ended late, with %s", result.trace_id, report.call.tool, result.code
            )
        line = report.line(result, "late" if self._is_late else None)
        if not (before and record):
            if effect == "nothing":
                self._journal.recovery.retries.run(self._name, self._undo_start)
            self._journal.log(line)
            return result
        # The model must not take an OK for that of the arguments that it sent.
        is_amended = any(made["action"] == "amend" for made in record.decisions)
        ran_with = abridged(report.arguments_for_model()[0]) if is_amended else None
        outcome = Outcome(effect, _logged(result, report), _kept(result, ran_with), cause)

        def ending(record: Record) -> Change | None:
            return states.end_run(record, before, self._id, outcome)

        is_stored = self._store(ending, line, is_last=True)
        if not is_stored and len(outcome.kept or "") > _LARGE_RESULT_CHARACTERS:
            # Its size may be why the store refused it, and the outcome matters more than its data.
            outcome = outcome._replace(result={**outcome.result, "is_withheld": True}, kept=None)
            self._journal.recovery.retries.run_all()
        self._result = views.as_amended(result, ran_with, report.language)
        return self._result

    def _store(
        self,
        change_of: Callable[[Record], Change | None],
        line: Line | None,
        *,
        is_last: bool = False,
    ) -> bool:
        """Change the record, with its event. False if the change has to wait for the store."""
        journal, unwritten, tried = self._journal, [line], set[str]()

        def write() -> None:
            # As a rule nobody else has touched the record, so it is read only after a lost race.
            # An earlier try that was committed, but whose reply was lost, also looks like a lost
            # race. The record then has the version that this try gave it.
            record = self._record
            while record and record.version not in tried and (change := change_of(record)):
                tried.add(change.after.version if change.after else "")
                if journal.commit(
                    change, next(iter(unwritten), None), after_commit=unwritten.clear
                ):
                    break
                record = journal.store.get(record.id)
            if is_last:
                self._stop_renewing()
            while unwritten:
                journal.log(unwritten.pop())

        is_stored = journal.recovery.retries.run(self._name, write)
        while unwritten:  # the audit log need not wait for the store
            journal.log(unwritten.pop())
        return is_stored

    def _undo_start(self) -> None:
        if self._before and self._record:
            record = self._journal.store.get(self._record.id)
            if (
                record
                and record.claim == self._id
                and record.state in (State.RUNNING, State.UNKNOWN)
            ):
                self._journal.store.apply(states.undo_start(record, self._before))
        elif self._start:
            self._journal.store.apply(Change(claim=self._id, gives_back=True))
        self._stop_renewing()

    def _stop_renewing(self) -> None:
        if self._record:
            self._journal.recovery.let_go(self._record)

    def _interrupted(self, cause: Cause) -> Result:
        if self._changes_things:
            return self.report.result("OUTCOME_UNKNOWN")
        return self.report.result("TIMEOUT" if cause == "timeout" else "CANCELLED", retryable=True)

    @property
    def _changes_things(self) -> bool:
        return self.report.tool is not None and self.report.tool.changes_things

    @property
    def _name(self) -> str:
        return self._record.id if self._record else self._id


def _logged(result: Result, report: Report) -> dict[str, Any]:
    """What lists and pages may show of a result, which is also all that remains after a day."""
    stored = {
        "code": result.code,
        "has_data": result.data is not None,
        "retryable": result.retryable,
    }
    try:
        message, errors = report.masked_words(result)
    except Exception as error:  # noqa: BLE001 - the outcome matters more than its words
        report.log_failure(error)
        message, errors = MASK, []
    return {**stored, "message": message, "errors": errors}


def _kept(result: Result, ran_with: str | None) -> str:
    real = {"message": result.message, "errors": result.errors, "data": result.data}
    return jiter.to_json(real | ({"ran_with": ran_with} if ran_with else {})).decode()
