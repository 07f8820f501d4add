"""A call's arguments as the request that its contract describes. An argument is only ever text."""

import re
from collections.abc import Collection, Mapping
from functools import cached_property, partial
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

import httpx2

from ...._base.text.jsontext import JsonPath
from ...._contracts.request import (
    PATH_VARIABLE,
    TRANSPORT_HEADERS,
    Location,
    Request,
    Style,
    is_form,
    is_json,
    is_multipart,
    variable_name,
)
from ...._contracts.schema.places import Place
from ...._contracts.schema.schema import Schema
from .routes import matches, narrower, route_of
from .styles import Escape, Unsendable, as_text, in_place, json_text, pairs, spreads

_PLAIN, _AS_JSON = Style(), Style(content_type="application/json")
_HEADERS = {
    "accept": "application/json, */*;q=0.5",
    "accept-encoding": "gzip",
    "user-agent": "toolcheck",
}
# A server strips the spaces around a header, so " admin" would arrive as "admin".
_NOT_IN_A_HEADER = re.compile(r"[\x00-\x1f\x7f]|^\s|\s$")
# Some servers drop what follows a semicolon before they resolve `..`.
_DOT_SEGMENT = re.compile(r"(^|[/\\])\.\.?($|[/\\;])")

_escape: Escape = partial(quote, safe="")
_escape_cookie: Escape = partial(quote, safe="!#$&'()*+/:<=>?@[]^`{|}")


class Supplied(NamedTuple):
    """What the host adds to a request. It wins over an argument that goes to the same place."""

    base_url: str
    headers: Mapping[str, str]
    values: Mapping[tuple[Location, str], str]


