"""Arguments as a person types them, one at a time, to amend a call."""

from collections.abc import Mapping
from typing import Any

from ..._base.text.decimals import parse_keeping_digits
from ..._base.text.jsontext import JsonError
from ..._contracts.contract import Contract
from ..._contracts.schema.schema import Schema
from ..._contracts.schema.walk import declared_properties

#: For an amendment of a call that does not wait. Should it wait again by then, this is refused.
NO_ARGUMENTS = "null"


def amendable(contract: Contract | None, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A waiting call's arguments, less those that the contract fills in and nobody may send."""
    filled = contract.fill if contract else {}
    return {name: value for name, value in arguments.items() if name not in filled}


def typed_value(contract: Contract | None, name: str, text: str, before: Any = None) -> Any:
    """The value that `text` stands for, where the argument was `before`.

    An order number stays text though it looks like a number. Otherwise JSON is read as JSON, and
    what is not JSON stays text, for the schema to judge.
    """
    if isinstance(before, str) or (before is None and contract and _takes_text(contract, name)):
        return text
    try:
        return parse_keeping_digits(text.encode(errors="replace"))
    except JsonError:
        return text


def _takes_text(contract: Contract, name: str) -> bool:
    schema = Schema(contract.parameters)
    declared = declared_properties(schema.conjuncts(contract.parameters)).get(name, ())
    return any(schema.kinds(node) - {"null"} == {"string"} for node in declared)
