"""Conversations that the service keeps. Every method blocks, and may raise `UnavailableError`."""

import json
from typing import Any

from . import liveness, records
from .database import Database, Statement

KEEP_SECONDS = 7 * 24 * 3600

_ADD = """INSERT INTO toolcheck_conversations VALUES (:id, '[]', :erase_at, '', '', 0)
    ON CONFLICT DO NOTHING"""
_READ = "SELECT messages FROM toolcheck_conversations WHERE id = :id AND erase_at > :now"
_TAKE = """UPDATE toolcheck_conversations
    SET turn = :turn, runner = :runner, lease_until = :lease_until, erase_at = :erase_at
    WHERE id = :id AND turn IN (:was, :turn) RETURNING messages"""
_SAVE = """UPDATE toolcheck_conversations
    SET messages = COALESCE(:messages, messages), lease_until = :lease_until, erase_at = :erase_at
    WHERE id = :id AND turn = :turn AND lease_until > 0 RETURNING 1"""


class StoredConversation:
    """One person's conversation. A turn holds a lease on it, as a running call does on its record.

    Each object is good for one turn.
    """

    def __init__(self, database: Database, tenant_id: str, user_id: str, name: str) -> None:
        self._database, self._turn = database, records.new_id()
        self._id = records.digest(tenant_id, user_id, name)

    def read(self) -> list[Any]:
        rows = self._database.query(_READ, self._values())
        return json.loads(rows[0][0]) if rows else []

    def delete(self) -> bool:
        """Whether there was one. A turn that is under way can save nothing after this."""
        return bool(self._write("DELETE FROM toolcheck_conversations WHERE id = :id RETURNING 1"))

    def begin_turn(self) -> str | None:
        """The messages as JSON text, or None if another turn is under way."""
        self._database.execute([erasing(), Statement(_ADD, self._values())])
        sql = "SELECT turn, runner, lease_until FROM toolcheck_conversations WHERE id = :id"
        for was, runner, lease_until in self._database.query(sql, self._values()):
            if lease_until <= records.now() or liveness.is_dead(runner):
                return next((row[0] for row in self._write(_TAKE, was=was)), None)
        return None

    def save(self, messages: list[Any] | None = None, *, ends_turn: bool = False) -> bool:
        """Renew the lease, and store `messages` if given. False if this turn has lost the lease."""
        text = None if messages is None else json.dumps(messages, ensure_ascii=False)
        return bool(self._write(_SAVE, messages=text, **({"lease_until": 0} if ends_turn else {})))

    def _write(self, sql: str, **values: Any) -> list[tuple[Any, ...]]:
        return self._database.transact(lambda work: work.query(sql, self._values() | values))

    def _values(self) -> dict[str, Any]:
        now = records.now()
        return {
            "id": self._id,
            "turn": self._turn,
            "runner": liveness.this_process(),
            "now": now,
            "lease_until": now + liveness.LEASE_SECONDS,
            "erase_at": now + KEEP_SECONDS,
        }


def erasing(idle_since: float | None = None) -> Statement:
    """Delete the conversations that have been idle for a week, or else since this time."""
    now = records.now()
    due = now if idle_since is None else max(now, idle_since + KEEP_SECONDS)
    sql = "DELETE FROM toolcheck_conversations WHERE erase_at <= :due AND lease_until <= :now"
    return Statement(sql, {"due": due, "now": now})
