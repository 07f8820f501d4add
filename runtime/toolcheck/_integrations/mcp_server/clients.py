"""What the MCP server remembers of each client: the results it got, and how to reach it."""

import contextlib
import time
from collections import OrderedDict
from dataclasses import dataclass, field
from typing import Any

from mcp.server import ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.subscriptions import InMemorySubscriptionBus, ToolsListChanged
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from ..._base.values.context import Context
from ..._guard.conversations.conversation import Conversation
from ..._store.records import digest

_MAX_CLIENTS = 1000
_IDLE_SECONDS = 3600


@dataclass
class Client:
    conversation: Conversation = field(default_factory=Conversation)
    #: Before 2026-07-28, once it has listed the tools.
    session: ServerSession | None = None
    last_seen: float = 0


class Clients:
    """The clients of one run of the server: one on stdio, and any number over HTTP."""

    def __init__(self, bus: InMemorySubscriptionBus) -> None:
        self._bus = bus
        self._known: OrderedDict[str, Client] = OrderedDict()

    def of(self, request: ServerRequestContext[Any, Any], caller: Context) -> Client:
        now, key = time.monotonic(), ""
        if (http := request.request) is not None:
            # 2026-07-28 has no sessions, so there a caller's requests all belong together.
            is_modern = request.protocol_version in MODERN_PROTOCOL_VERSIONS
            session_id = None if is_modern else http.headers.get("mcp-session-id")
            key = digest(session_id, caller.tenant_id, caller.user_id)
            self._forget_idle(now)
        if key not in self._known:
            self._known[key] = Client()
        self._known.move_to_end(key)
        self._known[key].last_seen = now
        return self._known[key]

    async def announce_tools(self) -> None:
        """Tell every client that can be told that the list has changed."""
        await self._bus.publish(ToolsListChanged())
        for session in [client.session for client in self._known.values() if client.session]:
            with contextlib.suppress(Exception):  # that client has gone
                await session.send_tool_list_changed()

    def _forget_idle(self, now: float) -> None:
        while oldest := next(iter(self._known.values()), None):
            if len(self._known) <= _MAX_CLIENTS and now - oldest.last_seen < _IDLE_SECONDS:
                return
            self._known.popitem(last=False)
