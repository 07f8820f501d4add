"""An application's tools with a store and an audit log of their own, for one test."""

import contextlib
import dataclasses
import json
import logging
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from .._contract.model import Contract
from .._samples.maker import Maker
from .._text.strings import nearest
from .._toolbox import Toolbox
from .._values.context import CallContext, Context
from .._values.results import Result
from .._values.tool import Tool

_OWN_DEPS: Any = object()


class Handled(NamedTuple):
    """A call that reached a recorder, with the arguments that the handler would have got."""

    tool: str
    args: Any


class Sandbox:
    """Calls that touch neither the application's store nor its audit log.

    An exception that the guard would hide behind INTERNAL_ERROR or OUTCOME_UNKNOWN is raised in
    the test, and so is a result that breaks `returns`.

    Args:
        deps: Replaces the application's services.
        caller: Who calls, unless a call says otherwise. By default `test-user`, with whatever
            context and permissions the tool's contract asks for.
    """

    def __init__(
        self, toolbox: Toolbox[Any], *, deps: Any = _OWN_DEPS, caller: Context | None = None
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="toolcheck-")
        self._audit = Path(self._folder.name, "audit.jsonl")
        self._caller = caller
        #: The tools as they are, with their real handlers, on the sandbox's store and log.
        self.toolbox: Toolbox[Any] = toolbox.replace(
            store=Path(self._folder.name, "state.db"),
            audit=self._audit,
            **({} if deps is _OWN_DEPS else {"deps": deps}),
        )
        #: The calls that `call` let through to a recorder.
        self.handled: list[Handled] = []

    def call(self, name: str, arguments: object, caller: Context | None = None) -> Result:
        """The whole path with the real rules and preview, and a recorder for a handler."""
        tool = with_recorder(self._tool(name), self.handled)
        with contextlib.closing(self.toolbox.replace([tool])) as box, raising_hidden_errors():
            return box.call(name, arguments, self._who(name, caller))

    def rule(
        self,
        name: str,
        rule: str,
        arguments: object,
        caller: Context | None = None,
        *,
        state: Mapping[str, Any] | None = None,
    ) -> Result:
        """One rule alone: OK, or its refusal. `state` is what earlier rules would have left."""
        tool = self._tool(name)
        if rule not in tool.rules:
            raise _unknown(f"{name} has no rule", rule, tool.rules)

        def chosen(args: Any, ctx: CallContext[Any]) -> Any:
            ctx.state.update(state or {})
            return tool.rules[rule](args, ctx)

        contract = dataclasses.replace(tool.contract, rules=(rule,))
        alone = dataclasses.replace(tool, contract=contract, rules={rule: chosen})
        with raising_hidden_errors():
            return self.toolbox.replace([alone]).check(name, arguments, self._who(name, caller))

    def run(self, name: str, arguments: object, caller: Context | None = None) -> Result:
        """The whole path with the real handler. A call that waits is confirmed and approved."""
        who = self._who(name, caller)
        with raising_hidden_errors():
            result = self.toolbox.call(name, arguments, who)
            for code, person in (("NEED_CONFIRM", who), ("NEED_REVIEW", reviewer_for(name, who))):
                if result.code == code and result.pending:
                    result = self.toolbox.confirm(result.pending.id, person)
            return result

    @property
    def audit(self) -> list[dict[str, Any]]:
        """The audit records so far."""
        lines = self._audit.read_bytes().splitlines() if self._audit.exists() else []
        return [json.loads(line) for line in lines]

    def close(self) -> None:
        self.toolbox.close()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _tool(self, name: str) -> Tool[Any]:
        if name not in self.toolbox.tools:
            raise _unknown("there is no tool", name, self.toolbox.tools)
        return self.toolbox.tools[name]

    def _who(self, name: str, caller: Context | None) -> Context:
        contract = self._tool(name).contract
        return caller or self._caller or entitled(Context(), contract)


def sample_arguments(contract: Contract, /, **values: Any) -> dict[str, Any]:
    """Valid arguments that hold these values, and whatever else the contract requires."""
    fixed = {"required": list(values), "properties": {k: {"const": v} for k, v in values.items()}}
    maker, root = Maker(contract.parameters), contract.parameters
    for made in maker.find({"type": "object", "allOf": [root, fixed]}, maker.is_valid):
        return dict(made)
    held = f" that hold the given {', '.join(values)}" if values else ""
    raise ValueError(f"found no valid arguments for {contract.name}{held}")


def entitled(caller: Context, contract: Contract) -> Context:
    """`caller`, with the contract's permissions, and a stand-in for each context value it lacks."""
    held = caller.replace(permissions=caller.permissions.union(contract.permissions))
    lacking = [name for name in ("user_id", *contract.context) if name not in held._supplied]
    stand_ins: dict[str, Any] = {name: f"test-{name.removesuffix('_id')}" for name in lacking}
    if "permissions" in stand_ins:
        stand_ins["permissions"] = ["test"]
    return held.replace(**stand_ins)


def reviewer_for(name: str, caller: Context) -> Context:
    held = caller.permissions | {f"approve:{name}"}
    return caller.replace(user_id=f"reviewer-of-{caller.user_id}", permissions=held)


def with_recorder(tool: Tool[Any], handled: list[Handled]) -> Tool[Any]:
    """`tool`, with a handler that only takes note. It has no result, so `returns` is left out."""
    contract = dataclasses.replace(tool.contract, returns=None)
    return dataclasses.replace(
        tool, contract=contract, run=lambda args, _: handled.append(Handled(tool.name, args))
    )


class _Errors(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.ERROR)
        self.found: list[BaseException] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and record.exc_info[1]:
            self.found.append(record.exc_info[1])


@contextlib.contextmanager
def raising_hidden_errors() -> Iterator[None]:
    """Raise the first exception that the guard logs in place of raising it."""
    log, errors = logging.getLogger("toolcheck"), _Errors()
    log.addHandler(errors)
    try:
        yield
    finally:
        log.removeHandler(errors)
    if errors.found:
        raise errors.found[0]


def _unknown(complaint: str, name: str, known: Mapping[str, Any]) -> LookupError:
    meant = nearest(name, known)
    return LookupError(f"{complaint} {name}" + (f"; did you mean {meant}?" if meant else ""))
