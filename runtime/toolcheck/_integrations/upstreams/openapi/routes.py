"""Operations that a path value can turn into each other.

`DELETE /orders/{id}` with the id `all` is `DELETE /orders/all`, which has other guards or none.
"""

import fnmatch
import glob
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from ...._contracts.request import PATH_VARIABLE


def route_of(stated: Any) -> str:
    """`METHOD /path` for an `x-openapi`, which need not be valid."""
    if not isinstance(stated, dict):
        return ""
    path = str(stated.get("url")).partition("#")[0].partition("?")[0]
    return f"{str(stated.get('method')).upper()} {path}"


def narrower(route: str, others: Iterable[str]) -> list[str]:
    """The routes that spell out what `route` leaves to a variable. A server tries those first."""
    depth = route.count("/")
    return [
        other
        for other in others
        if other.count("/") == depth and matches(route, other) and not matches(other, route)
    ]


def matches(route: str, sent: str) -> bool:
    """Some servers ignore case, and some unescape a path, before they route it."""
    wanted, given = (PATH_VARIABLE.sub("\0", text).split("/") for text in (route, sent))
    return len(wanted) == len(given) and all(map(_segment_matches, wanted, given))


def _segment_matches(wanted: str, given: str) -> bool:
    pattern = glob.escape(unquote(wanted).lower()).replace("\0", "?*")
    return fnmatch.fnmatchcase(unquote(given).lower(), pattern)
