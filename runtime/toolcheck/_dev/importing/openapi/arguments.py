"""An operation's parameters and body as one closed object."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

from ...._base.text.strings import unused
from ...._contracts.schema.walk import CONSTRAINTS
from ..batch import Unsupported
from . import bodies
from .credentials import Credentials
from .document import ApiDocument, listed, members, text
from .schemas import Schemas

_LOCATIONS = ("path", "query", "header", "cookie")
# OpenAPI says to ignore a parameter for one of these headers.
_IGNORED_HEADERS = ("accept", "content-type")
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

    def __init__(self, document: ApiDocument, schemas: Schemas, credentials: Credentials) -> None:
        self._document, self._schemas, self._credentials = document, schemas, credentials
        self._properties: dict[str, Any] = {}
        self._required: list[str] = []
        self._relations: list[dict[str, Any]] = []
        self.request: dict[str, Any] = {}
        self.notes: list[str] = []

    def build(self, path: str, item: dict[str, Any], operation: dict[str, Any]) -> dict[str, Any]:
        """The schema of the arguments. Raises `Unsupported` if the operation cannot be called."""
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
        found: dict[tuple[str, str], dict[str, Any]] = {
            ("path", name): {"name": name, "schema": {"type": "string"}}
            for name in _names_in(path, {text(parameter, "name") for parameter in parameters})
        }
        for parameter in parameters:
            location, name = text(parameter, "in"), text(parameter, "name")
            if location not in _LOCATIONS:
                places = ", ".join(_LOCATIONS)
                raise Unsupported(f'the parameter {name} is in "{location}", and not in {places}')
            if name:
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
            if not (location == "header" and name in _IGNORED_HEADERS)
            and not self._is_credential(location, text(parameter, "name"), parameter)
        ]

    def _parameter_schema(self, parameter: dict[str, Any]) -> Any:
        content = next(iter(members(parameter, "content").values()), None)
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
        if not (content := members(body, "content")):
            return
        media_type, stated = bodies.choose_content(self._document, content)
        schema, is_optional = bodies.without_null(stated)
        location = "form" if bodies.is_form(media_type) else "json"
        self.request["content_type"] = media_type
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
            if self._is_credential(location, name, member):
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
            if not (name in files or self._is_credential(location, name, schema)):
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

    def _is_credential(self, location: str, name: str, described: Any) -> bool:
        holds = self._credentials.holds(location, name, described)
        if holds:
            self.notes.append(f"{name} ({location}) is a credential: the handler must supply it")
            self.request.setdefault("credentials", {})[name] = location
        return holds

    def _convert(self, schema: Any, name: str, hidden: Iterable[str] = ()) -> Any:
        notes: list[str] = []
        converted = self._schemas.convert(schema, "request", notes, hidden)
        self.notes += [f"{name}: {note}" for note in notes]
        return self._schemas.marked(name, schema, converted)


def _names_in(path: str, declared: set[str]) -> list[str]:
    """The variables of a path, without a router's own syntax such as `{id:\\d+}` or `{+rest}`."""
    variables = re.findall(r"\{((?:[^{}]|\{[^{}]*\})+)\}", path)
    bare = (re.split("[:=]", variable)[0].strip(" +*?") for variable in variables)
    return [v if v in declared else name or v for v, name in zip(variables, bare, strict=True)]


def _style_of(parameter: dict[str, Any]) -> dict[str, Any]:
    """How a list or an object is written in the request, where the document says so."""
    style: dict[str, Any] = {
        key: parameter[key] for key in ("style", "explode") if key in parameter
    }
    if content := members(parameter, "content"):
        return {"content_type": next(iter(content))}
    is_scalar = text(parameter.get("schema"), "type") in ("string", "integer", "number", "boolean")
    return {} if is_scalar and style.get("style", "form") in ("form", "simple") else style
