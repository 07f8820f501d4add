"""The words of waiting calls, indexed so that a search need not read every card.

The index only narrows a search down: whoever uses it still tests each record that it gives.
Its rows come from unmasked values, so they are written and deleted together with the card.
"""

from typing import Any

from .._base.text.search import term_for, texts_in, words_of
from .database import Database, Transaction
from .records import WAITING, Record, State

#: Stands for every word. A call has it if it has too many words, or an earlier release stored it.
UNINDEXED = 0

_MAX_WORDS = 2000
_MAX_TRIED = 8
_COUNT = """SELECT COUNT(*) FROM
    (SELECT 1 FROM toolcheck_call_terms WHERE term = :term LIMIT 1000) AS some_calls"""


def searched_values(record: Record) -> list[Any]:
    """Whoever may list a waiting call sees its true values, so those are searched."""
    shown = record.card or record.shown
    names = [record.id, record.trace_id, record.user_id, record.tool, record.handler_key]
    texts = [shown["preview"]["summary"], shown["preview"]["targets"], shown.get("reasons")]
    return [names, shown["arguments"], texts, [made["reason"] for made in record.decisions]]


def reindex(transaction: Transaction, before: Record | None, *after: Record | None) -> None:
    if before and before.state in WAITING:
        sql = "DELETE FROM toolcheck_call_terms WHERE call_id = :id"
        transaction.execute(sql, {"id": before.id})
    for record in (record for record in after if record and record.state in WAITING):
        words = {word for text in texts_in(searched_values(record)) for word in words_of(text)}
        queue = _queue(record.state, record.tenant_id, record.user_id)
        terms = [term_for(*queue, w) for w in words] if len(words) <= _MAX_WORDS else [UNINDEXED]
        # The time is copied inside the database, since a server may round the floats that it sends.
        transaction.execute(
            f"""INSERT INTO toolcheck_call_terms SELECT column1, created_at, id
            FROM (VALUES {", ".join(f"({term})" for term in terms)}) AS terms, toolcheck_calls
            WHERE id = :id ON CONFLICT DO NOTHING""",
            {"id": record.id},
        )


def terms_of(database: Database, text: str, state: str, tenant_id: str, user_id: str) -> list[int]:
    """Terms that every indexed call has if it matches `text`, with the rarest first."""
    words = sorted(set(words_of(text)), key=lambda word: (word.isalpha(), -len(word), word))
    terms = [term_for(*_queue(state, tenant_id, user_id), word) for word in words[:_MAX_TRIED]]
    if len(terms) > 1:
        terms.sort(key=lambda term: database.query(_COUNT, {"term": term})[0][0])
    return terms


def _queue(state: str, tenant_id: str, user_id: str) -> tuple[str, ...]:
    """Each list has terms of its own, so that other people's calls do not slow a search down."""
    return state, tenant_id, user_id if state == State.CONFIRM else ""
