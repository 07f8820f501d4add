"""Step 5: what the store already knows of a call."""

from ..._base.values.results import Stop
from ..._providers.wire import Occurrence
from ..._store import liveness
from ..._store.records import WAITING, Record, State
from ..call import Answer, Call, Checked, Vacancy
from ..records.journal import Journal
from .identity import Identity, identity_of


def has_record(call: Call, journal: Journal) -> bool:
    """Every change by a known user gets a record, so that a crash cannot hide it."""
    return call.key is not None or (journal.has_store and "user_id" in call.caller._supplied)


def earlier_answer(journal: Journal, call: Call, checked: Checked) -> Answer | Vacancy:
    """The record that answers this call, or the place for a new one. It blocks."""
    identity = identity_of(call, checked)
    key = None if call.deciding else identity.key
    journal.upkeep.sweep_if_due()
    keyed, twins = _related(
        journal, identity, key, call.deciding.record.id if call.deciding else None
    )
    if keyed and not identity.matches(keyed):
        raise Stop("IDEMPOTENCY_CONFLICT")
    unknown = next((r for r in ([keyed] if keyed else twins) if _is_in_doubt(r)), None)
    if unknown and _may_repeat(call, checked, identity, unknown):
        return Vacancy(identity, repeats=unknown)
    if keyed or unknown:
        return Answer(checked, keyed or unknown, is_twin=keyed is None)  # type: ignore[arg-type]
    if call.deciding or _has_own_key(call):
        return Vacancy(identity)
    unfinished = [twin for twin in twins if twin.state in (*WAITING, State.RUNNING)]
    if unfinished and (same := _same_call(identity, call.occurrence, unfinished)):
        return Answer(checked, same, is_twin=True)
    return Vacancy(identity, identity.slot(call.occurrence.place))


def _same_call(identity: Identity, occurrence: Occurrence, twins: list[Record]) -> Record | None:
    """Each identical call of a reply has a slot of its own, since they may arrive in any order."""
    slots = list(map(identity.slot, range(occurrence.total)))
    holders = dict.fromkeys(slots) | {twin.slot: twin for twin in twins if twin.slot}
    # A twin that holds none of these slots, such as one with a key, stands in the first empty one.
    strays = (twin for twin in twins if twin.slot not in slots)
    return [holders[slot] or next(strays, None) for slot in slots][occurrence.place]


def _has_own_key(call: Call) -> bool:
    """Whether the host has said that this is a call of its own, whatever others look like it."""
    return call.key is not None and not call.key_is_derived


def _related(
    journal: Journal, identity: Identity, key: str | None, but: str | None
) -> tuple[Record | None, list[Record]]:
    keyed, twins = journal.store.related(key, identity.sent, identity.completed, but)
    if keyed:
        now = journal.upkeep.current(keyed)
        if now is keyed:
            return keyed, []
        # Bringing it up to date may have freed its key.
        keyed, twins = journal.store.related(key, identity.sent, identity.completed, but)
    current = (journal.upkeep.current(twin) for twin in twins if identity.matches(twin))
    return keyed, [twin for twin in current if twin]


def _is_in_doubt(record: Record) -> bool:
    """A person's "not done" does not hold yet while the handler is still at work."""
    is_premature = record.state == State.NOT_DONE and liveness.is_alive(record)
    return record.state == State.UNKNOWN or is_premature


def _may_repeat(call: Call, checked: Checked, identity: Identity, record: Record) -> bool:
    """The handler would get its old key, so it must also get its old arguments."""
    return (
        checked.tool.contract.idempotent
        and record.state == State.UNKNOWN
        and call.deciding is None
        and record.call_digest == identity.completed
        and record.details.get("cause") != "contradicted"
        and (not _has_own_key(call) or record.key_digest == identity.key)
    )
