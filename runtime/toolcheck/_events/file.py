"""The audit log: one JSON line for each event, appended with a single write."""

import os
import threading
import time
from pathlib import Path
from typing import Any

import jiter

from .._text.strings import printable
from .._values.results import UnavailableError

FORMAT_VERSION = 1

_NANOSECONDS = 10**9
_STAMP = "%Y-%m-%dT%H:%M:%S.%%06dZ"


class AuditLog:
    """Several processes can share the file, since the system keeps each appended write whole."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).absolute()
        self._lock = threading.Lock()
        self._descriptor = -1
        self._identity: tuple[int, int] | None = None
        self._torn = False
        self.is_open = False  # whether the last write succeeded
        self._second = (0, 0, "")  # when it starts and ends, in nanoseconds, and how it is written

    def ready(self) -> None:
        """Open the file, again if it was rotated or removed."""
        with self._lock:
            try:
                self._open()
            except OSError as error:
                raise self._unavailable(error) from error

    def write(self, record: dict[str, Any]) -> None:
        """Stamp `record` with the time, and append it."""
        now = time.time_ns()
        start, end, stamp = self._second
        if not (start <= now < end and self.is_open):
            # Looking for rotation once a second keeps a look-up off most calls.
            self.ready()
            second = now // _NANOSECONDS
            start, stamp = second * _NANOSECONDS, time.strftime(_STAMP, time.gmtime(second))
            self._second, self.is_open = (start, start + _NANOSECONDS, stamp), True
        record["time"] = stamp % ((now - start) // 1000)
        line = jiter.to_json(record) + b"\n"
        if not line.isascii() or 0x7F in line:
            line = printable(line[:-1].decode()).encode() + b"\n"
        if self._torn:
            line = b"\n" + line
        try:
            self._torn = os.write(self._descriptor, line) != len(line)
            if self._torn:
                raise OSError(0, "the line was written only in part")
        except OSError as error:
            raise self._unavailable(error) from error

    def close(self) -> None:
        with self._lock:
            if self._descriptor >= 0:
                os.close(self._descriptor)
            self._descriptor, self._identity, self.is_open = -1, None, False

    __del__ = close

    def _open(self) -> None:
        try:
            status = self.path.stat()
            if (status.st_dev, status.st_ino) == self._identity:
                return
        except FileNotFoundError:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        flags = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        opened = os.open(self.path, flags, 0o600)
        status = os.fstat(opened)
        if status.st_size:
            # A crash may have left half a line, which must not swallow the next one.
            os.lseek(opened, -1, os.SEEK_END)
            self._torn = os.read(opened, 1) != b"\n"
        if self._descriptor < 0:
            self._descriptor = opened
        else:
            # Other threads may be writing, so the descriptor's number stays valid throughout.
            os.dup2(opened, self._descriptor, inheritable=False)
            os.close(opened)
        self._identity = status.st_dev, status.st_ino

    def _unavailable(self, error: OSError) -> UnavailableError:
        self.is_open = False
        return UnavailableError(f"cannot write the audit log {self.path}: {error.strerror}")
