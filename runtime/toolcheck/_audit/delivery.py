"""Delivering the outbox's messages: at least once, from whichever process gets to each first."""

import contextlib
import logging
import math
import random
import threading
import time
from typing import Any, Protocol, runtime_checkable

from .._base.threads import NoThread, Ticker, reset_after_fork
from .._base.values.results import UnavailableError
from .._store import outbox, records
from .._store.database import Database, Statement

log = logging.getLogger("toolcheck")

_POLL_SECONDS = 2.0
_SEND_SECONDS = 60.0  # how long a message is reserved, which is longer than one attempt takes
_MAX_PAUSE_SECONDS = 300
_MAX_RETRY_AFTER_SECONDS = 3600
_OVERLOADED = (429, 502, 503, 504)


@runtime_checkable
class Notifier(Protocol):
    """What `Toolbox(notify=...)` takes: a `toolcheck.notify.Webhook`."""

    #: Names the receiver in the outbox. It is the same in every process.
    _receiver: str

    def _body(self, kind: str, call: dict[str, Any]) -> str: ...

    def _send(self, message_id: str, body: str) -> tuple[int, float]:
        """The answer's HTTP status, and the seconds that it asks us to wait, or 0."""


class Delivery:
    def __init__(self, database: Database, notifier: Notifier) -> None:
        self._database, self.notifier = database, notifier
        self._ticker = Ticker("webhook", self._tick, _POLL_SECONDS)
        self._is_closed = False
        self._paused_until = 0.0  # the receiver has asked for no messages until then
        reset_after_fork(self)

    def reset(self) -> None:
        self._sending = threading.Lock()

    def start(self, *, at_once: bool = False) -> None:
        self._is_closed = False
        with contextlib.suppress(NoThread):  # the messages are stored, and a later start sends them
            self._ticker.start(at_once=at_once)

    def close(self, seconds: float) -> None:
        """Wait for the new messages to go out, so that a short-lived process leaves none behind."""
        if self._is_closed:
            return
        deadline = time.monotonic() + seconds
        self.start(at_once=True)
        with contextlib.suppress(UnavailableError):
            while time.monotonic() < deadline and (self._has_work() or self._sending.locked()):
                time.sleep(0.02)
        self._is_closed = True

    def _has_work(self) -> bool:
        return self._may_send() and outbox.has_unsent(self._database, self.notifier._receiver)

    def _may_send(self) -> bool:
        return not self._is_closed and records.now() >= self._paused_until

    def _tick(self) -> bool:
        with contextlib.suppress(UnavailableError):
            while self._may_send() and self._send_one():
                pass
        return not self._is_closed

    def _send_one(self) -> bool:
        with self._sending:
            message = outbox.take(self._database, self.notifier._receiver, _SEND_SECONDS)
            if message:
                self._database.execute([self._attempt(message)])
            return message is not None

    def _attempt(self, message: outbox.Message) -> Statement:
        """Send a message, and return the statement that removes or postpones it."""
        # The random part keeps messages that failed together from coming back together.
        pause = min(2 ** min(message.attempts, 10), _MAX_PAUSE_SECONDS) * random.uniform(0.8, 1)
        try:
            status, retry_after = self.notifier._send(message.id, message.body)
        except Exception as error:  # noqa: BLE001 - whatever it was, the message is sent again
            log.warning("a webhook message will be sent again in %.0f s: %s", pause, error)
            return outbox.postponing(message.id, pause)
        if 200 <= status < 300:
            return outbox.removing(message.id)
        if status == 410:
            log.error(
                "the webhook answered 410 Gone: its messages are kept, and wait for a restart"
            )
            self._paused_until = math.inf
            return outbox.postponing(message.id, 0)
        pause = max(pause, min(retry_after, _MAX_RETRY_AFTER_SECONDS))
        if retry_after or status in _OVERLOADED:
            self._paused_until = records.now() + pause
        log.warning("the webhook answered %d: its message is sent again in %.0f s", status, pause)
        return outbox.postponing(message.id, pause)
