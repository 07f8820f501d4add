"""pydantic's types as schemas that enforce what pydantic does, where its own only describe it."""

import re
from decimal import Decimal
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from ...._base.text.decimals import DECIMAL_PATTERN, exact_amount, plain_number
from ...._base.text.jsontext import JsonPath
from ...._contracts.schema.schema import KNOWN_FORMATS
from ...._contracts.schema.walk import ASSERTIONS, BOUNDS, rebuild
from ..keywords import or_null, without_faults

# RFC 3339, and so the formats of JSON Schema, demand an offset. Python's types do without.
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?"
_OFFSET = r"([Zz]|[+-]([01][0-9]|2[0-3]):[0-5][0-9])"
_LOCAL_TIME = rf"^[0-9]{{4}}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T{_CLOCK}$"
# pydantic's names for bounds, which it leaves in a schema where a bound stands outside a union.
_BOUND_NAMES = dict(zip(("ge", "gt", "le", "lt", "multiple_of"), BOUNDS, strict=True))
_KEPT_FORMATS = KNOWN_FORMATS | {"decimal", "password"}
_READING_ORDER = (
    "$ref",
    "type",
    "description",
    *ASSERTIONS,
    "properties",
    "required",
    "additionalProperties",
)
_SCALARS = ("string", "integer", "number", "boolean")


def schema_of(core: Any, mode: JsonSchemaMode, notes: list[str]) -> dict[str, Any]:
    """From a core schema, that of arguments (`validation`) or of a result (`serialization`)."""
    schema = _Generator().generate(core, mode)
    tidy: dict[str, Any] = _tidy(schema, mode == "validation", "", notes)
    if set(tidy) == {"$ref", "$defs"}:
        # A recursive model is a reference to itself, and providers want an object at the top.
        return {**tidy["$defs"][tidy["$ref"].rpartition("/")[2]], "$defs": tidy["$defs"]}
    return tidy


class _Generator(GenerateJsonSchema):
    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def emit_warning(self, kind: Any, detail: str) -> None:
        """A default that JSON cannot hold is listed among the differences instead."""

    def get_default_value(self, schema: Any) -> Any:
        is_empty = schema.get("default_factory") in (list, dict, set, tuple)
        return schema["default_factory"]() if is_empty else super().get_default_value(schema)

    def str_schema(self, schema: Any) -> Any:
        config = self._config.config_dict
        limits = {key: config.get(f"str_{key}") for key in ("min_length", "max_length")}
        return super().str_schema({k: v for k, v in limits.items() if v} | schema)

    def decimal_schema(self, schema: Any) -> Any:
        if self.mode == "serialization":
            return {"type": "string", "format": "decimal"}
        bounds = {name: schema[key] for key, name in _BOUND_NAMES.items() if key in schema}
        limits: list[dict[str, Any]] = [bounds]
        if (places := schema.get("decimal_places")) is not None:
            limits.append({"multipleOf": Decimal(10) ** -places})
            if "max_digits" in schema:
                limit = 10 ** (schema["max_digits"] - places)
                if not bounds.keys() & {"minimum", "exclusiveMinimum"} or _passes(bounds, -limit):
                    limits.append({"exclusiveMinimum": -limit})
                if not bounds.keys() & {"maximum", "exclusiveMaximum"} or _passes(bounds, limit):
                    limits.append({"exclusiveMaximum": limit})
        node = {"type": ["number", "string"], "format": "decimal", "pattern": DECIMAL_PATTERN}
        return _with_all(node, [{k: _number(v) for k, v in part.items()} for part in limits])

    def datetime_schema(self, schema: Any) -> Any:
        local, zoned = {"type": "string", "pattern": _LOCAL_TIME}, super().datetime_schema(schema)
        if schema.get("tz_constraint") == "naive":
            return local
        # A result is checked after the write, so one without an offset must not be refused.
        is_either = self.mode == "serialization" and "tz_constraint" not in schema
        return {"anyOf": [zoned, local]} if is_either else zoned

    def time_schema(self, schema: Any) -> Any:
        if schema.get("tz_constraint") not in (None, "naive"):
            return super().time_schema(schema)
        offset = "" if "tz_constraint" in schema else f"{_OFFSET}?"
        return {"type": "string", "pattern": f"^{_CLOCK}{offset}$", "examples": ["14:30"]}

    def timedelta_schema(self, schema: Any) -> Any:
        # The format has no sign and no fraction of a second, which a result may have.
        node = super().timedelta_schema(schema)
        return {"type": node["type"]} if self.mode == "serialization" else node

    def uuid_schema(self, schema: Any) -> Any:
        node = {"type": "string", "format": "uuid"}
        if "version" in schema:
            node["pattern"] = f"^.{{14}}{schema['version']}.{{4}}[89abAB]"
        return node

    def url_schema(self, schema: Any) -> Any:
        node = super().url_schema(schema)
        if schemes := schema.get("allowed_schemes"):
            names = "|".join(re.sub(r"[+.]", r"\\\g<0>", name) for name in schemes)
            node["pattern"] = f"^({names})://."
        return node

    def dict_schema(self, schema: Any) -> Any:
        node = super().dict_schema(schema)
        if "patternProperties" in node:
            node["additionalProperties"] = False
        if schema.get("keys_schema", {}).get("type") == "int":
            node["propertyNames"] = {"pattern": "^-?[0-9]+$"}
        return node

    def tagged_union_schema(self, schema: Any) -> Any:
        node = super().tagged_union_schema(schema)
        # pydantic needs the tag to choose a branch, even where the branch has a default for it.
        tag = node.pop("discriminator", {}).get("propertyName")
        branches = node.pop("oneOf")
        is_needed = tag and self.mode == "validation"
        return {"anyOf": [{**b, "required": [tag]} if is_needed else b for b in branches]}


