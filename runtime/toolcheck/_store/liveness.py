"""Telling a running call from one whose process has died.

A running record holds a lease that its process keeps renewing. On the same machine there is no
need to wait for the lease to end: the record also names the process.
"""

import functools
import os
import socket
from pathlib import Path

from . import records
from .records import Record, State

LEASE_SECONDS = 20.0


def this_process() -> str:
    return f"{_machine(os.getpid())}/{os.getpid()}"


def is_alive(record: Record) -> bool:
    """Whether the record's handler is still at work, even if its caller has given up on it."""
    lease = record.due_at if record.state == State.RUNNING else record.alive_until
    return lease is not None and lease > records.now() and not is_dead(record.runner)


def is_dead(runner: str | None) -> bool:
    """Whether `runner` names a process of this machine that has ended."""
    machine, _, process_id = (runner or "").rpartition("/")
    if machine != _machine(os.getpid()) or os.name != "posix":
        return False
    try:
        os.kill(int(process_id), 0)
    except ProcessLookupError:
        return True
    except PermissionError:
        pass
    return False


@functools.cache
def _machine(process_id: int) -> str:
    """The same only where process ids mean the same: containers may share a host name.

    It is worked out for each process, since a child may be in a namespace of its own.
    """
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot}:{os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return socket.gethostname()
