"""The handler of an HTTP operation: it sends the request, and says truly how that ended."""

import logging
import uuid
from collections.abc import Iterable
from concurrent.futures import Future
from dataclasses import replace
from functools import cached_property
from typing import Any
from urllib.parse import urljoin, urlsplit

from ...._base.text.messages import say
from ...._base.text.strings import as_json, printable, shorten
from ...._base.values.context import CallContext
from ...._base.values.results import Refusal
from ...._contracts.contract import Contract, request_of
from ...._contracts.request import Request
from ..failures import NotSent, TimedOut, Unanswered, UpstreamError, Withheld
from ..loop import on_the_loop, submit
from ..pins import Pin
from ..secrets import Secrets
from ..settings import Upstream, origin_of, resolved
from .building import Builder, Supplied
from .connections import Answer, Connections
from .fitting import request_for
from .routes import route_of
from .styles import Unsendable, as_text

log = logging.getLogger("toolcheck.upstream")

_KEPT_CHARACTERS = 4000


class Api:
    """What the tools of one API share. Nothing is read or opened until a call needs it."""

    def __init__(
        self, upstream: Upstream, pin: Pin | None, contracts: Iterable[Contract], language: str
    ) -> None:
        self.upstream, self.pin, self.language = upstream, pin, language
        #: Of every operation that we know it to have, whether or not it is served.
        self.routes = {route_of(request_of(contract)) for contract in contracts}
        if pin:
            pinned = (route_of(tool.get("x-openapi")) for tool in pin.tools.values())
            self.routes.update(pinned, pin.excluded_routes)
        self.connections = Connections()

    @cached_property
    def settings(self) -> tuple[Upstream, Secrets]:
        """With the environment filled in. Raises `NotSent`."""
        return resolved(self.upstream)

    def stop(self) -> Future[None]:
        return submit(self.connections.close())


class Sender:
    """Its data is the body of the answer."""

    def __init__(self, server: Api, contract: Contract) -> None:
        self.server, upstream = server, server.upstream
        # A trace id is always there, and a retry that has another is still the same call.
        needed = (name for name in upstream.caller_headers.values() if name != "trace_id")
        #: The contract to serve. It names each caller value that a request carries.
        self.contract = replace(
            contract, context=tuple(dict.fromkeys([*contract.context, *needed]))
        )
        self._is_read, self._misfit = contract.risk == "read", ""
        self._seconds, own = upstream.timeout_seconds, contract.timeout_seconds
        if own:
            # A write is heard out past its timeout, so that a late result settles it.
            self._seconds = own if self._is_read else max(own, self._seconds)
        try:
            self._request = request_for(upstream, contract, server.pin)
        except Withheld as cause:
            self._misfit = str(cause)
            log.warning(printable(f"{contract.name} is withheld: {cause}"))
        else:
            slashes = upstream.allow_encoded_slashes
            self._builder = Builder(self._request, contract.parameters, slashes, server.routes)

    @property
    def is_withheld(self) -> bool:
        return bool(self._misfit)

    async def __call__(self, args: dict[str, Any], ctx: CallContext[Any]) -> Any:
        settings, secrets = await self._toolcheck_ready()
        try:
            request = self._builder.build(args, _supplied(settings, self._request, ctx))
        except Unsendable as error:
            raise Refusal(
                "INVALID_ARGUMENT", errors=[self._say(error.key, **error.fields)]
            ) from None
        exchange = self.server.connections.exchange
        try:
            answer = await on_the_loop(
                exchange(request, self._seconds, settings.start_timeout_seconds)
            )
            return self._data(answer, secrets)
        except UpstreamError as error:
            raise self._translated(error, secrets) from None

    async def _toolcheck_ready(self) -> tuple[Upstream, Secrets]:
        """Also the guard's hook before it asks a person, or takes their yes. Raises `Refusal`."""
        if self._misfit:
            raise Refusal("UNAVAILABLE", errors=[self._say("http.withheld", cause=self._misfit)])
        try:
            return self.server.settings
        except NotSent as error:
            raise self._translated(error, Secrets()) from None

    def _data(self, answer: Answer, secrets: Secrets) -> Any:
        status = answer.status
        if 200 <= status < 300:
            if answer.is_readable:
                return secrets.data(answer.value())
            words = self._say("http.not_text", type=secrets.text(answer.media_type)[:100])
            if self._is_read:
                raise self._reported(words)
            return words  # the write was done, so it must not be called a failure
        if status == 429:
            raise NotSent("it answered HTTP 429")
        if status == 401:
            # Behind a fact, the model and the caller read only that a check failed.
            api = self.server.upstream.name
            log.error("the server %s answered HTTP 401: check its credentials", api)
        if 400 <= status < 500 or (300 <= status < 400 and self._is_read):
            raise self._reported(f"HTTP {status}: {_words(answer, secrets)}".removesuffix(": "))
        raise Unanswered(f"it answered HTTP {status}")

    def _reported(self, words: str) -> Refusal:
        message = self.contract.errors.get("UPSTREAM_ERROR") or self._say("upstream.error")
        return Refusal("UPSTREAM_ERROR", message, [words])

    def _translated(self, error: UpstreamError, secrets: Secrets) -> Exception:
        """A refusal promises that nothing changed. Any other error leaves a write unknown."""
        api, tool = self.server.upstream.name, self.contract.name
        cause = printable(shorten(secrets.text(str(error)), 2000))
        if not (self._is_read or isinstance(error, NotSent)):
            return Unanswered(f"the server {api} may have run {tool}: {cause}")
        log.warning("the server %s did not run %s: %s", api, printable(tool), cause)
        if isinstance(error, TimedOut):
            return Refusal("TIMEOUT", retryable=True)
        return Refusal(
            "UNAVAILABLE", errors=[self._say("upstream.down", server=api)], retryable=True
        )

    def _say(self, key: str, **fields: str) -> str:
        return say(key, self.server.language, **fields)


def _supplied(settings: Upstream, request: Request, ctx: CallContext[Any]) -> Supplied:
    headers = dict(settings.headers)
    if settings.caller_headers:
        caller = ctx.caller.to_dict() | {"trace_id": ctx.trace_id}
        headers |= {name: as_text(caller[key]) for name, key in settings.caller_headers.items()}
    if ctx.idempotency_key:
        headers[settings.idempotency_header] = ctx.idempotency_key
    values = {
        (place, name): settings.credentials[name]
        for name, place in request.credentials.items()
        if name in settings.credentials
    }
    for name, place in request.idempotency_key.items():
        values[place, name] = ctx.idempotency_key or str(uuid.uuid4())  # a read has no key
    return Supplied(_base_url(settings, request.server), headers, values)


def _base_url(settings: Upstream, server: str) -> str:
    if origin := origin_of(server):
        return settings.origins[origin] + urlsplit(server).path.rstrip("/")
    return urljoin(settings.base_url + "/", server).rstrip("/") if server else settings.base_url


def _words(answer: Answer, secrets: Secrets) -> str:
    """What a server says of its refusal. A redirect's page would only repeat where it leads."""
    try:
        value = answer.value() if answer.is_readable and answer.status >= 400 else None
    except Unanswered:
        value = answer.body.decode(errors="replace")
    value = "" if value is None else secrets.data(value)
    return shorten(value if isinstance(value, str) else as_json(value), _KEPT_CHARACTERS)
