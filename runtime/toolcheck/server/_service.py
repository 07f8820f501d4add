"""What the routes of one app share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from starlette.requests import Request

from .._audit.search import AuditLog
from .._base.values.arguments import Limits
from .._base.values.context import Context
from .._guard.execution.modes import ASYNC
from .._guard.toolbox import Toolbox
from .._integrations.identity import Authenticate

if TYPE_CHECKING:
    from ..chat import Chat

MakeChat: TypeAlias = Callable[[Toolbox[Any], Context], "Chat"]
MakeMetadata: TypeAlias = Callable[[Request], Any]


@dataclass(frozen=True, slots=True)
class Service:
    box: Toolbox[Any]
    authenticate: Authenticate
    chat: MakeChat | None
    #: Gives None if there is no file or table. Raises `UnavailableError` for a pipe or a device.
    audit_log: Callable[[], AuditLog | None]
    trusted_origins: frozenset[str]
    sign_in_hint: str
    sign_in_url: str | None
    metadata: MakeMetadata | None
    conversation_limits: Limits


def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


async def metadata_of(request: Request) -> Any:
    """What the host attaches to a request's calls. A client has no say in it."""
    make = service_of(request).metadata
    return make and await ASYNC.run(make, request)
