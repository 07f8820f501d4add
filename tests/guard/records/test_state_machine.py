"""Random calls, decisions, expiries and restarts, beside a model that is simple enough to trust."""

import dataclasses
import itertools

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)
from toolcheck import Context

from support.ledger import Ledger

RIGHTS = {"pay", "approve:pay", "settle:pay"}
WAITING = ("NEED_CONFIRM", "NEED_REVIEW")


@dataclasses.dataclass
class Call:
    id: str
    user: str
    cents: int
    key: str | None
    minutes_left: int = 15
    code: str = "NEED_CONFIRM"
    reached_review: bool = False


def test_the_store_agrees_with_a_simple_model(ledger, pass_time):
    tenants = itertools.count()
    users, picks = st.sampled_from(["u1", "u2"]), st.integers(0, 100)

    class Desk(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.tenant = f"t{next(tenants)}"
            (folder := ledger.folder / self.tenant).mkdir()
            self.ledger = Ledger(folder, ledger.store)
            self.box, self.calls, self.paid = self.ledger.box(), [], []

        def teardown(self):
            self.ledger.close()

        def person(self, user):
            return Context(user_id=user, tenant_id=self.tenant, permissions=RIGHTS)

        def has_unknown_twin(self, user, cents):
            return any(
                (c.user, c.cents, c.code) == (user, cents, "OUTCOME_UNKNOWN") for c in self.calls
            )

        def waiting_twin(self, user, cents):
            waiting = (c for c in self.calls if c.code in WAITING)
            return next((c for c in waiting if (c.user, c.cents) == (user, cents)), None)

        @rule(user=users, cents=st.sampled_from([1, 50_000]), key=st.sampled_from([None, "a", "b"]))
        def call(self, user, cents, key):
            result = self.box.call("pay", {"cents": cents}, self.person(user), key)
            earlier = next((c for c in self.calls if key and (c.user, c.key) == (user, key)), None)
            if earlier:
                assert result.code == (
                    earlier.code if earlier.cents == cents else "IDEMPOTENCY_CONFLICT"
                )
            elif self.has_unknown_twin(user, cents):
                assert result.code == "OUTCOME_UNKNOWN"
            elif twin := not key and self.waiting_twin(user, cents):
                assert (result.code, result.pending.id) == (twin.code, twin.id)
            else:
                assert result.code == "NEED_CONFIRM"
                self.calls.append(Call(result.pending.id, user, cents, key))

        @precondition(lambda self: self.calls)
        @rule(pick=picks, user=users, crashes=st.booleans())
        def confirm(self, pick, user, crashes):
            call = self.calls[pick % len(self.calls)]
            self.ledger.before_paying = lambda: crashes and 1 / 0
            code = self.box.confirm(call.id, self.person(user)).code
            if user != call.user and not call.reached_review:
                assert code == "CONFIRMATION_NOT_FOUND"
                return
            if call.code == ("NEED_CONFIRM" if user == call.user else "NEED_REVIEW"):
                if self.has_unknown_twin(call.user, call.cents):
                    assert code == "OUTCOME_UNKNOWN"
                    return
                if call.cents > 1 and not call.reached_review:
                    call.code, call.reached_review, call.minutes_left = "NEED_REVIEW", True, 24 * 60
                else:
                    call.code = "OUTCOME_UNKNOWN" if crashes else "OK"
                    self.paid += [] if crashes else [call.cents]
            assert code == call.code

        @precondition(lambda self: self.calls)
        @rule(pick=picks, user=users)
        def reject(self, pick, user):
            call = self.calls[pick % len(self.calls)]
            may_see = user == call.user or call.reached_review
            if may_see and call.code in WAITING:
                call.code = "CANCELLED"
            code = self.box.reject(call.id, self.person(user)).code
            assert code == (call.code if may_see else "CONFIRMATION_NOT_FOUND")

        @precondition(lambda self: any(c.code == "OUTCOME_UNKNOWN" for c in self.calls))
        @rule(done=st.booleans())
        def settle(self, done):
            call = next(c for c in self.calls if c.code == "OUTCOME_UNKNOWN")
            call.code, call.key = ("OK", call.key) if done else ("CANCELLED", None)
            assert self.box.settle(call.id, self.person("u2"), done=done).code == call.code

        @rule(minutes=st.sampled_from([10, 1000]))
        def wait(self, minutes):
            pass_time(minutes * 60)
            for call in self.calls:
                call.minutes_left -= minutes
                if call.code in WAITING and call.minutes_left <= 0:
                    call.code = "CONFIRMATION_EXPIRED"

        @rule()
        def restart(self):
            self.box.close()
            self.box = self.ledger.box()

        @invariant()
        def the_inbox_and_the_payments_agree(self):
            turns = [
                c.id
                for c in self.calls
                if c.code == ("NEED_CONFIRM" if c.user == "u1" else "NEED_REVIEW")
            ]
            assert [pending.id for pending in self.box.pending(self.person("u1"))] == turns
            assert self.ledger.payments == self.paid

    run_state_machine_as_test(Desk, settings=settings(max_examples=25, stateful_step_count=40))
