"""The store's tables, as numbered migrations. A released migration is never edited."""

from .._base.values.results import UnavailableError
from .database import Transaction

_OPEN = "'confirm', 'review', 'running', 'unknown'"
_ENDED = "'done', 'rejected', 'expired', 'replaced'"

MIGRATIONS: dict[int, tuple[str, ...]] = {
    1: (
        """CREATE TABLE toolcheck_calls (
            id TEXT NOT NULL PRIMARY KEY,
            state TEXT NOT NULL,
            tenant_id TEXT NOT NULL,
            user_id TEXT NOT NULL,
            tool TEXT NOT NULL,
            trace_id TEXT NOT NULL,
            key_digest TEXT,
            call_digest TEXT NOT NULL,
            contract_digest TEXT NOT NULL,
            handler_key TEXT NOT NULL,
            needs_review BOOLEAN NOT NULL,
            created_at DOUBLE PRECISION NOT NULL,
            due_at DOUBLE PRECISION NOT NULL,
            shown JSON NOT NULL,
            secret JSON,
            decisions JSON NOT NULL,
            runner TEXT,
            result JSON,
            replaced_by TEXT
        )""",
        "CREATE INDEX toolcheck_calls_by_state ON toolcheck_calls (state, due_at)",
        """CREATE UNIQUE INDEX toolcheck_calls_by_key ON toolcheck_calls (key_digest)
            WHERE key_digest IS NOT NULL""",
    ),
    2: (
        "ALTER TABLE toolcheck_calls ADD COLUMN version TEXT NOT NULL DEFAULT ''",
        "ALTER TABLE toolcheck_calls ADD COLUMN sent_digest TEXT",
        "ALTER TABLE toolcheck_calls ADD COLUMN slot TEXT",
        "ALTER TABLE toolcheck_calls ADD COLUMN slot_holder TEXT",
        "ALTER TABLE toolcheck_calls ADD COLUMN claim TEXT",
        "ALTER TABLE toolcheck_calls ADD COLUMN alive_until DOUBLE PRECISION",
        "ALTER TABLE toolcheck_calls ADD COLUMN details JSON NOT NULL DEFAULT '{}'",
        # Identical calls that have not ended.
        f"""CREATE INDEX toolcheck_calls_by_call ON toolcheck_calls (call_digest)
            WHERE state NOT IN ({_ENDED}) AND call_digest <> COALESCE(sent_digest, '')""",
        f"""CREATE INDEX toolcheck_calls_by_sent ON toolcheck_calls (sent_digest)
            WHERE state NOT IN ({_ENDED})""",
        # A row that someone copies under another id, as for a load test, holds no slot.
        f"""CREATE UNIQUE INDEX toolcheck_calls_by_slot ON toolcheck_calls (slot)
            WHERE slot IS NOT NULL AND slot_holder = id AND state IN ({_OPEN})""",
        # The lists that people page through.
        """CREATE INDEX toolcheck_calls_by_user
            ON toolcheck_calls (tenant_id, user_id, created_at, id)""",
        """CREATE INDEX toolcheck_calls_to_confirm
            ON toolcheck_calls (tenant_id, user_id, created_at, id) WHERE state = 'confirm'""",
        """CREATE INDEX toolcheck_calls_to_review
            ON toolcheck_calls (tenant_id, tool, created_at, id) WHERE state = 'review'""",
        """CREATE INDEX toolcheck_calls_to_settle
            ON toolcheck_calls (tenant_id, tool, created_at, id)
            WHERE state IN ('running', 'unknown')""",
        # Further idempotency keys of a call, which identical calls brought along.
        """CREATE TABLE toolcheck_keys (
            key_digest TEXT NOT NULL PRIMARY KEY,
            call_id TEXT NOT NULL
        )""",
        "CREATE INDEX toolcheck_keys_by_call ON toolcheck_keys (call_id)",
        # Amounts are text, since SQLite has no exact decimal type.
        """CREATE TABLE toolcheck_budgets (
            account TEXT NOT NULL PRIMARY KEY,
            total TEXT NOT NULL,
            empty_at DOUBLE PRECISION NOT NULL
        )""",
        """CREATE TABLE toolcheck_charges (
            claim TEXT NOT NULL,
            account TEXT NOT NULL,
            amount TEXT NOT NULL,
            taken_at DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (claim, account)
        )""",
        "CREATE INDEX toolcheck_charges_by_account ON toolcheck_charges (account, taken_at)",
        # An event's id starts with its time. A term is the hash of something to search by.
        """CREATE TABLE toolcheck_events (
            id TEXT NOT NULL PRIMARY KEY,
            line TEXT NOT NULL
        )""",
        """CREATE TABLE toolcheck_event_terms (
            term BIGINT NOT NULL,
            event_id TEXT NOT NULL,
            PRIMARY KEY (term, event_id)
        )""",
        """CREATE TABLE toolcheck_outbox (
            id TEXT NOT NULL PRIMARY KEY,
            receiver TEXT NOT NULL,
            body TEXT NOT NULL,
            attempts INTEGER NOT NULL,
            due_at DOUBLE PRECISION NOT NULL
        )""",
        "CREATE INDEX toolcheck_outbox_by_receiver ON toolcheck_outbox (receiver, due_at)",
    ),
    3: (
        # Workers of earlier releases name the old column whenever they read, add or start a call.
        # So one that is still connected now fails, and cannot run a call under outdated rules.
        "ALTER TABLE toolcheck_calls RENAME COLUMN secret TO card",
        "ALTER TABLE toolcheck_calls ADD COLUMN kept TEXT",
        "ALTER TABLE toolcheck_calls ADD COLUMN erase_at DOUBLE PRECISION",
        """CREATE INDEX toolcheck_calls_to_erase ON toolcheck_calls (erase_at)
            WHERE erase_at IS NOT NULL""",
        """CREATE INDEX toolcheck_calls_waiting ON toolcheck_calls (tenant_id, user_id, due_at)
            WHERE state IN ('confirm', 'review')""",
        """CREATE TABLE toolcheck_links (
            signature TEXT NOT NULL,
            id TEXT NOT NULL,
            place TEXT NOT NULL,
            first_id TEXT NOT NULL,
            call_id TEXT NOT NULL,
            made_at DOUBLE PRECISION NOT NULL,
            PRIMARY KEY (signature, id)
        )""",
        "CREATE INDEX toolcheck_links_by_call ON toolcheck_links (call_id)",
        # `turn` names the last turn to begin. It is under way until `lease_until`.
        """CREATE TABLE toolcheck_conversations (
            id TEXT NOT NULL PRIMARY KEY,
            messages TEXT NOT NULL,
            erase_at DOUBLE PRECISION NOT NULL,
            turn TEXT NOT NULL,
            runner TEXT NOT NULL,
            lease_until DOUBLE PRECISION NOT NULL
        )""",
        "CREATE INDEX toolcheck_conversations_to_erase ON toolcheck_conversations (erase_at)",
        # The words of the calls that wait. The term 0 stands for every word.
        """CREATE TABLE toolcheck_call_terms (
            term BIGINT NOT NULL,
            called_at DOUBLE PRECISION NOT NULL,
            call_id TEXT NOT NULL,
            PRIMARY KEY (term, called_at, call_id)
        )""",
        "CREATE INDEX toolcheck_call_terms_by_call ON toolcheck_call_terms (call_id)",
        """INSERT INTO toolcheck_call_terms
            SELECT 0, created_at, id FROM toolcheck_calls WHERE state IN ('confirm', 'review')""",
        # Format 2 kept the fingerprints of masked values until a purge.
        f"""UPDATE toolcheck_calls SET erase_at = due_at + 86400
            WHERE state NOT IN ({_OPEN}) AND CAST(details AS TEXT) LIKE '%"prints"%'""",
        # Format 2 could give a waiting call the handler's key of an equal call that had already
        # run, and a bank would then drop the second payment. A version is random, so it will do.
        """UPDATE toolcheck_calls SET handler_key = version
            WHERE state IN ('confirm', 'review') AND version <> ''
            AND handler_key IN (SELECT handler_key FROM toolcheck_calls WHERE state = 'done')""",
    ),
}

