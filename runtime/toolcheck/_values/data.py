"""What a handler returned becomes plain JSON data that the contract's `returns` accepts."""

from collections.abc import Callable
from typing import Any

import jiter

from .._schema.explain import Explainer
from .._schema.repair import without_refused_nulls
from .._schema.schema import Schema
from .._text.jsontext import JsonPath


class BrokenResult(Exception):
    """A handler returned something that is not JSON, or that breaks the contract's `returns`."""


def result_data(returned: Any, returns: Schema | None, show_path: Callable[[JsonPath], str]) -> Any:
    """A copy of `returned` that holds nothing but JSON. Raises `BrokenResult`."""
    try:
        as_data = type(returned) is not dict and getattr(returned, "__toolcheck_data__", None)
        data = _as_json(as_data() if as_data else returned)
        if returns is None or returns.is_valid(data):
            return data
        if as_data or type(returned) is list:
            # An optional member is typed `X | None`, so None there means left out.
            data = without_refused_nulls(returns, data)
            if returns.is_valid(data):
                return data
        found = Explainer(returns, "en", show_path).violations(data)
    except Exception as error:
        raise BrokenResult("the result is not JSON that can be validated") from error
    raise BrokenResult("; ".join(f"{v.path or 'result'}: {v.message}" for v in found))


def _as_json(value: Any) -> Any:
    return jiter.from_json(jiter.to_json(value, allow_inf_nan=False, fallback=_plain))


def _plain(value: Any) -> Any:
    """JSON data for the types that jiter does not know."""
    try:
        return value.__toolcheck_data__()
    except AttributeError:
        if hasattr(value, "model_dump"):
            return value.model_dump(mode="json", by_alias=True)
        if hasattr(value, "keys"):
            return dict(value)
        raise TypeError(f"{type(value).__name__} is not JSON") from None
