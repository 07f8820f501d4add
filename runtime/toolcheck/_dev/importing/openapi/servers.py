"""Where an operation is served, if that is not where the rest of its API is."""

import posixpath
from typing import Any
from urllib.parse import SplitResult, urljoin, urlsplit

from ...._contracts.request import PATH_VARIABLE
from ..batch import Unsupported
from .document import listed, members, text


def own_server(root: Any, item: Any, operation: Any) -> str:
    """An address on another origin, a path from the document's own address, or nothing."""
    if not (listed(operation, "servers") or listed(item, "servers")):
        return ""
    usual = _addresses(root, "/") or [urlsplit("/")]
    own = _addresses(operation, usual[0].geturl()) or _addresses(item, usual[0].geturl())
    if any(address in usual for address in own):
        return ""
    for address in own:
        for base in usual:
            if address[:2] == base[:2]:
                # Relative, so that it follows the base address to staging or behind a proxy.
                return posixpath.relpath(address.path or "/", base.path or "/")
    return own[0].geturl()


def _addresses(holder: Any, base: str) -> list[SplitResult]:
    try:
        return [urlsplit(urljoin(base, _url(s)).rstrip("/")) for s in listed(holder, "servers")]
    except ValueError as error:
        raise Unsupported(f"the url of a server cannot be read: {error}") from None


def _url(server: Any) -> str:
    variables = members(server, "variables")
    return PATH_VARIABLE.sub(
        lambda name: str(members(variables, name[1]).get("default", name[0])), text(server, "url")
    )
