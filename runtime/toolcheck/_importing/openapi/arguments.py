"""An operation's parameters and body as one closed object."""

import re
from collections import Counter
from typing import Any, NamedTuple

from ..._schema.walk import CONSTRAINTS
from ..._text.strings import unused
from ..batch import Unsupported
from ..keywords import is_secret
from . import bodies
from .credentials import Credentials
from .document import ApiDocument, listed, members, text
from .schemas import Schemas

_LOCATIONS = ("path", "query", "header", "cookie")
# OpenAPI says to ignore a parameter for one of these headers.
_IGNORED_HEADERS = ("accept", "content-type")


class _Parameter(NamedTuple):
    location: str
    name: str
    schema: Any
    is_required: bool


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
        properties, required = {}, []
        for location, name, schema, is_required in parameters:
            argument = name
            if uses[name] > 1:
                argument = unused(f"{location}_{name}", {*uses, *properties}, "_")
                self.notes.append(
                    f"the {location} parameter {name} is called {argument}, since the name is taken"
                )
            properties[argument] = schema
            required += [argument] * is_required
            self.request.setdefault(location, {})[argument] = name
        properties |= self._properties
        for name in (name for name in properties if is_secret(name)):
            if isinstance(properties[name], dict) and "enum" not in properties[name]:
                properties[name] = {"x-sensitive": True, **properties[name]}
                self.notes.append(
                    f"{name} is marked x-sensitive; if the host holds it, take it out"
                )
        schema = {"type": "object", "properties": properties, "required": required + self._required}
        if not schema["required"]:
            del schema["required"]
        relations = (
            {"allOf": self._relations} if len(self._relations) > 1 else dict(*self._relations)
        )
        return {**schema, **relations, "additionalProperties": False}

    def _parameters(self, path: str, stated: list[Any]) -> list[_Parameter]:
        # A name in the path that the document forgot to declare is needed all the same.
        found: dict[tuple[str, str], dict[str, Any]] = {
            ("path", name): {"name": name, "schema": {"type": "string"}}
            for name in re.findall(r"\{([^{}]+)\}", path)
        }
        for entry in stated:
            parameter = self._document.resolved(entry, "a parameter")
            location, name = text(parameter, "in"), text(parameter, "name")
            if location not in _LOCATIONS or not name:
                raise Unsupported(f"a parameter needs a name, and one of {', '.join(_LOCATIONS)}")
            found[location, name.lower() if location == "header" else name] = parameter
        return [
            _Parameter(
                location,
                text(parameter, "name"),
                self._parameter_schema(parameter),
                location == "path" or parameter.get("required") is True,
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
        self.request["content_type"] = media_type
        fields = bodies.fields_of(self._document, schema)
        is_family = any("discriminator" in part for part in self._heads(schema))
        if fields is None or is_family:
            self._add_whole_body(body, schema, media_type)
            return
        # Many documents leave `required` out of a body that is plainly needed.
        is_optional = body.get("required") is False or (is_optional and not body.get("required"))
        self._add_fields(fields, self._schemas.unsent(schema, "request"), media_type, is_optional)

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

    def _add_whole_body(self, body: dict[str, Any], schema: Any, media_type: str) -> None:
        if bodies.is_form(media_type):
            parts = self._document.conjuncts(schema)
            branches = [
                b for part in parts for key in ("anyOf", "oneOf") for b in listed(part, key)
            ]
            parts += [part for branch in branches for part in self._document.conjuncts(branch)]
            for name, member in (m for part in parts for m in members(part, "properties").items()):
                if bodies.is_file(self._document, member):
                    raise Unsupported(f"its body is a file upload ({media_type}, in {name})")
        if isinstance(schema, dict) and text(body, "description"):
            schema = {"description": text(body, "description"), **schema}
        self._properties["body"] = self._convert(schema, "body")
        self._required += ["body"] * (body.get("required") is True)
        self.request["body_argument"] = "body"

    def _add_fields(
        self, fields: bodies.Fields, unsent: frozenset[str], media_type: str, is_optional: bool
    ) -> None:
        location = "form" if bodies.is_form(media_type) else "json"
        files = [
            n
            for n, s in fields.properties.items()
            if location == "form" and bodies.is_file(self._document, s)
        ]
        if files and (set(files) & set(fields.required) or len(files) == len(fields.properties)):
            raise Unsupported(f"its body is a file upload ({media_type}, in {', '.join(files)})")
        if files:
            self.notes.append(
                f"a model cannot send a file, so these are left out: {', '.join(files)}"
            )
        for name, schema in fields.properties.items():
            if not (name in unsent or name in files or self._is_credential(location, name, schema)):
                self._properties[name] = self._convert(schema, name)
        required = [name for name in fields.required if name in self._properties]
        relations = [self._convert(relation, "the body") for relation in fields.relations]
        if not is_optional:
            self._required, self._relations = required, relations
        elif relations:
            # The body may be left out. Once any field of it is given, all of its rules hold.
            rules = {"allOf": relations, "required": required}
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

    def _is_credential(self, location: str, name: str, described: Any) -> bool:
        holds = self._credentials.holds(location, name, described)
        if holds:
            self.notes.append(f"{name} ({location}) is a credential: the handler must supply it")
        return holds

    def _convert(self, schema: Any, name: str) -> Any:
        notes: list[str] = []
        converted = self._schemas.convert(schema, "request", notes)
        self.notes += [f"{name}: {note}" for note in notes]
        return converted
