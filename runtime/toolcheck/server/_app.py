"""Putting the app together."""

import functools
import os
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI

from .._audit.search import AuditLog
from .._base.values.arguments import Limits
from .._guard.toolbox import Toolbox
from .._integrations.identity import Authenticate
from .._store.location import names_database
from . import (
    _amend_page,
    _audit_pages,
    _call_pages,
    _chat_route,
    _conversation_routes,
    _decision_routes,
    _rendering,
    _tool_routes,
)
from ._failures import HANDLERS
from ._openapi import describe_tools
from ._service import MakeChat, MakeMetadata, Service
from ._shapes import Health

_DESCRIPTION = (
    "Checks, runs and decides a model's tool calls. Every route but `/health` needs the "
    "credentials that the application's `authenticate` function asks for. With them, this "
    "document also describes each tool that the caller may use."
)


def create_app(
    box: Toolbox[Any],
    *,
    authenticate: Authenticate,
    chat: MakeChat | None = None,
    audit_log: str | os.PathLike[str] | None = None,
    trusted_origins: Iterable[str] = (),
    sign_in_hint: str = "Sign in, or send your credentials with the request.",
    sign_in_url: str | None = None,
    metadata: MakeMetadata | None = None,
    max_conversation_bytes: int = 8 << 20,
) -> FastAPI:
    """The API and the review page for `box`, to run or to mount under any prefix.

    Args:
        authenticate: Gives a request's `Context`, or None. It is the only source of identity.
        chat: Makes a `Chat` from the Toolbox and the caller, for `/api/tool-chat`.
        audit_log: The file or database URL that the audit view reads, if not that of `box`.
        trusted_origins: Other sites whose pages may post here, such as `https://shop.example`.
        sign_in_hint: What to tell someone who has no identity.
        sign_in_url: Where a page sends them. `{next}` in it becomes the path that they asked for.
        metadata: Gives the `metadata` of a request's calls. It is sync or async.
        max_conversation_bytes: The limit on a body that holds a conversation's messages.
    """
    if not callable(authenticate):
        raise TypeError("authenticate must be a function from a request to a Context or None")
    if isinstance(trusted_origins, str):
        raise TypeError('trusted_origins must be a collection, such as ["https://shop.example"]')
    app = FastAPI(
        title="toolcheck",
        version=version("toolcheck"),
        description=_DESCRIPTION,
        # FastAPI's own documentation pages load their scripts from another site.
        docs_url=None,
        redoc_url=None,
        openapi_url=None,  # ours depends on who asks
        redirect_slashes=False,
        exception_handlers=HANDLERS,
        generate_unique_id_function=lambda route: route.name,
        # Its records would hold exception messages, which can repeat sensitive values.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.service = Service(
        box=box,
        authenticate=authenticate,
        chat=chat,
        audit_log=box.audit_log if audit_log is None else _reader(audit_log),
        trusted_origins=frozenset(trusted_origins),
        sign_in_hint=sign_in_hint,
        sign_in_url=sign_in_url,
        metadata=metadata,
        # The Toolbox holds the call within such a body to its own limits.
        conversation_limits=Limits(max_conversation_bytes, 128, max_conversation_bytes // 8 + 1),
    )
    _tool_routes.add_call_routes(app)
    parts = (
        _tool_routes,
        _conversation_routes,
        _decision_routes,
        _chat_route,
        _call_pages,
        _amend_page,
        _audit_pages,
        _rendering,
    )
    for part in parts:
        app.include_router(part.router)
    app.add_api_route("/health", health, tags=["service"])
    describe_tools(app)
    return app


def _reader(location: str | os.PathLike[str]) -> Callable[[], AuditLog]:
    if names_database(location):
        log = AuditLog(location)  # one pool of connections serves every request
        return lambda: log
    return functools.partial(AuditLog, Path(location).absolute())


async def health() -> Health:
    """Whether this process answers. Reads go on working without the store, so it is not asked."""
    return Health(status="ok")
