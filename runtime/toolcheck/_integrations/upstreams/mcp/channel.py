"""What carries JSON-RPC messages to a server, and what hears its answers."""

import json
from collections.abc import Mapping
from typing import Any, Protocol, TypeAlias

from ..failures import UpstreamError

Message: TypeAlias = dict[str, Any]

MAX_MESSAGE_BYTES = 64 << 20
TOO_LARGE = f"it sent a message of over {MAX_MESSAGE_BYTES >> 20} MiB"
#: The revision without a handshake, in which each request says who sends it.
STATELESS_REVISION = "2026-07-28"


class Listener(Protocol):
    revision: str
    #: The server's live definitions, by name.
    tools: Mapping[str, Message]

    def receive(self, data: bytes | str, reply_to: object = None) -> bool:
        """Take one message, or a batch. False if it is not JSON-RPC.

        `reply_to` is the request in whose HTTP response it came, if any.
        """

    def awaits(self, request_id: object) -> bool:
        """Whether this request still lacks its answer."""

    def fail(self, request_id: object, error: UpstreamError) -> None:
        """This request will get no answer."""

    def lose(self, cause: str) -> None:
        """No request will get an answer any more."""


class Channel(Protocol):
    #: False once a request could no longer be sent.
    is_open: bool

    async def open(self) -> None:
        """Raises `NotSent`."""

    def send(self, message: Message) -> None:
        """Never waits. Raises `NotSent`, or reports a failure to the listener later."""

    def forget(self, request_id: int) -> None:
        """Nobody waits for this request any more."""

    def cannot_call(self, tool: Message) -> str | None:
        """Why no valid call of this tool can be sent over this channel, if that is so."""

    async def hear_notifications(self) -> None:
        """Before 2026-07-28: receive the server's notifications until their stream ends."""

    async def close(self) -> None:
        """Release everything. It may be called again."""


def encoded(message: Message) -> bytes:
    return json.dumps(message, separators=(",", ":")).encode()
