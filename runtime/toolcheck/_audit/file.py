"""Audit lines in a file, or through a descriptor such as that of standard output.

Several processes can share either. The system keeps each append to a file whole. It does not do so
for a long write to a pipe or a socket, so writers take turns there.
"""

import contextlib
import errno
import os
import re
import select
import stat
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from .._base.threads import reset_after_fork
from .._base.values.results import UnavailableError

_WAIT_SECONDS = 5
_ROTATION_SECONDS = 1
_OWN_DESCRIPTOR = re.compile(r"/dev/std(out|err)|/(?:dev|proc/self)/fd/(\d+)")


def own_descriptor(path: Path) -> int | None:
    """The descriptor that a path such as `/dev/stdout` stands for, also through a link.

    Opening such a path fails for a socket, and for a pipe that another user made.
    """
    for spelling in (str(path), os.readlink(path) if path.is_symlink() else ""):
        if named := _OWN_DESCRIPTOR.fullmatch(spelling):
            return int(named[2]) if named[2] else {"out": 1, "err": 2}[named[1]]
    return None


class Output:
    """Writes whole lines to an open descriptor. Raises OSError."""

    def __init__(self, descriptor: int, path: Path | None = None, is_torn: bool = False) -> None:
        self.descriptor, self._path, self._is_torn = descriptor, path, is_torn
        self.is_file = stat.S_ISREG(os.fstat(descriptor).st_mode)

    def write(self, line: bytes) -> None:
        data = b"\n%b\n" % line if self._is_torn else line + b"\n"
        if not self.is_file:
            self._send(data)
        elif (written := os.write(self.descriptor, data)) < len(data):
            self._take_back(written)
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        self._is_torn = False

    def _take_back(self, length: int) -> None:
        """Remove the part of a line that fitted on a full disk, or it would spoil the next one."""
        was_torn, self._is_torn = self._is_torn, True
        end = os.lseek(self.descriptor, 0, os.SEEK_CUR)
        # A descriptor that appends cannot write anywhere else.
        with open(self._path or f"/dev/fd/{self.descriptor}", "r+b", buffering=0) as file:
            if os.path.sameopenfile(file.fileno(), self.descriptor):
                file.seek(end - length)
                file.write(b" " * length)  # harmless if another process appends meanwhile
                if os.fstat(self.descriptor).st_size == end:
                    file.truncate(end - length)
                    os.lseek(self.descriptor, 0, os.SEEK_END)
                self._is_torn = was_torn

    def _send(self, data: bytes) -> None:
        if os.name != "posix":
            os.write(self.descriptor, data)
            return
        deadline, rest = time.monotonic() + _WAIT_SECONDS, memoryview(data)
        room = select.poll()
        room.register(self.descriptor, select.POLLOUT)
        with turn_to_write(self.descriptor):
            while rest:
                if not room.poll(max(deadline - time.monotonic(), 0) * 1000):
                    raise OSError(errno.ETIMEDOUT, "nothing reads it")
                with contextlib.suppress(BlockingIOError):
                    rest = rest[os.write(self.descriptor, rest[: select.PIPE_BUF]) :]
                    self._is_torn = True
                    deadline = time.monotonic() + _WAIT_SECONDS


class _Turns:
    """The system's locks belong to a process, so its threads need one more."""

    def reset(self) -> None:
        self.lock = threading.RLock()


_turns = _Turns()
reset_after_fork(_turns)


@contextlib.contextmanager
def turn_to_write(descriptor: int | None) -> Iterator[None]:
    """Keep other threads and processes from writing audit lines to this pipe or socket."""
    with _turns.lock, contextlib.ExitStack() as held:
        if descriptor is not None and os.name == "posix":
            import fcntl

            with contextlib.suppress(OSError):  # some systems cannot lock a pipe
                fcntl.lockf(descriptor, fcntl.LOCK_EX)
                held.callback(fcntl.lockf, descriptor, fcntl.LOCK_UN)
        yield


class FileDestination:
    """A path that is opened on first use, and again after it was rotated or removed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._borrowed = own_descriptor(path)
        self._output: Output | None = None
        self.may_block = self._borrowed is not None or (path.exists() and not path.is_file())
        reset_after_fork(self)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self.close()  # after a fork, the position in the file would be the parent's too

    def ready(self) -> None:
        self._look_at: float = 0
        self.write(None)

    def write(self, line: bytes | None) -> None:
        with self._lock:
            try:
                if self._output is None or time.monotonic() >= self._look_at:
                    self._output = self._opened()
                    self._look_at = time.monotonic() + _ROTATION_SECONDS
                if line is not None:
                    self._output.write(line)
            except OSError as error:
                self._look_at = 0.0
                cause = f"cannot write the audit log {self.path}: {error.strerror}"
                raise UnavailableError(cause) from error

    def close(self) -> None:
        with self._lock:
            self._let_go()

    __del__ = close

    def _let_go(self) -> None:
        output, self._output, self._look_at = self._output, None, 0.0
        if output and self._borrowed is None:
            os.close(output.descriptor)

    def _opened(self) -> Output:
        if self._borrowed is not None:
            return self._output or Output(self._borrowed)
        try:
            status = self.path.stat()
            if self._output and os.path.samestat(status, os.fstat(self._output.descriptor)):
                return self._output
            is_file = stat.S_ISREG(status.st_mode)
        except FileNotFoundError:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            is_file = True
        self._let_go()
        # Without O_NONBLOCK, opening a named pipe would wait for a reader.
        access = os.O_RDWR | os.O_CREAT if is_file else os.O_WRONLY | getattr(os, "O_NONBLOCK", 0)
        descriptor = os.open(self.path, access | os.O_APPEND | getattr(os, "O_BINARY", 0), 0o600)
        return Output(descriptor, self.path, is_torn=is_file and _ends_mid_line(descriptor))


def _ends_mid_line(descriptor: int) -> bool:
    """A power cut may have left half a line, which must not swallow the next one."""
    if not os.fstat(descriptor).st_size:
        return False
    os.lseek(descriptor, -1, os.SEEK_END)
    return os.read(descriptor, 1) not in (b"\n", b" ")
