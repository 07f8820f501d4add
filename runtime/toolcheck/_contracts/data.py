"""What a handler returned becomes plain JSON data that the contract's `returns` accepts.

Each value is carried exactly, or else refused with a message that names its place and not itself.
"""

import base64
import dataclasses
import math
from collections.abc import Callable, Iterable, KeysView, Sequence, ValuesView
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import reduce
from pathlib import PurePath
from typing import Any
from uuid import UUID

import jiter

from .._base.text.decimals import MAX_DIGITS, is_too_long, plain_number
from .._base.text.jsontext import JsonPath
from .._base.values.results import Violation
from .schema.explain import Explainer
from .schema.nulls import without_refused_nulls
from .schema.patterns import TooCostly
from .schema.places import Place
from .schema.schema import Schema, own_kinds

# Past these, the JSON libraries that carry a result onward refuse it.
_MAX_DEPTH = 190
_MAX_INTEGER_BITS = 14_000
_MINUTE = timedelta(minutes=1)


class BrokenResult(Exception):
    """A handler returned something that is not JSON, or that breaks the contract's `returns`.

    In the second case, `data` is what it returned as JSON, and `violations` says what is wrong.
    """

    def __init__(self, cause: str, data: Any, violations: tuple[Violation, ...]) -> None:
        super().__init__(cause)
        self.data, self.violations = data, violations


class _NotCarried(Exception):
    def __init__(self, path: JsonPath, cause: str) -> None:
        self.path, self.cause = path, cause


def result_data(returned: Any, returns: Schema | None, show_path: Callable[[JsonPath], str]) -> Any:
    """A copy of `returned` that holds nothing but JSON. Raises `BrokenResult`."""
    data, violations = None, tuple[Violation, ...]()
    try:
        data, met_a_model = _converted(returned, returns)
        if returns is None or returns.is_valid(data):
            return data
        if met_a_model or type(returned) is list:
            # An optional member is typed `X | None`, so None there means left out.
            without_nulls = without_refused_nulls(returns, data)
            if returns.is_valid(without_nulls):
                return without_nulls
            data = without_nulls
        violations = Explainer(returns, "en", show_path).violations(data)
        found = [(v.path, v.message) for v in violations]
    except _NotCarried as refusal:
        found = [(show_path(refusal.path), refusal.cause)]
    except TooCostly:
        found = [("", "holds text that is too long or too costly for its pattern")]
    # This is raised out here so that it has no context: another library's error may hold the value.
    cause = "; ".join(f"{path or 'result'}: {message}" for path, message in found)
    raise BrokenResult(cause, data, violations)


def _converted(returned: Any, returns: Schema | None) -> tuple[Any, bool]:
    """The data, and whether any of it came from a generated model."""
    is_model = type(returned) is not dict and hasattr(type(returned), "__toolcheck_data__")
    value = returned.__toolcheck_data__() if is_model else returned
    if type(value) is dict and _is_flat_json(value):
        return value.copy(), is_model
    converter = _Converter(returns)
    return converter.convert(value, ()), is_model or converter.met_a_model


def _is_flat_json(value: dict[Any, Any]) -> bool:
    """Whether an object holds only ASCII text and small integers, and so needs no walk."""
    for key, member in value.items():
        kind = type(member)
        is_plain = member.isascii() if kind is str else kind is int and member.bit_length() < 64
        if not (is_plain and type(key) is str and key.isascii()):
            return False
    return True


