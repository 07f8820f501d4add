"""Signing in as a demo identity, for trying the service on one's own machine."""

import secrets
from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from .._base.values.context import Context
from .._guard.toolbox import Toolbox
from ._answers import Refused
from ._app import create_app
from ._rendering import HEADERS, PAGE_TAG
from ._service import MakeChat

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

_HINT = "Open one of the sign-in links that the server printed. Each start makes new ones."


def dev_app(
    box: Toolbox[Any], by_token: Mapping[str, Context], *, port: int, chat: MakeChat | None = None
) -> FastAPI:
    """A token is good in a sign-in link, which turns it into a cookie, and as a bearer token."""
    # Cookies ignore the port, so two servers would otherwise sign each other's users out.
    cookie = f"toolcheck_dev_{port}"

    def holder_of(sent: str) -> Context | None:
        for token, person in by_token.items():
            if secrets.compare_digest(token.encode(), sent.encode(errors="replace")):
                return person
        return None

    async def authenticate(request: Request) -> Context | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return holder_of(token if scheme.lower() == "bearer" else request.cookies.get(cookie, ""))

    async def sign_in(token: str = "") -> Response:
        if holder_of(token) is None:
            raise Refused("UNAUTHENTICATED", "This sign-in link is not valid.", [_HINT])
        response = RedirectResponse("./", 303, HEADERS)
        response.set_cookie(cookie, token, httponly=True, samesite="lax")
        return response

    app = create_app(box, authenticate=authenticate, chat=chat, sign_in_hint=_HINT)
    app.add_api_route("/sign-in", sign_in, tags=[PAGE_TAG], include_in_schema=False)
    # Another site can point its own name at loopback, and would then count as this origin.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=list(map(in_url, LOOPBACK_HOSTS)))
    return app


def in_url(host: str) -> str:
    return f"[{host}]" if ":" in host else host
