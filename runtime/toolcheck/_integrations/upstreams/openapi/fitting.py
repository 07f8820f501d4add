"""Whether a contract's request can be sent, with these settings and this pin."""

from collections.abc import Iterator, Mapping
from urllib.parse import urlsplit

from pydantic import ValidationError

from ...._contracts.contract import Contract, request_of
from ...._contracts.request import (
    PATH_VARIABLE,
    TRANSPORT_HEADERS,
    Request,
    is_form,
    is_json,
    variable_name,
)
from ...._contracts.schema.places import Place
from ...._contracts.schema.schema import Schema
from ..failures import Withheld
from ..pins import Pin
from ..settings import HEADER_NAME, Upstream, origin_of


def request_for(upstream: Upstream, contract: Contract, pin: Pin | None) -> Request:
    """Raises `Withheld`, with the cause."""
    if (stated := request_of(contract)) is None:
        raise Withheld("its contract has no x-openapi, which says what request to send")
    request = _parsed(stated, "x-openapi")
    pinned = _pinned_faults(upstream, contract, request, pin) if pin else ()
    for cause in (*_faults(upstream, contract, request), *pinned):
        raise Withheld(cause)
    return request


def misfits(
    upstream: Upstream, pin: Pin | None, contracts: Mapping[str, Contract]
) -> Iterator[tuple[str, str]]:
    """Each contract that cannot be served, and why."""
    for name, contract in contracts.items():
        try:
            request_for(upstream, contract, pin)
        except Withheld as cause:
            yield name, str(cause)


def _parsed(stated: object, what: str) -> Request:
    try:
        return Request.model_validate(stated)
    except ValidationError as error:
        first = error.errors()[0]
        raise Withheld(f"{'.'.join([what, *map(str, first['loc'])])}: {first['msg']}") from None


def _faults(upstream: Upstream, contract: Contract, request: Request) -> Iterator[str]:
    declared = Place.root(Schema(contract.parameters), wide=True).declared
    media_type, origin = request.content_type, origin_of(request.server)
    if origin and origin not in upstream.origins:
        yield f"it is served by {origin}: give an address for that under origins in the settings"
    in_path = {*request.path.values(), *upstream.credentials.keys() & request.credentials.keys()}
    for variable in PATH_VARIABLE.findall(request.template):
        if variable_name(variable, in_path) not in in_path:
            yield f"neither an argument nor a credential in the settings fills {{{variable}}}"
    for name in (name for name in request.header.values() if not HEADER_NAME.fullmatch(name)):
        yield f"{name} cannot be the name of a header"
    if urlsplit(request.server).query:
        yield "x-openapi.server cannot have a query"
    if media_type is None or request.body_argument:
        advice = "" if media_type else "; for a JSON body, add content_type: application/json"
        for argument in sorted(declared.keys() - {*request.places, request.body_argument}):
            yield f"x-openapi does not say where {argument} goes{advice}"
    elif not (is_json(media_type) or is_form(media_type)):
        yield f"fields are sent as JSON or as a form, and not as {media_type}"


def _pinned_faults(
    upstream: Upstream, contract: Contract, request: Request, pin: Pin
) -> Iterator[str]:
    """A contract that pull did not write is the team's own word on what the API takes."""
    tool = contract.name.removeprefix(upstream.prefix)
    if tool not in pin.written:
        return
    if tool not in pin.tools:
        yield "the document no longer has this operation"
        return
    pinned = _parsed(pin.tools[tool].get("x-openapi"), "the pin's x-openapi")
    if _route(request) != _route(pinned):
        yield f"the document now says {' '.join(filter(None, _route(pinned)))}"
    taken = {*pinned.places.values(), *((at, n) for n, at in pinned.idempotency_key.items())}
    taken |= {(place, name) for name, place in pinned.credentials.items()}
    fields = (
        pin.tools[tool].get("inputSchema", {}).get("properties", {}).keys() - pinned.places.keys()
    )
    fields |= {*pinned.idempotency_key, *pinned.credentials}
    for argument in contract.parameters.get("properties", ()):
        place = request.places.get(argument)
        is_dropped = place and place[0] == "header" and place[1].lower() in TRANSPORT_HEADERS
        if not (is_dropped or (place in taken if place else argument in fields)):
            yield f"the contract has {argument}, which the document does not have there"


def _route(request: Request) -> tuple[str, ...]:
    return request.method.upper(), request.server, request.template
