"""What passes between our MCP client and a server during one call, beside the call itself."""

from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field

from .channel import Message
from .session import OnProgress


@dataclass
class Relay:
    #: Called on the upstream loop.
    on_progress: OnProgress | None = None
    #: Done once the client has cancelled the call. Nothing else interrupts a write.
    cancelled: Future[None] = field(default_factory=Future)
    #: The server's own result, if it reports an error. A refusal carries only its text.
    error: Message | None = None


current_relay: ContextVar[Relay | None] = ContextVar("toolcheck.relay", default=None)
