"""An operation's parameters and body as one closed object."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...._base.text.strings import unused, words
from ...._contracts.request import (
    PATH_VARIABLE,
    PLACES,
    TRANSPORT_HEADERS,
    is_form,
    is_json,
    variable_name,
)
from ...._contracts.schema.walk import CONSTRAINTS
from ..batch import Unsupported
from . import bodies
from .credentials import Credentials
from .document import ApiDocument, listed, members, text
from .schemas import Schemas

# This matches a name's words, in lower case and joined by single spaces.
_IDEMPOTENCY_KEY = re.compile(r"idempoten(cy|ce|t) ?(key|token|id)")
# Up to this many fields, an optional body names for each field the others that it needs.
_FEW_FIELDS = 30


class _Parameter(NamedTuple):
    location: str
    name: str
    schema: Any
    is_required: bool
    style: dict[str, Any]


class Arguments:
    """Builds `schema`, and `request`, which says where in the HTTP request each argument goes."""

    def __init__(
        self, document: ApiDocument, schemas: Schemas, credentials: Credentials, method: str
    ) -> None:
        self._method = method
        self._document, self._schemas, self._credentials = document, schemas, credentials
        self._properties: dict[str, Any] = {}
        self._required: list[str] = []
        self._relations: list[dict[str, Any]] = []
        self.request: dict[str, Any] = {}
        self.notes: list[str] = []

    def build(self, path: str, item: dict[str, Any], operation: dict[str, Any]) -> dict[str, Any]:
        """The schema of the arguments. Raises `Unsupported` if the operation cannot be called."""
        if keys := self._credentials.api_keys(operation):
            self.request["credentials"] = keys
        parameters = self._parameters(
            path, [*listed(item, "parameters"), *listed(operation, "parameters")]
        )
        if operation.get("requestBody") is not None:
            self._add_body(self._document.resolved(operation["requestBody"], "the request body"))
        uses = Counter([*self._properties, *(parameter.name for parameter in parameters)])
        properties, required = dict[str, Any](), []
        for location, name, schema, is_required, style in parameters:
            argument = name
            if uses[name] > 1:
                argument = unused(f"{location}_{name}", {*uses, *properties}, "_")
                self.notes.append(
                    f"the {location} parameter {name} is called {argument}, since the name is taken"
                )
            properties[argument] = schema
            required += [argument] * is_required
            self.request.setdefault(location, {})[argument] = name
            if style:
                self.request.setdefault("styles", {})[argument] = style
        properties |= self._properties
        self.notes += [
            f"{name} is marked x-sensitive; if the host holds it, take it out"
            for name, member in properties.items()
            if isinstance(member, dict) and member.get("x-sensitive")
        ]
        schema = {"type": "object", "properties": properties, "required": required + self._required}
        if not schema["required"]:
            del schema["required"]
        relations = (
            {"allOf": self._relations} if len(self._relations) > 1 else dict(*self._relations)
        )
        return {**schema, **relations, "additionalProperties": False}

    def _parameters(self, path: str, stated: list[Any]) -> list[_Parameter]:
        parameters = [self._document.resolved(entry, "a parameter") for entry in stated]
        # A name in the path that the document forgot to declare is needed all the same.
        declared = {text(parameter, "name") for parameter in parameters}
        names = (variable_name(variable, declared) for variable in PATH_VARIABLE.findall(path))
        found: dict[tuple[str, str], dict[str, Any]] = {
            ("path", name): {"name": name, "schema": {"type": "string"}} for name in names
        }
        for parameter in parameters:
            location, name = text(parameter, "in"), text(parameter, "name")
            if location not in PLACES:
                places = ", ".join(PLACES)
                raise Unsupported(f'the parameter {name} is in "{location}", and not in {places}')
            if location == "path" and name and (location, name) not in found:
                self.notes.append(
                    f"the parameter {name} is left out, since the path does not have it"
                )
            elif name:
                found[location, name.lower() if location == "header" else name] = parameter
            else:
                self.notes.append(f"a {location} parameter without a name is left out")
        return [
            _Parameter(
                location,
                text(parameter, "name"),
                self._parameter_schema(parameter),
                location == "path" or parameter.get("required") is True,
                _style_of(parameter),
            )
            for (location, name), parameter in found.items()
            if not (location == "header" and name in TRANSPORT_HEADERS)
            and not self._is_the_hosts(location, text(parameter, "name"), parameter)
        ]

    def _parameter_schema(self, parameter: dict[str, Any]) -> Any:
        content = next(iter(self._document.content(parameter).values()), None)
        stated = parameter.get("schema", members(content, "schema"))
        if not isinstance(stated, dict):
            return self._convert(stated, parameter["name"])
        beside = {
            k: parameter[k] for k in ("description", "example", "deprecated") if parameter.get(k)
        }
        own = {key: value for key, value in stated.items() if key != "default"}
        schema = self._convert({**own, **beside}, parameter["name"])
        return schema if stated.get("default") is None else {**schema, "default": stated["default"]}

    def _add_body(self, body: dict[str, Any]) -> None:
        if not (content := self._document.content(body)):
            return
        media_type, stated = bodies.choose_content(self._document, content)
        schema, is_optional = bodies.without_null(stated)
        location = "form" if is_form(media_type) else "json"
        self.request["content_type"] = media_type
        if location == "form" and (encoding := _encoding_of(content[media_type])):
            self.request["encoding"] = encoding
        fields = bodies.fields_of(self._document, schema)
        is_family = any("discriminator" in part for part in self._heads(schema))
        if fields is None or is_family:
            self._add_whole_body(body, schema, location)
            return
        shown = bodies.fields_in_examples(self._document, content[media_type])
        for name in (name for name in shown if name not in fields.properties):
            fields.properties[name] = shown[name]
            self.notes.append(f"{name} stands only in an example: describe it, or take it out")
        is_optional |= bool(members(schema, "default"))
        # Many documents leave `required` out of a body that is plainly needed.
        is_optional = body.get("required") is False or (is_optional and not body.get("required"))
        if is_optional:
            self.request["optional_body"] = True
        self._add_fields(fields, self._schemas.unsent(schema, "request"), location, is_optional)

    def _heads(self, schema: Any) -> list[dict[str, Any]]:
        """A schema and what it is only another name for, but not what it extends."""
        heads = []
        for part in self._document.conjuncts(schema):
            heads.append(part)
            is_alias = CONSTRAINTS & part.keys() == {"$ref"} or (
                part is schema
                and CONSTRAINTS & part.keys() == {"allOf"}
                and len(listed(part, "allOf")) == 1
            )
            if not is_alias:
                break
        return heads

    def _add_whole_body(self, body: dict[str, Any], schema: Any, location: str) -> None:
        credentials = set()
        parts = self._document.alternatives(schema)
        for name, member in (f for part in parts for f in members(part, "properties").items()):
            if location == "form" and bodies.is_file(self._document, member):
                raise self._upload([name])
            if self._is_the_hosts(location, name, member):
                credentials.add(name)
        if isinstance(schema, dict) and text(body, "description"):
            schema = {"description": text(body, "description"), **schema}
        self._properties["body"] = self._convert(schema, "body", credentials)
        self._required += ["body"] * (body.get("required") is True)
        self.request["body_argument"] = "body"

    def _add_fields(
        self, fields: bodies.Fields, unsent: frozenset[str], location: str, is_optional: bool
    ) -> None:
        sent = {name: schema for name, schema in fields.properties.items() if name not in unsent}
        files = [
            n for n, s in sent.items() if location == "form" and bodies.is_file(self._document, s)
        ]
        if files and (set(files) & set(fields.required) or len(files) == len(sent)):
            raise self._upload(files)
        for names, why in ((files, "a model cannot send a file"), (unsent, "they are readOnly")):
            if names:
                self.notes.append(f"these are left out, since {why}: {', '.join(sorted(names))}")
        for name, schema in sent.items():
            if not (name in files or self._is_the_hosts(location, name, schema)):
                self._properties[name] = self._convert(schema, name)
        # A rule that asks for one of these is met by the host. One that asks for a file is not.
        supplied = fields.properties.keys() - self._properties.keys() - {*files}
        required = [name for name in fields.required if name in self._properties]
        relations = [self._convert(r, "the body", supplied) for r in fields.relations]
        if not is_optional:
            self._required, self._relations = required, relations
        elif relations or (required and len(self._properties) > _FEW_FIELDS):
            # The body may be left out. Once any field of it is given, all of its rules hold.
            rules = {"required": required} | ({"allOf": relations} if relations else {})
            self._relations = [
                {"if": {"properties": dict.fromkeys(self._properties, False)}, "else": rules}
            ]
        elif needs := {
            n: rest for n in self._properties if (rest := [r for r in required if r != n])
        }:
            self._relations = [{"dependentRequired": needs}]
        if fields.is_open:
            self.notes.append(
                "the body takes fields beyond those it names, and the contract does not"
            )

    def _upload(self, files: list[str]) -> Unsupported:
        media_type = self.request["content_type"]
        return Unsupported(f"its body is a file upload ({media_type}, in {', '.join(files)})")

    def _is_the_hosts(self, location: str, name: str, described: Any) -> bool:
        """Whether a value is one that the host supplies, and no model."""
        if _is_idempotency_key(location, name, self._method):
            kind, note = "idempotency_key", "is left out: ctx.idempotency_key goes there"
        elif self._credentials.holds(location, name, described):
            kind, note = "credentials", "is a credential: the host must supply it"
        else:
            return False
        self.notes.append(f"{name} ({location}) {note}")
        self.request.setdefault(kind, {})[name] = location
        return True

    def _convert(self, schema: Any, name: str, hidden: Iterable[str] = ()) -> Any:
        notes: list[str] = []
        converted = self._schemas.convert(schema, "request", notes, hidden)
        self.notes += [f"{name}: {note}" for note in notes]
        return self._schemas.marked(name, schema, converted)


def _is_idempotency_key(location: str, name: str, method: str) -> bool:
    """A model would invent a new key for each retry, and the API would act on each."""
    spelling = " ".join(words(name))
    if location == "header":
        return bool(_IDEMPOTENCY_KEY.search(spelling))
    # In a path or a search, or as `original_idempotency_key`, it names another request.
    return location != "path" and method != "GET" and bool(_IDEMPOTENCY_KEY.fullmatch(spelling))


def _encoding_of(media: dict[str, Any]) -> dict[str, Any]:
    """The styles of a form's fields. A `style` or an `explode` overrides a `contentType`."""
    encoding: dict[str, Any] = {}
    for name in members(media, "encoding"):
        stated = members(media["encoding"], name)
        if style := {key: stated[key] for key in ("style", "explode") if key in stated}:
            encoding[name] = style
        elif is_json(kind := text(stated, "contentType")) and "*" not in kind:
            encoding[name] = {"content_type": kind}
    return encoding


def _style_of(parameter: dict[str, Any]) -> dict[str, Any]:
    """How a list or an object is written in the request, where the document says so."""
    style: dict[str, Any] = {
        key: parameter[key] for key in ("style", "explode") if key in parameter
    }
    if content := members(parameter, "content"):
        return {"content_type": next(iter(content))}
    is_scalar = text(parameter.get("schema"), "type") in ("string", "integer", "number", "boolean")
    return {} if is_scalar and style.get("style", "form") in ("form", "simple") else style
