"""Messages that wait to be delivered. Each is added in the transaction of the change it reports."""

from typing import NamedTuple

from . import records
from .database import Database, Statement


class Message(NamedTuple):
    id: str
    body: str
    attempts: int


def adding(message_id: str, receiver: str, body: str) -> Statement:
    return Statement(
        "INSERT INTO toolcheck_outbox VALUES (:id, :receiver, :body, 0, :now) "
        "ON CONFLICT DO NOTHING",
        {"id": message_id, "receiver": receiver, "body": body, "now": records.now()},
    )


def removing(message_id: str) -> Statement:
    return Statement("DELETE FROM toolcheck_outbox WHERE id = :id", {"id": message_id})


def purging() -> Statement:
    """Deletes the messages that no process has tried to send for a month."""
    long_ago = records.now() - 30 * 86400
    return Statement("DELETE FROM toolcheck_outbox WHERE due_at < :due", {"due": long_ago})


def postponing(message_id: str, seconds: float) -> Statement:
    return Statement(
        "UPDATE toolcheck_outbox SET due_at = :due WHERE id = :id",
        {"id": message_id, "due": records.now() + seconds},
    )


def take(database: Database, receiver: str, seconds: float) -> Message | None:
    """Reserve the message that has been due longest. No other process gets it for `seconds`."""
    now = records.now()
    due = database.query(
        "SELECT id, body, attempts FROM toolcheck_outbox "
        "WHERE receiver = :receiver AND due_at <= :now ORDER BY due_at LIMIT 10",
        {"receiver": receiver, "now": now},
    )
    messages = map(Message._make, due)
    return next((each for each in messages if _reserve(database, each, now + seconds)), None)


def has_unsent(database: Database, receiver: str) -> bool:
    """Whether some message has not been tried yet."""
    sql = "SELECT 1 FROM toolcheck_outbox WHERE receiver = :receiver AND attempts = 0 LIMIT 1"
    return bool(database.query(sql, {"receiver": receiver}))


def _reserve(database: Database, message: Message, until: float) -> bool:
    """False if another process was faster."""
    sql = """UPDATE toolcheck_outbox SET attempts = attempts + 1, due_at = :until
        WHERE id = :id AND attempts = :attempts RETURNING 1"""
    values = {"id": message.id, "attempts": message.attempts, "until": until}
    return bool(database.transact(lambda transaction: transaction.query(sql, values, alone=True)))