class Builder:
    """Makes the requests of one contract."""

    def __init__(
        self,
        request: Request,
        parameters: dict[str, Any],
        allows_slashes: bool,
        routes: Collection[str],
    ) -> None:
        self._request, self._places, self._routes = request, request.places, routes
        self._parameters, self._allows_slashes = parameters, allows_slashes

    def build(self, args: Mapping[str, Any], supplied: Supplied) -> httpx2.Request:
        """Raises `Unsendable`."""
        sent: dict[Location, dict[str, tuple[Any, Style]]] = {}
        for argument, (place, name) in self._places.items():
            if args.get(argument) is not None:
                style = self._request.styles.get(argument, _PLAIN)
                sent.setdefault(place, {})[name] = args[argument], style
        for (place, name), value in supplied.values.items():
            sent.setdefault(place, {})[name] = value, _PLAIN
        path, _, fixed_query = self._path(sent.get("path", {})).partition("?")
        for other in self._narrower_routes:
            if matches(other, f"{self._request.method} {path}"):
                raise Unsendable("http.other_route", name=", ".join(self._request.path))
        query = self._pairs("query", sent.get("query", {}), _escape)
        query_text = "&".join(filter(None, [fixed_query, *map("=".join, query)]))
        headers = self._headers(sent, supplied.headers)
        hosts_fields = {
            name: v for name, (v, _) in (sent.get("json") or sent.get("form", {})).items()
        }
        body = self._body(args, hosts_fields)
        if "files" in body:
            headers.pop("content-type", None)  # httpx writes it, with the boundary
        elif body:
            headers["content-type"] = self._content_type.encode()
        url = supplied.base_url + path + "?" * bool(query_text) + query_text
        try:
            return httpx2.Request(self._request.method, url, headers=[*headers.items()], **body)  # type: ignore[arg-type]
        except httpx2.InvalidURL:
            raise Unsendable("http.too_long") from None

    @cached_property
    def _narrower_routes(self) -> list[str]:
        return narrower(route_of(dict(self._request)), self._routes)

    @property
    def _content_type(self) -> str:
        stated = self._request.content_type or "*"
        return (
            stated if "*" not in stated else "application/json" if is_json(stated) else "text/plain"
        )

    def _path(self, values: Mapping[str, tuple[Any, Style]]) -> str:
        def filled(variable: re.Match[str]) -> str:
            name = variable_name(variable[1], values)
            text = in_place(name, *values[name], _escape) if name in values else ""
            if not text or _DOT_SEGMENT.search(unquote(text)):
                raise Unsendable("http.segment", name=name)
            # Starlette, Flask and many proxies unescape a path before they route it.
            if not self._allows_slashes and ("%2F" in text or "%5C" in text):
                raise Unsendable("http.slash", name=name)
            return text

        return PATH_VARIABLE.sub(filled, self._request.template)

    def _headers(
        self, sent: Mapping[Location, Mapping[str, tuple[Any, Style]]], own: Mapping[str, str]
    ) -> dict[str, bytes]:
        headers = _HEADERS | {
            name.lower(): in_place(name, value, style, str)
            for name, (value, style) in sent.get("header", {}).items()
            if name.lower() not in TRANSPORT_HEADERS
        }
        headers |= {name.lower(): value for name, value in own.items()}
        if cookies := self._pairs("cookie", sent.get("cookie", {}), _escape_cookie):
            earlier = headers["cookie"].split("; ") if "cookie" in headers else []
            taken = {cookie.partition("=")[0] for cookie in earlier}
            added = (f"{name}={text}" for name, text in cookies if name not in taken)
            headers["cookie"] = "; ".join([*earlier, *added])
        for name in (name for name, value in headers.items() if _NOT_IN_A_HEADER.search(value)):
            raise Unsendable("http.header", name=name)
        return {name: value.encode() for name, value in headers.items()}

    def _pairs(
        self, place: Location, values: Mapping[str, tuple[Any, Style]], escape: Escape
    ) -> list[tuple[str, str]]:
        found = []
        for name, (value, style) in values.items():
            if spreads(value, style):
                others = {*values, *self._names_in(place)} - {name}
                if not {*map(_stem, others)}.isdisjoint(map(_stem, value)) or any(
                    place == "cookie" and "=" in key for key in value
                ):
                    raise Unsendable("http.taken", name=name)
            found += pairs(name, value, style, escape)
        return found

    def _names_in(self, place: Location) -> list[str]:
        """Every name that means something there, whether or not this call gives it a value."""
        request = self._request
        names = [*request.credentials, *re.findall(r"[?&]([^=&]+)", request.template)]
        if place == "form":
            return [*names, *self._parameters.get("properties", ())]
        return [*names, *(name for at, name in self._places.values() if at == place)]

    def _body(self, args: Mapping[str, Any], hosts_fields: Mapping[str, str]) -> dict[str, Any]:
        """The keywords that give httpx the body."""
        request, media_type = self._request, self._content_type
        whole = request.body_argument
        if request.content_type is None or (whole and whole not in args):
            return {}
        body = args[whole] if whole else {k: v for k, v in args.items() if k not in self._places}
        if request.optional_body and body == {} and not hosts_fields:
            return {}
        if isinstance(body, dict):
            body = {**body, **hosts_fields}
        if is_json(media_type):
            return {
                "content": json_text(body, self._takes_text, (whole,) if whole else ()).encode()
            }
        if is_form(media_type) and isinstance(body, dict):
            return self._form(body)
        if isinstance(body, dict | list) or body is None or is_multipart(media_type):
            raise Unsendable("http.shape", name=whole or "body", type=media_type)
        return {"content": as_text(body).encode()}

    def _form(self, body: Mapping[str, Any]) -> dict[str, Any]:
        # Unless the document says otherwise, a field that is an object is written as JSON.
        fields = {
            name: (v, self._request.encoding.get(name, _AS_JSON if type(v) is dict else _PLAIN))
            for name, v in body.items()
        }
        if not is_multipart(self._content_type):
            return {
                "content": "&".join(map("=".join, self._pairs("form", fields, _escape))).encode()
            }
        types = {name: style.content_type for name, (_, style) in fields.items()}
        parts = self._pairs("form", fields, str)
        return {"files": [(name, (None, text.encode(), types.get(name))) for name, text in parts]}

    def _takes_text(self, path: JsonPath) -> bool:
        place = Place.root(Schema(self._parameters), wide=True)
        for step in path:
            place = place.at(step)
        return any("string" in node.get("type", ()) for node in place.nodes)


def _stem(name: str) -> str:
    """To one server or another, `User[id]` sets `user`."""
    return name.partition("[")[0].casefold()
