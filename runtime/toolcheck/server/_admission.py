"""Whether a request may go on, and as whom."""

from typing import Annotated

from fastapi import Depends
from starlette.requests import Request

from .._base.values.context import Context
from .._integrations.identity import identify
from ._answers import Refused
from ._service import service_of


async def admit(request: Request) -> Context:
    """The caller. A browser sends cookies whichever site asks it to, so the site comes first."""
    service = service_of(request)
    if request.method == "POST" and _is_cross_site(request, service.trusted_origins):
        raise _from_elsewhere()
    caller = await identify(service.authenticate, request)
    if caller is None:
        challenge = {"www-authenticate": "Bearer"}
        raise Refused(
            "UNAUTHENTICATED", "The request has no identity.", [service.sign_in_hint], challenge
        )
    return caller


Caller = Annotated[Context, Depends(admit)]


def require_browser_origin(request: Request) -> None:
    """Any site can post a form, so one that does not say where it is from is refused."""
    if "sec-fetch-site" not in request.headers and "origin" not in request.headers:
        raise _from_elsewhere()


def _is_cross_site(request: Request, trusted: frozenset[str]) -> bool:
    """Judged by headers that a page cannot forge. Programs other than browsers send neither."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    if origin in trusted:
        return False
    if site is not None:
        # Not even same-site passes: that takes in other ports and neighbouring subdomains.
        return site != "same-origin"
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _from_elsewhere() -> Refused:
    return Refused("CROSS_SITE_REQUEST", "The request did not come from this site.")
