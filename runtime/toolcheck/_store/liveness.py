"""Telling a running call from one whose process has died.

A running record holds a lease that its process keeps renewing. On the same machine there is no
need to wait for the lease to end: the record also names the process.
"""

import contextlib
import functools
import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path

from .._values.results import UnavailableError

LEASE_SECONDS = 20.0
_RENEW_SECONDS = 2.0


def this_process() -> str:
    return f"{_machine()}/{os.getpid()}"


def is_dead(runner: str | None) -> bool:
    """Whether `runner` names a process of this machine that has ended."""
    machine, _, process_id = (runner or "").rpartition("/")
    if machine != _machine() or os.name != "posix":
        return False
    try:
        os.kill(int(process_id), 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return False


@functools.cache
def _machine() -> str:
    """The same only where process ids mean the same: containers may share a host name."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}:{os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()


class Keeper:
    """Renews the leases of this process's running calls, and retries saves that failed."""

    def __init__(self, renew: Callable[[list[str]], None]) -> None:
        self._renew = renew
        self._held: dict[str, Callable[[], object] | None] = {}
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None

    def hold(self, record_id: str, retry: Callable[[], object] | None = None) -> None:
        with self._lock:
            self._held[record_id] = retry
            if self._thread is None:
                self._thread = threading.Thread(target=self._keep, name="toolcheck", daemon=True)
                self._thread.start()

    def release(self, record_id: str) -> None:
        with self._lock:
            self._held.pop(record_id, None)

    def retry_saves(self) -> None:
        for record_id, retry in self._held.copy().items():
            if retry:
                retry()
                with self._lock:
                    if self._held.get(record_id) is retry:
                        del self._held[record_id]

    def _keep(self) -> None:
        while not threading.Event().wait(_RENEW_SECONDS):
            with self._lock:
                if not self._held:
                    self._thread = None
                    return
            with contextlib.suppress(UnavailableError):
                self.retry_saves()
                self._renew(list(self._held.copy()))
