"""What the store asks of a database. SQL is text with `:name` parameters, the same for both."""

import abc
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

T = TypeVar("T")
Rows: TypeAlias = list[tuple[Any, ...]]

#: How long one statement may wait for a connection, a lock or an answer.
WAIT_SECONDS = 10


class Statement(NamedTuple):
    sql: str
    values: Mapping[str, Any]


class Conflict(Exception):
    """A transaction lost a race, and was rolled back."""


class Transaction(Protocol):
    #: The connection was lost during an earlier try, which may have been committed all the same.
    is_retry: bool

    def query(self, sql: str, values: Mapping[str, Any], *, alone: bool = False) -> Rows:
        """Run a statement. `alone` promises that no other writes with it, which saves a BEGIN."""

    def execute(self, sql: str, values: Mapping[str, Any]) -> None:
        """Run a statement whose rows are not needed."""


class Database(abc.ABC):
    """Opened and migrated on first use. A failure is `UnavailableError`, until it is back."""

    #: Equal for two URLs or paths of the same database. It may hold a password.
    identity: str

    @abc.abstractmethod
    def transact(self, work: Callable[[Transaction], T]) -> T:
        """Commit what `work` does, or roll it back if it raises. It may be called a second time."""

    @abc.abstractmethod
    def query(self, sql: str, values: Mapping[str, Any]) -> Rows:
        """Run one statement that only reads."""

    @abc.abstractmethod
    def close(self) -> None:
        """Close the idle connections. The next use opens one again."""

    def check_scope(self) -> None:  # noqa: B027 - only SQLite has anything to check
        """Raises if writing a claim now would break the transaction that a scope has open."""

    def execute(self, statements: Iterable[Statement]) -> None:
        """Run statements that are safe to repeat, in one transaction."""
        repeatable = list(statements)

        def work(transaction: Transaction) -> None:
            for statement in repeatable:
                transaction.execute(*statement)

        self.transact(work)


def listed(name: str, values: Iterable[Any]) -> Statement:
    """A parameter for each value, separated by commas, for use in `IN (...)`."""
    named = {f"{name}{index}": value for index, value in enumerate(values)}
    return Statement(", ".join(f":{key}" for key in named), named)
