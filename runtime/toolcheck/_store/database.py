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
        """Run a statement now. `alone` says that it is the whole transaction."""

    def execute(self, sql: str, values: Mapping[str, Any]) -> None:
        """Run a statement, at the latest with the next query or the commit."""


class Database(abc.ABC):
    """Opened and migrated on first use. A failure is `UnavailableError`, and is not remembered."""

    #: The same for two spellings of one database. It may hold a password.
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

    def execute(self, statements: Iterable[Statement]) -> None:
        """Run statements that are safe to repeat, in one transaction."""
        listed = list(statements)

        def work(transaction: Transaction) -> None:
            for statement in listed:
                transaction.execute(*statement)

        self.transact(work)


def listed(name: str, values: Iterable[Any]) -> Statement:
    """The inside of `IN (...)`, with its parameters."""
    named = {f"{name}{index}": value for index, value in enumerate(values)}
    return Statement(", ".join(f":{key}" for key in named), named)
