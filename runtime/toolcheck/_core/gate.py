"""One tool's checks that need no input or output: steps 2 to 5, the risk and the result's shape."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import jiter

from .._contract.model import Contract
from .._masking.masker import Masker
from .._schema.defaults import Completer, TooManyDefaults
from .._schema.explain import Explainer, Violation
from .._schema.patterns import TooCostly
from .._schema.repair import Repair, as_repairs, repaired, without_refused_nulls
from .._schema.schema import Schema
from .._schema.walk import Node
from .._text.jsontext import JsonError, copy_json
from .._text.messages import say
from .._text.strings import as_json, shorten, words
from .._values.arguments import LimitError, Limits, parse_arguments
from .._values.context import Context
from .._values.results import Preview, Stop
from .._values.tool import Tool
from .execution import ASYNC, SYNC, Function, Mode

_FENCE = re.compile(r"```[A-Za-z0-9]*+\s*+(\S.*)```", re.DOTALL)
_LISTED_TARGETS = 20


@dataclass(frozen=True, slots=True)
class Functions:
    """A tool's functions, adapted to one way of waiting."""

    rules: tuple[Function, ...]
    preview: Function | None
    run: Function


class BrokenResult(Exception):
    """A handler returned something that is not JSON, or that breaks the contract's `returns`."""


class Gate:
    def __init__(self, tool: Tool[Any], limits: Limits, language: str) -> None:
        contract = tool.contract
        self.tool, self.contract, self.limits, self.language = tool, contract, limits, language
        self.schema = Schema(contract.parameters)
        self.is_valid = self.schema.is_valid
        self.returns = None if contract.returns is None else Schema(contract.returns)
        self.completer = Completer(self.schema)
        self.masker = Masker(self.schema)
        self.bind, self.binds_immutably = (
            tool._binder(self.schema) if tool._binder else (copy_json, False)
        )
        self.functions = {mode: self._adapted(mode) for mode in (SYNC, ASYNC)}
        self.changes_things = contract.risk != "read"
        self._confirm_if = _condition(contract.risk == "high" or contract.confirm_if)
        self._review_if = _condition(contract.review_if)
        self.may_wait = bool(self._confirm_if or self._review_if)
        self.context = context_needed(contract)
        self.permissions = frozenset(contract.permissions)

    def _adapted(self, mode: Mode) -> Functions:
        tool = self.tool
        rules = tuple(map(mode.adapt, tool.rules.values()))
        return Functions(rules, tool.preview and mode.adapt(tool.preview), mode.adapt(tool.run))

    def admit(self, caller: Context) -> None:
        """Step 2."""
        if not self.context <= caller._supplied:
            raise self.missing(*sorted(self.context - caller._supplied))
        if not self.permissions <= caller.permissions:
            raise Stop("PERMISSION_DENIED")

    def missing(self, *names: str) -> Stop:
        return Stop(
            "CONTEXT_MISSING", (say("context.missing", self.language, name=n) for n in names)
        )

    def unfenced(self, sent: object) -> tuple[Any, bool] | None:
        """The arguments inside one code fence around the whole text, if they parse."""
        text = sent.decode(errors="surrogateescape") if isinstance(sent, bytes) else sent
        fenced = _FENCE.fullmatch(text.strip()) if isinstance(text, str) else None
        try:
            return parse_arguments(fenced[1], self.limits) if fenced else None
        except JsonError:
            return None

    def repaired(self, value: Any) -> tuple[dict[str, Any], tuple[Repair, ...]] | None:
        mended = repaired(self.schema, self.masker.root, value)
        if mended is None:
            return None
        # What was decoded from a string has not been held to the limits yet.
        arguments, _ = parse_arguments(mended[0], self.limits)
        return arguments, as_repairs(mended[1], self.masker.show_path)

    def refusal_of(self, value: Any) -> Stop:
        """Step 4, for a value that is not valid."""
        if type(value) is dict:
            violations = self._explainer.violations(value)
        else:
            expected = say("kind.object", self.language)
            violations = (Violation("", "type", say("type", self.language, expected=expected)),)
        errors = [f"{v.path or say('root', self.language)}: {v.message}" for v in violations]
        return Stop("INVALID_ARGUMENT", errors, violations)

    def complete(self, arguments: dict[str, Any], whole_floats: bool) -> None:
        """Step 5, before the typed arguments are built."""
        limit = self.limits.max_values
        try:
            self.completer.complete(arguments, whole_floats=whole_floats, limit=limit)
        except TooManyDefaults:
            raise LimitError("values", limit) from None

    def person_needed(self, arguments: dict[str, Any]) -> Literal["confirm", "review"] | None:
        """Step 7."""
        if self._review_if and self._review_if(arguments):
            return "review"
        return "confirm" if self._confirm_if and self._confirm_if(arguments) else None

    def default_preview(self, arguments: Any) -> Preview:
        """A preview made from the arguments, true or masked. Its targets are the ids among them."""
        targets = []
        for key, value in arguments.items() if type(arguments) is dict else ():
            if words(key)[-1:] in (["id"], ["ids"]):
                listed = value if isinstance(value, list) else [value]
                targets += [str(member) for member in listed if type(member) in (str, int)]
        text = shorten(as_json(arguments), 500)
        summary = say("preview", self.language, tool=self.contract.name, arguments=text)
        return Preview(summary, targets[:_LISTED_TARGETS], len(targets))

    def data_of(self, returned: Any) -> Any:
        """Step 8: what a handler returned, as a JSON value that `returns` accepts."""
        try:
            as_data = type(returned) is not dict and getattr(returned, "__toolcheck_data__", None)
            data = _as_json(as_data() if as_data else returned)
            if self.returns is None or self.returns.is_valid(data):
                return data
            if as_data or type(returned) is list:
                # An optional member is typed `X | None`, so None there means left out.
                data = without_refused_nulls(self.returns, data)
                if self.returns.is_valid(data):
                    return data
            found = Explainer(self.returns, "en", self.result_masker.show_path).violations(data)
        except Exception as error:
            raise BrokenResult("the result is not JSON that can be judged") from error
        raise BrokenResult("; ".join(f"{v.path or 'result'}: {v.message}" for v in found))

    @cached_property
    def result_masker(self) -> Masker:
        return Masker(self.returns or Schema(True))

    @cached_property
    def _explainer(self) -> Explainer:
        return Explainer(self.schema, self.language, self.masker.show_path)


def context_needed(contract: Contract) -> frozenset[str]:
    return frozenset(contract.context).union(["user_id"] if contract.risk == "high" else [])


def _condition(node: Node | None) -> Callable[[Any], bool] | None:
    if node is None or node is False:
        return None
    is_valid = Schema(node).is_valid

    def matches(arguments: Any) -> bool:
        try:
            return is_valid(arguments)
        except TooCostly:
            return True

    return matches


def _as_json(value: Any) -> Any:
    """A copy that holds nothing but JSON."""
    if type(value) is dict:
        for key, member in value.items():
            is_plain = type(member) is int or (type(member) is str and member.isascii())
            if not (is_plain and type(key) is str and key.isascii()):
                break
        else:
            return value.copy()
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