def _passes(bounds: dict[str, Any], value: int) -> bool:
    """Whether `value`, or the numbers next to it, lie within the bounds."""
    lower = (bounds[key] for key in ("minimum", "exclusiveMinimum") if key in bounds)
    upper = (bounds[key] for key in ("maximum", "exclusiveMaximum") if key in bounds)
    return all(bound <= value for bound in lower) and all(bound >= value for bound in upper)


def _with_all(node: dict[str, Any], parts: list[dict[str, Any]]) -> dict[str, Any]:
    for part in parts:
        is_new = all(node.get(keyword, value) == value for keyword, value in part.items())
        node = node | part if is_new else {**node, "allOf": [*node.get("allOf", ()), part]}
    return node


def _number(value: Any) -> Any:
    amount = exact_amount(value)
    number = None if amount is None else plain_number(amount)
    return float(amount) if number is None and amount is not None else number


def _tidy(node: Any, is_argument: bool, label: str, notes: list[str]) -> Any:
    """A schema without what only lengthens it. Objects among the arguments are closed."""
    if not isinstance(node, dict):
        return node

    def tidy_child(path: JsonPath, child: Any) -> Any:
        inner = f"{label}.{path[1]}".lstrip(".") if path[0] in ("properties", "$defs") else label
        return _tidy(child, is_argument, inner, notes)

    node = {key: value for key, value in node.items() if key not in ("title", "readOnly")}
    for key in _BOUND_NAMES.keys() & node.keys():
        if (bound := _number(node.pop(key))) is not None:
            node[_BOUND_NAMES[key]] = bound
    if node.keys() & BOUNDS and (bounded := _numbers_only(node)) != node:
        node = bounded
        notes.append(f'{label}: text such as "5" is now refused, since only a number has bounds')
    if is_argument and node.keys() & BOUNDS and any(map(_is_text, node.get("anyOf", ()))):
        notes.append(f"{label}: any text now passes, since only a number has bounds")
    node = rebuild(node, tidy_child)
    if re.fullmatch(r"uuid\d", str(node.get("format"))):
        node["format"] = "uuid"
    if node.get("format") not in _KEPT_FORMATS:
        node.pop("format", None)
    if is_argument and "properties" in node:
        node.setdefault("additionalProperties", False)
    node = _with_usable_default(_short_nullable(node), is_argument)
    node, left_out = without_faults(node)
    notes += [f"{label or 'arguments'}: {note}" for note in left_out if is_argument]
    if not node.get("properties", True) and node.get("additionalProperties") is not False:
        del node["properties"]
    return {key: node[key] for key in (*_READING_ORDER, *node) if key in node}


def _is_text(branch: Any) -> bool:
    return isinstance(branch, dict) and branch.get("type") == "string"


def _numbers_only(node: dict[str, Any]) -> dict[str, Any]:
    """To a schema, a bound says nothing of text: "-5" would pass a minimum of 0."""
    if node.get("format") == "decimal" and node.get("pattern") == DECIMAL_PATTERN:
        return {**{key: value for key, value in node.items() if key != "pattern"}, "type": "number"}
    if "anyOf" in node:
        return {**node, "anyOf": [_numbers_only(branch) for branch in node["anyOf"]]}
    return node


def _short_nullable(node: dict[str, Any]) -> dict[str, Any]:
    """A union of one scalar and null, as one schema with two types."""
    branches = node.get("anyOf", ())
    if len(branches) != 2 or branches[1] != {"type": "null"} or branches[0] in (True, False):
        return node
    outer = {key: value for key, value in node.items() if key != "anyOf"}
    if branches[0].get("type") not in _SCALARS or branches[0].keys() & {*outer, "const", "allOf"}:
        return node
    return {**or_null(branches[0]), **outer}


def _with_usable_default(node: dict[str, Any], is_argument: bool) -> dict[str, Any]:
    """An absent key is None to a handler anyway, and a secret's default is only asterisks."""
    default = node.get("default")
    if default is None or not is_argument or "**********" in str(default):
        return {key: value for key, value in node.items() if key != "default"}
    is_decimal = node.get("format") == "decimal" and "string" not in node.get("type", ())
    return {**node, "default": _number(default)} if is_decimal else node
