"""Who sent an HTTP request. Only the application's `authenticate` function can say."""

import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeAlias

from .._audit.masking.tracebacks import log_masked
from .._base.values.context import Context
from .._guard.execution.modes import ASYNC

if TYPE_CHECKING:
    from starlette.requests import Request

log = logging.getLogger("toolcheck")

#: Sync or async. None means that the request has no identity.
Authenticate: TypeAlias = Callable[["Request"], Context | Awaitable[Context | None] | None]


async def identify(authenticate: Authenticate, request: "Request") -> Context | None:
    """The request's caller. A sync function runs in a thread, and any fault means no identity."""
    try:
        caller = await ASYNC.run(authenticate, request)
    except Exception as error:  # noqa: BLE001 - any fault means no identity
        log_masked("authenticate failed, so the request has no identity", error)
        return None
    if caller is None or isinstance(caller, Context):
        return caller
    # Only the type is named, since the value may be a credential.
    log.error("authenticate returned a %s, not a Context or None", type(caller).__name__)
    return None
