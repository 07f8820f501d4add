"""Links from a model's calls to the records that answer them. Several may lead to one record."""

import json
from collections.abc import Collection
from typing import NamedTuple

from . import records
from .database import Database, Statement, listed

_BATCH = 500
_ADD = """INSERT INTO toolcheck_links VALUES (:signature, :id, :place, :record, :record, :now)
    ON CONFLICT (signature, id) DO UPDATE SET call_id = excluded.call_id, first_id = CASE
    WHEN toolcheck_links.call_id = excluded.call_id THEN toolcheck_links.first_id
    ELSE excluded.call_id END"""


class Link(NamedTuple):
    """One call in one reply."""

    #: A digest of the caller, and of what a history shows of the call: its id, tool and arguments.
    signature: str
    #: The same only when the same reply is handled again.
    id: str
    #: A digest that tells conversations apart. It is empty if nothing was known of this one.
    place: str


class Linked(NamedTuple):
    """A stored link. `call_id` follows amendments, and `first_id` is the record that it had."""

    signature: str
    place: str
    first_id: str
    call_id: str
    trace_id: str
    #: Of the record's result, once its handler has answered.
    code: str | None


def adding(link: Link, record_id: str) -> Statement:
    return Statement(_ADD, {**link._asdict(), "record": record_id, "now": records.now()})


def read(database: Database, signatures: Collection[str]) -> list[Linked]:
    """The links with these signatures. Those of each signature come oldest first."""
    wanted, found = list(signatures), list[Linked]()
    for start in range(0, len(wanted), _BATCH):
        batch = listed("signature", wanted[start : start + _BATCH])
        sql = f"""SELECT signature, place, first_id, call_id, trace_id, CAST(result AS TEXT)
            FROM toolcheck_links JOIN toolcheck_calls ON toolcheck_calls.id = call_id
            WHERE signature IN ({batch.sql}) ORDER BY made_at"""
        for *fields, result in database.query(sql, batch.values):
            found.append(Linked._make((*fields, result and json.loads(result)["code"])))
    return found
