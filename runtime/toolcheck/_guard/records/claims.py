"""The claim: the one right to run a call's handler, and the record of how that run ended."""

import json
import logging
import threading
from collections.abc import Callable
from typing import Any

from ..._audit.event import Line
from ..._audit.masking.shapes import MASK, mask_text
from ..._base.values.results import Cause, Result
from ..._store import liveness, records
from ..._store.budgets import Charge
from ..._store.records import WAITING, Record, State
from ..._store.store import Change
from ..call import Checked
from ..checks.identity import identity_of
from ..subject import Subject
from .recovery import released
from .views import with_amendment

log = logging.getLogger("toolcheck")

_LARGE_RESULT_BYTES = 16 << 10


class Claim:
    """Its methods block, and may be called from two threads: the pass's and its caller's.

    `before` is the record as the store holds it, or None if there is none yet. `record` is what
    it becomes, and is None for a call of which only the audit lines and the charges are kept.
    """

    def __init__(
        self,
        subject: Subject,
        checked: Checked,
        before: Record | None,
        record: Record | None,
        charges: tuple[Charge, ...],
    ) -> None:
        self._subject, self._tool, self._journal = subject, checked.tool, subject.setup.journal
        self._before, self._charges, self._id = before, charges, records.new_id()
        self._checked, self._is_repeat = checked, bool(before and before.state == State.UNKNOWN)
        self.record = record and self._running(record)
        self._lock = threading.Lock()
        self._is_taken = self._is_dropped = self._is_given_up = False
        self._outcome: Result | None = None

    def take(self) -> bool:
        """Whether this call won the claim, with its start on record. If it raises, `drop` it."""
        change = Change(self._before, self.record, claim=self._id, charges=self._charges)
        if self._is_repeat and self._subject.call.key_is_derived:
            # When this reply is answered again, its key must lead to the same record.
            key = identity_of(self._subject.call, self._checked).key or ""
            change = change._replace(extra_key=(key, self._name))
        with self._lock:
            if self._is_dropped:
                return False
            self._journal.ready()
            if self.record:
                self._journal.upkeep.hold(self.record)
            # A commit whose reply is lost may have been made, so it counts as taken until known.
            self._is_taken = True
            line = self._line(self._identified(self._subject.result("STARTED", "started")), "start")
            is_stored = bool(self.record or self._charges)
            self._is_taken = self._journal.begin(change if is_stored else None, line)
            if not self._is_taken:
                self._release()
            return self._is_taken

    def drop(self) -> None:
        """Undo `take` for a handler that has not started, so that the call can be made again."""
        with self._lock:
            self._is_dropped = True
            if self._is_taken:
                self._is_taken = False
                self._journal.upkeep.now_or_later(self._name, self._undo)

    def give_up(self, cause: Cause) -> Result:
        """Put on record that the caller no longer waits for the handler."""
        with self._lock:
            if self._outcome is not None:
                return self._outcome
            self._is_given_up = True
            if not self._tool.changes_things:
                code = "TIMEOUT" if cause == "timeout" else "CANCELLED"
                return self._finish(self._subject.result(code, retryable=True), None, cause)
            result = self._identified(self._subject.result("OUTCOME_UNKNOWN"))
            self._store(lambda record: self._left(record, cause), self._line(result))
            return result

    def finish(self, result: Result, cause: Cause = "error") -> Result:
        """Put the handler's outcome on record, now or as soon as the store allows."""
        with self._lock:
            if self._outcome is not None:
                return self._outcome
            if self._is_given_up:
                trace_id = self._subject.call.trace_id
                log.warning(
                    "trace %r: %s ended late, with %s", trace_id, self._tool.name, result.code
                )
            return self._finish(result, "late" if self._is_given_up else None, cause)

    def _finish(self, result: Result, event: str | None, cause: Cause) -> Result:
        self._outcome = self._identified(result)
        stored = self._stored(result) if self.record else {}
        line = self._line(result, event)
        if self.record is None:
            if self._charges and _changed_nothing(result):
                self._journal.upkeep.now_or_later(self._name, self._undo)
            self._journal.note(line)
            return result
        with_amendment(result, self.record, self._tool.language)

        def ending(record: Record) -> Change | None:
            return self._ending(record, result, stored, cause)

        if not self._store(ending, line, then_release=True) and _is_large(stored):
            # Its size may be why the store refused it. The outcome matters more than its data.
            stored.update(data=None, is_withheld=True)
            self._journal.upkeep.catch_up()
        return result

    def _ending(
        self, record: Record, result: Result, stored: dict[str, Any], cause: Cause
    ) -> Change | None:
        before, is_done = self._before, result.code == "OK"
        # A repeat that is refused says nothing of the run before it.
        is_unknown = result.code == "OUTCOME_UNKNOWN" or (self._is_repeat and not is_done)
        if record.claim != self._id and (not is_done or record.state == State.DONE):
            return None  # a repeat has taken over, and only a success adds to what is known
        if record.state in (State.DONE, State.NOT_DONE):  # by a person, or by an earlier run
            if not is_unknown and is_done != (record.state == State.DONE):
                return Change(record, record.unknown("contradicted", alive_until=None, result=None))
            if record.state == State.NOT_DONE:
                return released(record)
            return Change(
                record,
                record.changed(alive_until=None, result=stored if is_done else record.result),
            )
        if is_unknown:
            cause = record.details.get("cause", cause) if record.state == State.UNKNOWN else cause
            # The run before a repeat may still be at work, and then keeps its lease.
            return Change(record, record.unknown(cause, alive_until=before and before.alive_until))
        if result.retryable and before and before.state in WAITING:
            return self._back(record)  # the approvals so far still stand
        key = None if result.retryable else record.key_digest
        done = record.ended(State.DONE, result=stored, alive_until=None, key_digest=key)
        gives_back = bool(self._charges or self._tool.contract.budgets) and not is_done
        return Change(
            record, done, frees_keys=result.retryable, claim=self._id, gives_back=gives_back
        )

    def _left(self, record: Record, cause: Cause) -> Change | None:
        is_ours = record.state == State.RUNNING and record.claim == self._id
        return Change(record, record.unknown(cause)) if is_ours else None

    def _store(
        self,
        change_of: Callable[[Record], Change | None],
        line: Line | None,
        *,
        then_release: bool = False,
    ) -> bool:
        """Change the record, with its line. False if the change has to wait for the store."""
        journal, unwritten, tried = self._journal, [line], set[str]()

        def write() -> None:
            record = self.record
            # Nobody else has touched the record as a rule, so it is read only after a lost race.
            # An earlier try whose reply was lost looks like one, but has left its version.
            while record and record.version not in tried:
                change = change_of(record)
                if change is None:
                    break
                tried.add(change.after.version if change.after else "")
                if journal.commit(change, next(iter(unwritten), None), then=unwritten.clear):
                    break
                record = journal.store.get(record.id)
            if then_release:
                self._release()
            while unwritten:
                journal.note(unwritten.pop())

        is_stored = journal.upkeep.now_or_later(self._name, write)
        while unwritten:  # the trail need not wait for the store
            journal.note(unwritten.pop())
        return is_stored

    def _undo(self) -> None:
        store = self._journal.store if self.record or self._charges else None
        record = store.get(self.record.id) if store and self.record else None
        if store and record and record.claim == self._id:
            store.apply(self._back(record))
        elif store and self._charges:
            store.apply(Change(claim=self._id, gives_back=True))
        self._release()

    def _back(self, record: Record) -> Change:
        before = self._before and self._before.changed()
        return Change(record, before, frees_keys=not before, claim=self._id, gives_back=True)

    def _release(self) -> None:
        if self.record:
            self._journal.upkeep.release(self.record)

    def _running(self, record: Record) -> Record:
        now = records.now()
        # A repeat takes nothing from budgets, so the first run's charges stay the record's.
        first = {"charged": record.claim} if self._is_repeat else {}
        return record.changed(
            state=State.RUNNING,
            secret=None,
            runner=liveness.this_process(),
            claim=self._id,
            due_at=now + liveness.LEASE_SECONDS,
            alive_until=now + liveness.LEASE_SECONDS,
            details={**first, **record.details, "started_at": now},
        )

    @property
    def _name(self) -> str:
        return self.record.id if self.record else self._id

    def _identified(self, result: Result) -> Result:
        result.call_id = self.record.id if self.record else None
        if self._is_repeat and self.record:
            result.trace_id = self.record.trace_id  # a request and all its runs are one trace
        if self._subject.call.deciding:
            result.took_effect = True
        return result

    def _line(self, result: Result, event: str | None = None) -> Line | None:
        deciding = self._subject.call.deciding
        fields: dict[str, Any] = {}
        if self.record:
            fields = {"call_id": self.record.id, "targets": self.record.shown["preview"]["targets"]}
        if deciding and self.record:
            fields |= {"decision": self.record.decisions[-1]["action"], "took_effect": True}
        return self._subject.line(result, event, **fields)

    def _stored(self, result: Result) -> dict[str, Any]:
        """A result as later retries get it. It is masked like everything else that is kept."""
        stored: dict[str, Any] = {"code": result.code, "message": MASK, "data": None, "errors": []}
        try:
            known = self._subject.masked()[1]
            data, scrubber = self._tool.result_masker.masked(result.data, True, known)
            errors = [mask_text(error, scrubber) for error in result.errors]
            stored.update(message=mask_text(result.message, scrubber), data=data, errors=errors)
        except Exception as error:  # noqa: BLE001 - the outcome matters more than its data
            self._subject.log_failure(error)
            stored["is_withheld"] = True
        return stored | ({"retryable": True} if result.retryable else {})


def _changed_nothing(result: Result) -> bool:
    return result.code not in ("OK", "OUTCOME_UNKNOWN")


def _is_large(stored: dict[str, Any]) -> bool:
    return len(json.dumps(stored)) > _LARGE_RESULT_BYTES
