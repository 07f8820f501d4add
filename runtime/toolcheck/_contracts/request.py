"""`x-openapi`: the HTTP request that a contract stands for."""

import re
from collections.abc import Collection, Mapping
from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, Field

Location: TypeAlias = Literal["path", "query", "header", "cookie", "form", "json"]
_StyleName: TypeAlias = Literal[
    "simple", "label", "matrix", "form", "cookie", "spaceDelimited", "pipeDelimited", "deepObject"
]

PLACES: tuple[Location, ...] = ("path", "query", "header", "cookie")
PATH_VARIABLE = re.compile(r"\{((?:[^{}]|\{[^{}]*\})+)\}")
#: These say where a request goes, how it is framed and what it holds. No argument sets one.
TRANSPORT_HEADERS = frozenset(
    {"host", "content-length", "transfer-encoding", "connection", "upgrade", "expect"}
    | {"accept", "accept-encoding", "content-type", "content-encoding"}
)


class Style(BaseModel, frozen=True, extra="forbid"):
    """How a value is written: by OpenAPI's `style` and `explode`, or as a document of its own."""

    style: _StyleName | None = None
    explode: bool | None = None
    content_type: str | None = None


class Request(BaseModel, frozen=True, extra="forbid"):
    """`path`, `query`, `header` and `cookie` give each argument's name in the request."""

    method: Annotated[str, Field(pattern=r"^[A-Za-z-]+$")]
    url: Annotated[str, Field(pattern=r"^[/#?]|^$")]
    #: An address with an origin of its own, or a path from the API's base address.
    server: str = ""
    path: Mapping[str, str] = {}
    query: Mapping[str, str] = {}
    header: Mapping[str, str] = {}
    cookie: Mapping[str, str] = {}
    styles: Mapping[str, Style] = {}
    content_type: str | None = None
    body_argument: str | None = None
    optional_body: bool = False
    #: The styles of a form's fields.
    encoding: Mapping[str, Style] = {}
    credentials: Mapping[str, Location] = {}
    idempotency_key: Mapping[str, Location] = {}

    @property
    def template(self) -> str:
        """A `#suffix` is how a document gives one path several operations. It is not sent."""
        return self.url.partition("#")[0]

    @property
    def places(self) -> dict[str, tuple[Location, str]]:
        """Where each argument that is no part of the body goes, and under which name."""
        return {
            argument: (place, name)
            for place in PLACES
            for argument, name in getattr(self, place).items()
        }


def variable_name(variable: str, declared: Collection[str]) -> str:
    """A path's variable, without a router's own syntax such as `{id:\\d+}` or `{+rest}`."""
    bare = re.split("[:=]", variable)[0].strip(" +*?")
    return variable if variable in declared else bare or variable


def essence(media_type: str) -> str:
    return media_type.partition(";")[0].strip().lower()


def is_json(media_type: str) -> bool:
    return essence(media_type).endswith(("/json", "+json", "/*"))


def is_multipart(media_type: str) -> bool:
    return essence(media_type).startswith("multipart/")


def is_form(media_type: str) -> bool:
    return essence(media_type) == "application/x-www-form-urlencoded" or is_multipart(media_type)