class _Converter:
    def __init__(self, returns: Schema | None) -> None:
        self._returns = returns
        self.met_a_model = False

    def convert(self, value: Any, path: JsonPath) -> Any:
        kind = type(value)
        if kind is str:
            return value if value.isascii() else _encodable(value)
        if kind is int and value.bit_length() > _MAX_INTEGER_BITS:
            raise _NotCarried(path, "is an integer with too many digits")
        if kind is float and not math.isfinite(value):
            raise _NotCarried(path, "is NaN or infinite, which JSON cannot hold")
        if kind is int or kind is float or kind is bool or value is None:
            return value
        if len(path) > _MAX_DEPTH:
            raise _NotCarried(path[:8], f"holds itself, or is nested over {_MAX_DEPTH} deep")
        if kind is dict:
            return self._object(value.items(), path)
        if kind is list:
            return [self.convert(item, (*path, index)) for index, item in enumerate(value)]
        try:
            return self._other(value, path)
        except _NotCarried:
            raise
        except Exception as error:  # noqa: BLE001 - the object's own methods may raise anything
            cause = f"has the type {kind.__name__}, and reading it raised {type(error).__name__}"
            raise _NotCarried(path, cause) from None

    def _object(self, members: Iterable[tuple[Any, Any]], path: JsonPath) -> dict[str, Any]:
        data = {}
        for key, member in members:
            name = key if type(key) is str and key.isascii() else self._key(key, path)
            if name in data:
                raise _NotCarried(path, "has two keys or columns of one name")
            data[name] = self.convert(member, (*path, name))
        return data

    def _key(self, key: Any, path: JsonPath) -> str:
        name = _Converter(None).convert(key, path)
        if type(name) in (dict, list):
            raise _NotCarried(path, f"has a {type(key).__name__} as a key")
        return name if type(name) is str else jiter.to_json(name).decode()

    def _other(self, value: Any, path: JsonPath) -> Any:
        if isinstance(value, Decimal):
            return self._decimal(value, path)
        if isinstance(value, bytes | bytearray | memoryview):
            return self._bytes(bytes(value), path)
        if isinstance(value, set | frozenset):
            return sorted(self.convert(list(value), path), key=_set_order)
        if hasattr(value, "__toolcheck_data__"):
            self.met_a_model = True
            return self._object(value.__toolcheck_data__().items(), path)
        if (members := _members(value)) is not None:
            return self._object(members, path)
        return self.convert(_simpler(value, path), path)

    def _decimal(self, amount: Decimal, path: JsonPath) -> int | float | str:
        if not amount.is_finite() or is_too_long(amount):
            raise _NotCarried(path, f"is a Decimal that is not finite, or over {MAX_DIGITS} digits")
        typed = [own_kinds(node) for node in self._nodes_at(path) if "type" in node]
        may_be_number = not typed or any("integer" in kinds for kinds in typed)
        may_be_text = not typed or any("string" in kinds for kinds in typed)
        if may_be_number and (number := plain_number(amount)) is not None:
            return number
        if may_be_number and not may_be_text:
            cause = 'is a Decimal that a float would round: round it, or give it "type": "string"'
            raise _NotCarried(path, cause)
        return format(amount, "f")

    def _bytes(self, data: bytes, path: JsonPath) -> str:
        nodes = self._nodes_at(path)
        if any(n.get("contentEncoding") == "base64" or n.get("format") == "byte" for n in nodes):
            return base64.b64encode(data).decode()
        try:
            return data.decode()
        except UnicodeDecodeError:
            cause = 'is bytes that are not UTF-8: give it "contentEncoding": "base64" in returns'
            raise _NotCarried(path, cause) from None

    def _nodes_at(self, path: JsonPath) -> tuple[dict[str, Any], ...]:
        """Every subschema of `returns` that could apply at `path`."""
        if self._returns is None:
            return ()
        return reduce(Place.at, path, Place.root(self._returns, wide=True)).nodes


def _members(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """The keys and members of a dataclass, a database row or a mapping; None for all else."""
    if isinstance(value, Enum | type) or hasattr(value, "model_dump"):
        return None
    if dataclasses.is_dataclass(value):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    if hasattr(value, "_mapping") and hasattr(value, "_fields"):  # SQLAlchemy's Row
        return zip(value._fields, value, strict=True)
    if hasattr(value, "keys"):
        return [(key, value[key]) for key in value.keys()]  # noqa: SIM118 - it need not be a dict
    return None


def _simpler(value: Any, path: JsonPath) -> Any:
    """A value that says the same as `value`, in a type that is nearer to JSON."""
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, datetime | time) and (value.utcoffset() or timedelta()) % _MINUTE:
        return value.isoformat()  # jiter would drop the seconds of the offset
    if isinstance(value, int | float | date | time | UUID):
        return jiter.from_json(jiter.to_json(value))
    if isinstance(value, timedelta):
        return _duration(value)
    if isinstance(value, PurePath):
        return str(value)
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True)
    if isinstance(value, Sequence | KeysView | ValuesView):
        return list(value)
    raise _NotCarried(path, f"has the type {type(value).__name__}, which has no JSON form")


def _encodable(text: str) -> str:
    r"""`text` with half a surrogate pair, which UTF-8 cannot hold, spelt out as `\ud83d`."""
    paired = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    return paired.encode(errors="backslashreplace").decode()


def _duration(span: timedelta) -> str:
    """ISO 8601 with no years or months, since those have no fixed length."""
    sign, span = "-" if span < timedelta() else "", abs(span)
    minutes, seconds = divmod(span.seconds, 60)
    fraction = f".{span.microseconds:06}".rstrip("0.") if span.microseconds else ""
    days = f"{span.days}D" if span.days else ""
    return f"{sign}P{days}T{minutes // 60}H{minutes % 60}M{seconds}{fraction}S"


def _set_order(item: Any) -> tuple[int, Any]:
    """Numbers, then text, then the rest, so that one set gives one list in every process."""
    if type(item) in (int, float):
        return 0, item
    return (1, item) if type(item) is str else (2, jiter.to_json(item))
