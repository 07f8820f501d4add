"""Dropping the nulls that mean "left out".

A strict export makes a model send null for each optional member that it does not use, and a typed
result has None for them.
"""

from typing import Any

from .patterns import budgeted
from .places import Place
from .repair import without_optional_nulls
from .schema import Schema


@budgeted
def without_refused_nulls(schema: Schema, value: Any) -> Any:
    """`value` without the null members that the schema declares and does not allow to be null."""
    value = _without_never_null(Place.root(schema, wide=True), value)
    # Where only some branches of a union allow null, the branch decides what it means.
    return without_optional_nulls(schema, value)


def _without_never_null(place: Place, value: Any) -> Any:
    if not place.nodes or type(value) not in (dict, list):
        return value
    if type(value) is list:
        return [_without_never_null(place.at(index), item) for index, item in enumerate(value)]
    return {
        key: _without_never_null(place.at(key), member)
        for key, member in value.items()
        if member is not None or _may_be_null(place, key)
    }


def _may_be_null(place: Place, key: str) -> bool:
    return any(place.schema.accepts(node, None) for node in place.declared.get(key, [True]))
