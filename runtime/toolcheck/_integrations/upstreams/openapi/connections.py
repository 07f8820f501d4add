"""Sending one request once, and reading its answer within bounds.

This uses httpx's transport, and not its client. A client would keep one caller's cookies for the
next, log each address with the arguments in it, and look for credentials of its own.
"""

import asyncio
import contextlib
import json
import os
import urllib.request
import zlib
from decimal import Decimal
from typing import Any, NamedTuple

import httpx2

from ...._contracts.request import essence, is_json
from ..failures import NotSent, TimedOut, Unanswered

MAX_ANSWER_BYTES = 16 * 2**20

_TOO_LARGE = f"its answer is larger than {MAX_ANSWER_BYTES // 2**20} MiB"
# No limit on connections, since a call that queued for one could not tell if it was sent. An idle
# one is dropped before servers drop it: a write that met such a closing would be left unknown.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=1)
_TEXT_TYPES = ("xml", "yaml", "ndjson", "jsonl", "javascript", "urlencoded", "graphql", "jwt")


class Answer(NamedTuple):
    status: int
    media_type: str = ""
    charset: str = "utf-8"
    body: bytes = b""

    @property
    def is_readable(self) -> bool:
        kind = self.media_type
        is_text = kind.startswith("text/") or kind.endswith(_TEXT_TYPES)
        return is_text or is_json(kind) or not (kind and self.body)

    def value(self) -> Any:
        """The JSON or the text, or None for an empty body. Raises `Unanswered` if it is broken."""
        try:
            text = self.body.decode(self.charset).removeprefix("\ufeff")
            if not (text and is_json(self.media_type)):
                return text or None
            return json.loads(text, parse_float=_number, parse_constant=str)
        except (ValueError, LookupError, RecursionError, ArithmeticError):
            raise Unanswered(f"its answer is not valid {self.media_type or 'text'}") from None


class Connections:
    """The pooled connections of one API. Use it only on the upstream loop."""

    def __init__(self) -> None:
        # By process too. A forked child neither uses nor closes the sockets of its parent.
        self._pools: dict[tuple[int, str, bytes], httpx2.AsyncHTTPTransport] = {}

    async def exchange(self, request: httpx2.Request, seconds: float, to_connect: float) -> Answer:
        """Raises `NotSent` only if no connection was made, and otherwise `Unanswered`."""
        # TCP, a proxy's tunnel and TLS each get this long, and must fail before the whole does.
        request.extensions["timeout"] = {"connect": min(to_connect, seconds / 4)}
        pool, status = self._pool(request.url), 0
        try:
            async with asyncio.timeout(seconds):
                async with contextlib.aclosing(
                    await pool.handle_async_request(request)
                ) as response:
                    status = response.status_code
                    return await _read(response)
        except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
            raise NotSent(f"no connection was made: {error!r}") from None
        except (TimeoutError, httpx2.HTTPError, OSError, zlib.error, Unanswered) as error:
            if status >= 300:  # the status says what happened, and only the words are lost
                return Answer(status)
            if isinstance(error, TimeoutError):
                raise TimedOut(f"it had not answered after {seconds:g} s") from None
            # The library's own text may quote the answer, so only its kind of error is kept.
            raise (
                error
                if isinstance(error, Unanswered)
                else Unanswered(f"its answer broke off or is malformed ({type(error).__name__})")
            ) from None

    async def close(self) -> None:
        for key in [key for key in self._pools if key[0] == os.getpid()]:
            await self._pools.pop(key).aclose()

    def _pool(self, url: httpx2.URL) -> httpx2.AsyncHTTPTransport:
        key = os.getpid(), url.scheme, url.netloc
        if key not in self._pools:
            # A proxy would read a plain request, with its credentials. It only tunnels HTTPS.
            is_direct = url.scheme == "http" or urllib.request.proxy_bypass(url.netloc.decode())
            proxy = None if is_direct else urllib.request.getproxies().get("https")
            if proxy and "://" not in proxy:
                proxy = f"http://{proxy}"
            self._pools[key] = httpx2.AsyncHTTPTransport(limits=_LIMITS, proxy=proxy)
        return self._pools[key]


async def _read(response: httpx2.Response) -> Answer:
    body = bytearray()
    async for chunk in response.aiter_raw():
        body += chunk
        if len(body) > MAX_ANSWER_BYTES:
            raise Unanswered(_TOO_LARGE)
    if body and response.headers.get("content-encoding", "identity").lower() != "identity":
        # httpx would unpack without a limit.
        unpacker = zlib.decompressobj(wbits=zlib.MAX_WBITS | 32)
        body = bytearray(unpacker.decompress(body, MAX_ANSWER_BYTES))
        if not unpacker.eof or unpacker.unused_data:
            raise Unanswered(f"{_TOO_LARGE} when it is unpacked, or is cut off")
    media_type = essence(response.headers.get("content-type", ""))
    return Answer(
        response.status_code, media_type, response.charset_encoding or "utf-8", bytes(body)
    )


def _number(text: str) -> float | str:
    """A float, unless that would lose digits. Some servers write each float with 17 of them."""
    number = float(text)
    is_exact = Decimal(text) in (Decimal(repr(number)), Decimal(f"{number:.17g}"))
    return number if is_exact else text
