"""Step 5, duplicates: whether the same call was made before. `identity` defines "the same"."""

from ..._base.values.results import Stop
from ..._providers.wire import Occurrence
from ..._store.records import WAITING, Record, State
from ..call import Call, Checked, Earlier
from ..execution.attempt import Attempt
from ..records.journal import Journal
from .identity import Identity, identity_of


async def look_up(attempt: Attempt, checked: Checked) -> Earlier | None:
    """None for a call that gets no new record."""
    call, journal = attempt.call, attempt.setup.journal
    has_user = "user_id" in call.caller._supplied
    if call.key is not None and not has_user:
        raise checked.tool.missing("user_id")
    # Every change by a known user gets a record, with a key or without, so no crash can hide it.
    gets_record = call.key is not None or (journal.has_store and has_user)
    if call.is_dry_run or call.is_waiting or not gets_record:
        return None
    return await attempt.mode.blocking(lambda: _earlier(journal, call, checked))


async def has_duplicate_in_doubt(attempt: Attempt, identity: Identity, but: str) -> bool:
    """Whether an identical call, other than the record `but`, may have done its work."""
    store, recovery = attempt.setup.journal.store, attempt.setup.journal.recovery

    def read() -> list[Record]:
        _, rows = store.duplicates(None, identity.sent, identity.completed)
        return store.get_many([row[0] for row in rows if row[1] not in WAITING and row[0] != but])

    same = filter(identity.matches, await attempt.mode.blocking(read))
    return any(_is_in_doubt(recovery.as_of_now(record)) for record in same)


def _earlier(journal: Journal, call: Call, checked: Checked) -> Earlier:
    identity, store, recovery = identity_of(call, checked), journal.store, journal.recovery
    outdated: list[Record] = []

    def as_of_now(stored: Record) -> Record:
        current = recovery.as_of_now(stored)
        if current is not stored or recovery.retries.has(stored.id):
            outdated.append(stored)
        return current

    keyed_id, rows = store.duplicates(identity.key, identity.sent, identity.completed)
    keyed = store.get(keyed_id) if keyed_id else None
    while keyed and keyed.replaced_by:  # it was amended between the two reads
        keyed = store.get(keyed.replaced_by)
    keyed = keyed and as_of_now(keyed)
    if keyed and not (keyed.state == State.NOT_DONE and keyed.key_digest is None):
        if not identity.matches(keyed):
            raise Stop("IDEMPOTENCY_CONFLICT")
        return _answer_or_repeat(call, checked, identity, keyed, outdated)

    # A reply may hold hundreds of identical calls. Those that wait in its other slots are not read.
    prefix, (place, total) = identity.slot_prefix, call.reply.occurrence
    slot, other_slots = f"{prefix}{place}", {f"{prefix}{n}" for n in range(total) if n != place}
    ids = [row[0] for row in rows if row[1] not in WAITING or row[2] not in other_slots]
    same = [as_of_now(record) for record in store.get_many(ids) if identity.matches(record)]
    if in_doubt := next(filter(_is_in_doubt, same), None):
        return _answer_or_repeat(call, checked, identity, in_doubt, outdated)
    if _has_host_key(call):
        return Earlier(identity, outdated=tuple(outdated))
    under_way = [record for record in same if record.state in (*WAITING, State.RUNNING)]
    taken = {row[2] for row in rows}
    if answer := _in_its_place(under_way, prefix, call.reply.occurrence, taken):
        return Earlier(identity, answer, outdated=tuple(outdated))
    return Earlier(identity, slot=slot, outdated=tuple(outdated))


def _in_its_place(
    under_way: list[Record], prefix: str, occurrence: Occurrence, taken: set[str | None]
) -> Record | None:
    """The record that answers one of a reply's identical calls, which may arrive in any order.

    That is the record in the call's own slot. Records in none of the reply's slots, such as those
    that were made under a key, answer the calls whose slots are empty, in order.
    """
    slots = [f"{prefix}{n}" for n in range(occurrence.total)] if under_way else []
    for record in under_way:
        if record.slot == slots[occurrence.place]:
            return record
    elsewhere = [record for record in under_way if record.slot not in slots]
    empty_before = sum(slot not in taken for slot in slots[: occurrence.place])
    return elsewhere[empty_before] if empty_before < len(elsewhere) else None


def _answer_or_repeat(
    call: Call, checked: Checked, identity: Identity, record: Record, outdated: list[Record]
) -> Earlier:
    may_repeat = (
        checked.tool.contract.idempotent
        and record.state == State.UNKNOWN
        and record.details.get("cause") != "contradicted"
        # The handler gets the key of the first run, so it must also get the same arguments.
        and record.call_digest == identity.completed
        and (not _has_host_key(call) or record.key_digest == identity.key)
    )
    if may_repeat and record.alive_until is None:
        return Earlier(identity, to_rerun=record, outdated=tuple(outdated))
    if may_repeat:  # but not beside the run that is still at work
        record = record._replace(state=State.RUNNING)
    return Earlier(identity, record, outdated=tuple(outdated))


def _has_host_key(call: Call) -> bool:
    """Whether the host has said that this is a call of its own, whatever others look like it."""
    return call.key is not None and not call.reply.key_is_derived


def _is_in_doubt(record: Record) -> bool:
    """A person's "not done" does not hold yet while the handler is still at work."""
    is_premature = record.state == State.NOT_DONE and record.alive_until is not None
    return record.state == State.UNKNOWN or is_premature
