"""What a contract may do to a logged call, whose masked values could have been anything."""

import functools
from collections.abc import Container
from dataclasses import replace
from typing import Any

from ..._audit.records import Cause
from ..._base.text.decimals import exact_amount, keeping_digits, plain_json
from ..._base.text.jsontext import JsonError, JsonPath
from ..._base.values.arguments import LimitError, parse_arguments
from ..._contracts.contract import Contract
from ..._contracts.schema.defaults import Completer
from ..._contracts.schema.explain import dotted
from ..._contracts.schema.places import Place
from ..._contracts.schema.rich import RichTypes
from ..._contracts.schema.schema import Schema
from .masked import MaskedCheck, masked_paths
from .outcomes import Outcome, Possible
from .verdicts import LIMITS, Known, Verdicts

# These refuse a key, whatever its value.
_ON_KEYS = ("additionalProperties", "unevaluatedProperties", "propertyNames", "false")


class LoggedCalls:
    """Every verdict is the core's. Where a mask leaves a check open, it is asked both ways."""

    def __init__(self, contract: Contract, rich: Container[str]) -> None:
        self._contract, self._rich = contract, rich
        self._verdicts = Verdicts([contract], rich)
        self._schema = Schema(contract.model_parameters)
        self._declared = Place.root(Schema(contract.parameters), wide=False).declared
        self._completer = Completer(self._schema)
        rich_types = RichTypes(self._schema)
        self._has_decimals = contract.name in rich and rich_types.has_decimals
        self._conditions = {
            key: Schema(rich_types.condition(node))
            for key in ("confirm_if", "review_if")
            if isinstance(node := getattr(contract, key), dict)
        }
        self._variant = functools.lru_cache(maxsize=64)(self._make_variant)

    def possible(self, logged: dict[str, Any], known: Known) -> Possible:
        as_text = self._possible(logged, known)
        if not self._has_decimals:
            return as_text
        paths: list[JsonPath] = []
        try:
            numbers = _with_long_numbers(logged, (), paths)
        except RecursionError:
            return as_text
        if not paths:
            return as_text
        # A decimal that no float can hold is logged as text, so it may have been sent as either.
        first, other = sorted(
            (self._possible(numbers, known), as_text), key=lambda found: found.least
        )
        return first.or_else(other.outcomes, (Cause(dotted(path), "decimal") for path in paths))

    def _possible(self, logged: dict[str, Any], known: Known) -> Possible:
        tool = self._contract.name
        try:
            masked = list(masked_paths(logged))
        except RecursionError:
            masked = []
        if masked and self._contract.has_expressions:
            # A mask in a key at the top could hide any argument.
            names = [*logged, *self._declared] if () in masked else [str(p[0]) for p in masked]
            known = known._replace(withheld=frozenset(names))
        verdict = self._verdicts.of(tool, logged, known)
        if not masked:
            return verdict
        try:
            arguments, _ = parse_arguments(logged, LIMITS, decimals=self._has_decimals)
        except (JsonError, LimitError, RecursionError):
            return verdict
        check = MaskedCheck(self._schema, masked)
        is_valid = check.accepts(arguments)
        is_refused = verdict.least is Outcome.REFUSE
        if is_valid is False or (is_valid and is_refused):
            return verdict._replace(causes=_certain(verdict.causes, masked))
        if not is_refused:
            self._completer.complete(arguments, whole_floats=False, limit=LIMITS.max_values)
        open_conditions, doubts = self._open_conditions(arguments, masked)
        # The text of a mask may itself be what was refused, so its argument is then left out.
        ignored = frozenset(str(path[0]) for path in masked if path) if is_refused else None
        if is_refused or open_conditions:
            verdict = self._variant(ignored, open_conditions, False).of(tool, logged, known)
            most = self._variant(ignored, open_conditions, True).of(tool, logged, known).least
            verdict = verdict.or_else((o for o in Outcome if verdict.least < o <= most), doubts)
        return verdict if is_valid else verdict.or_else([Outcome.REFUSE], _doubts(check))

    def _open_conditions(
        self, arguments: dict[str, Any], masked: list[JsonPath]
    ) -> tuple[tuple[str, ...], tuple[Cause, ...]]:
        """The conditions that turn on a masked value, and those values."""
        checks = {key: MaskedCheck(schema, masked) for key, schema in self._conditions.items()}
        keys = tuple(key for key, check in checks.items() if check.accepts(arguments) is None)
        return keys, tuple(doubt for key in keys for doubt in _doubts(checks[key]))

    def _make_variant(
        self, ignored: frozenset[str] | None, conditions: tuple[str, ...], matches: bool
    ) -> Verdicts:
        """The contract with some conditions settled, and with no check on some arguments."""
        changes: dict[str, Any] = dict.fromkeys(conditions, matches)
        if ignored is not None:
            # Each is still declared, since an expression may name it.
            declared = self._declared.items()
            kept = {key: {} if key in ignored else {"allOf": nodes} for key, nodes in declared}
            definitions = self._schema.definitions
            changes["parameters"] = {"type": "object", "properties": kept, "$defs": definitions}
        return Verdicts([replace(self._contract, **changes)], self._rich)


def _with_long_numbers(value: Any, path: JsonPath, found: list[JsonPath]) -> Any:
    if type(value) is dict:
        return {k: _with_long_numbers(member, (*path, k), found) for k, member in value.items()}
    if type(value) is list:
        return [_with_long_numbers(member, (*path, i), found) for i, member in enumerate(value)]
    amount = exact_amount(value) if type(value) is str else None
    if amount is None or plain_json(amount) != value:
        return value
    found.append(path)
    return keeping_digits(value)


def _doubts(check: MaskedCheck) -> list[Cause]:
    return [Cause(dotted(path), "masked") for path in check.doubts]


def _certain(causes: tuple[Cause, ...], masked: list[JsonPath]) -> tuple[Cause, ...]:
    """The causes of a refusal, without those that only the text of a mask gave."""
    hidden = set(map(dotted, masked))
    return tuple(c for c in causes if c.path not in hidden or c.rule in _ON_KEYS) or causes
