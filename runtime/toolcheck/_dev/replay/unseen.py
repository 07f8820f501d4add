"""The guards that replay cannot apply, since they need the application or its state."""

from ..._audit.records import Cause
from ..._contracts.contract import Contract, uses_keyword
from .outcomes import Outcome, Possible


class Unseen:
    def __init__(self, contract: Contract, *, has_conversation: bool) -> None:
        self._has_folders = uses_keyword(contract, "x-under")
        holds = {"confirm_when": Outcome.CONFIRM, "review_when": Outcome.REVIEW}
        self._holds = [(outcome, key) for key, outcome in holds.items() if getattr(contract, key)]
        overs = {budget.over for budget in contract.budgets} - {"refuse"}
        self._holds += [(Outcome[over.upper()], "budgets") for over in sorted(overs)]
        asks = contract.unsourced == "confirm" and uses_keyword(contract, "x-from")
        if asks and not has_conversation:
            self._holds.append((Outcome.CONFIRM, "x-from"))

    def allowed_for(self, was: Possible, now: Possible) -> Possible:
        """`now`, widened where a call seems to be let through, but such a guard may still stop it.

        Elsewhere these guards are left aside, or no call of their tool would ever be decided.
        """
        if now.least >= was.least:
            return now
        if was.code == "UNKNOWN_TOOL":
            # The tool may have existed then too, in a Toolbox that this caller was not given.
            guards = [(Outcome.REFUSE, "tool")]
        elif was.least is Outcome.REFUSE:
            # The links that led a path out of its folder need not exist on this machine.
            by_link = self._has_folders and any(cause.rule == "x-under" for cause in was.causes)
            guards = [(Outcome.REFUSE, "x-under")] if by_link else []
        else:
            guards = [guard for guard in self._holds if guard[0] >= was.least]
        return now.or_else((outcome for outcome, _ in guards), (Cause("", r) for _, r in guards))
