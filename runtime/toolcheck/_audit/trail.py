"""The audit trail: every destination, and the lines that one of them could not take yet."""

import logging
import os
import threading
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, Protocol, TypeAlias

from .._base.threads import reset_after_fork
from .._base.values.results import UnavailableError
from .._store.database import Database
from .._store.location import database_at, names_database
from .file import FileDestination
from .streams import LoggerDestination, StreamDestination
from .table import TableDestination

if TYPE_CHECKING:
    from sqlalchemy import Engine

log = logging.getLogger("toolcheck")

Audit: TypeAlias = "str | os.PathLike[str] | IO[str] | logging.Logger | Engine"

_MAX_BACKLOG_BYTES = 32 << 20


class Destination(Protocol):
    """Where audit lines go. A failure is `UnavailableError`."""

    #: Whether writing may wait for another program, and so must stay off an event loop.
    may_block: bool

    def ready(self) -> None:
        """Check what can be known without writing."""

    def write(self, line: bytes) -> None:
        """Write one line of JSON, whole or not at all."""

    def close(self) -> None:
        """Release what is open. The next use opens it again."""


def destination_for(given: Any, store: Database | None) -> Destination:
    """One entry of `audit=`. A table in the store's own database shares its connections."""
    if names_database(given):
        database = database_at(given)
        return TableDestination(
            store if store and store.identity == database.identity else database
        )
    if isinstance(given, str | os.PathLike):
        return FileDestination(Path(os.path.abspath(given)))
    if isinstance(given, logging.Logger):
        return LoggerDestination(given)
    if hasattr(given, "write") and "b" not in str(getattr(given, "mode", "")):
        return StreamDestination(given)
    raise TypeError(
        "audit must be a path, a text stream, a logging.Logger, a database URL, or a list of these"
    )


class Outlet:
    """A destination with its backlog: lines about things that happened while it was failing."""

    def __init__(self, destination: Destination) -> None:
        self.destination = destination
        reset_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.RLock()
        self.backlog: deque[bytes] = deque()
        self._backlog_bytes = 0

    def catch_up(self) -> None:
        """Raises `UnavailableError` if the destination still fails."""
        if self.backlog:
            with self._lock:
                while self.backlog:
                    self.destination.write(self.backlog[0])
                    self._backlog_bytes -= len(self.backlog.popleft())

    def write(self, line: bytes) -> None:
        """Raises `UnavailableError`, and then the line is not kept."""
        self.catch_up()
        self.destination.write(line)

    def keep(self, line: bytes) -> None:
        with self._lock:
            if self._backlog_bytes > _MAX_BACKLOG_BYTES:
                log.error("this audit line is lost: %s", line.decode())
                return
            self.backlog.append(line)
            self._backlog_bytes += len(line)

    def close(self) -> None:
        try:
            self.catch_up()
        except UnavailableError as error:
            log.error("%d audit lines are not written: %s", len(self.backlog), error)


def write_or_keep(outlets: Sequence[Outlet], line: bytes) -> bool:
    """Write a line about what has happened, now or later. False if some outlet had to keep it."""
    is_written = True
    for outlet in outlets:
        try:
            outlet.write(line)
        except UnavailableError as error:
            log.error("an audit line waits to be written: %s", error)
            outlet.keep(line)
            is_written = False
    return is_written
