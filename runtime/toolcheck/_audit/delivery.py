"""Delivering the outbox's messages: at least once, from whichever process gets to each first."""

import contextlib
import logging
import threading
import time
from typing import Any, Protocol, runtime_checkable

from .._base.threads import NoThread, Ticker, reset_after_fork
from .._base.values.results import UnavailableError
from .._store import outbox
from .._store.database import Database

log = logging.getLogger("toolcheck")

_POLL_SECONDS = 2.0
_SEND_SECONDS = 30.0  # longer than any one try, so that no other process sends it meanwhile
_MAX_PAUSE_SECONDS = 300


@runtime_checkable
class Notifier(Protocol):
    """What `Toolbox(notify=...)` takes: a `toolcheck.notify.Webhook`."""

    #: The same in every process that serves this receiver.
    _receiver: str

    def _body(self, kind: str, call: dict[str, Any]) -> str: ...

    def _send(self, message_id: str, body: str) -> None: ...


class Delivery:
    def __init__(self, database: Database, notifier: Notifier) -> None:
        self._database, self.notifier = database, notifier
        self._ticker = Ticker("webhook", self._tick, _POLL_SECONDS)
        self._is_closed = False
        reset_after_fork(self)

    def reset(self) -> None:
        self._sending = threading.Lock()

    def start(self, *, at_once: bool = False) -> None:
        self._is_closed = False
        with contextlib.suppress(NoThread):  # the messages are stored, and a later start sends them
            self._ticker.start(at_once=at_once)

    def close(self, seconds: float) -> None:
        """Let the messages that are due go out, so that a short-lived process leaves none."""
        if self._is_closed:
            return
        deadline = time.monotonic() + seconds
        self.start(at_once=True)
        with contextlib.suppress(UnavailableError):
            while time.monotonic() < deadline and (
                outbox.has_unsent(self._database, self.notifier._receiver) or self._sending.locked()
            ):
                time.sleep(0.02)
        self._is_closed = True

    def _tick(self) -> bool:
        with contextlib.suppress(UnavailableError):
            while not self._is_closed and self._send_one():
                pass
        return not self._is_closed

    def _send_one(self) -> bool:
        with self._sending:
            message = outbox.take(self._database, self.notifier._receiver, _SEND_SECONDS)
            if message is None:
                return False
            try:
                self.notifier._send(message.id, message.body)
                done = outbox.removing(message.id)
            except Exception as error:  # noqa: BLE001 - whatever it was, the message is sent again
                pause = min(2 ** min(message.attempts, 10), _MAX_PAUSE_SECONDS)
                log.warning("a webhook message will be sent again in %d s: %s", pause, error)
                done = outbox.postponing(message.id, pause)
            self._database.execute([done])
            return True