FORMAT_VERSION = max(MIGRATIONS)
READ_VERSION = "SELECT version FROM toolcheck_format"


def is_current(version: int) -> bool:
    """Whether a store of this format needs no migration. A newer one is refused."""
    if version > FORMAT_VERSION:
        raise UnavailableError(
            f"the store has format {version}, and this toolcheck knows formats up to "
            f"{FORMAT_VERSION}: upgrade toolcheck"
        )
    return version == FORMAT_VERSION


def migrate(transaction: Transaction) -> None:
    """Bring the tables up to date. The transaction must hold a lock that keeps others out."""
    # Without a primary key, PostgreSQL cannot publish a table's changes for logical replication.
    table = "toolcheck_format (version INTEGER NOT NULL PRIMARY KEY)"
    transaction.execute(f"CREATE TABLE IF NOT EXISTS {table}", {})
    version = max((row[0] for row in transaction.query(READ_VERSION, {})), default=0)
    if is_current(version):
        return
    # Before format 3 this table had no key, and SQLite cannot add one.
    transaction.execute("DROP TABLE toolcheck_format", {})
    transaction.execute(f"CREATE TABLE {table}", {})
    for number in range(version + 1, FORMAT_VERSION + 1):
        for statement in MIGRATIONS[number]:
            transaction.execute(statement, {})
    transaction.execute("INSERT INTO toolcheck_format VALUES (:format)", {"format": FORMAT_VERSION})
