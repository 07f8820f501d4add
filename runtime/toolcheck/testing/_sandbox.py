"""An application's tools with a store and an audit log of their own, for one test."""

import contextlib
import dataclasses
import json
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

from .._base.text.strings import nearest
from .._base.values.context import CallContext, Context
from .._base.values.results import Result
from .._contracts.contract import Contract, without_checks
from .._contracts.tool import Tool
from .._dev.samples.guarded import confined
from .._dev.samples.maker import Maker
from .._guard.conversations.conversation import Conversation
from .._guard.report import hidden_errors
from .._guard.toolbox import Toolbox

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
            store=Path(self._folder.name, "state.db"), audit=self._audit, on_event=None, notify=None
        )
        self._opened = self.toolbox
        if deps is not _OWN_DEPS:
            self.toolbox = self.toolbox.replace(deps=deps, scope=None)
        #: The calls that `call` let through to a recorder.
        self.handled: list[Handled] = []

    def call(
        self,
        name: str,
        arguments: object,
        caller: Context | None = None,
        *,
        conversation: Conversation | None = None,
    ) -> Result:
        """The whole path with the real rules and preview, and a recorder for a handler."""
        box, who = self._recording(name), self._who(name, caller)
        with raising_hidden_errors():
            return box.call(name, arguments, who, conversation=conversation)

    async def acall(
        self,
        name: str,
        arguments: object,
        caller: Context | None = None,
        *,
        conversation: Conversation | None = None,
    ) -> Result:
        """`call`, with the application's coroutines on the test's own event loop."""
        box, who = self._recording(name), self._who(name, caller)
        with raising_hidden_errors():
            return await box.acall(name, arguments, who, conversation=conversation)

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
        box = self._with_only(name, rule, state)
        with raising_hidden_errors():
            return box.check(name, arguments, self._who(name, caller))

    async def arule(
        self,
        name: str,
        rule: str,
        arguments: object,
        caller: Context | None = None,
        *,
        state: Mapping[str, Any] | None = None,
    ) -> Result:
        """`rule`, on the test's own event loop."""
        box = self._with_only(name, rule, state)
        with raising_hidden_errors():
            return await box.acheck(name, arguments, self._who(name, caller))

    def run(
        self,
        name: str,
        arguments: object,
        caller: Context | None = None,
        *,
        conversation: Conversation | None = None,
    ) -> Result:
        """The whole path with the real handler. A call that waits is confirmed and approved."""
        who = self._who(name, caller)
        with raising_hidden_errors():
            result = self.toolbox.call(name, arguments, who, conversation=conversation)
            for code, person in _deciders(name, who):
                if result.code == code and result.pending:
                    result = self.toolbox.confirm(result.pending.id, person)
            return result

    async def arun(
        self,
        name: str,
        arguments: object,
        caller: Context | None = None,
        *,
        conversation: Conversation | None = None,
    ) -> Result:
        """`run`, on the test's own event loop."""
        who = self._who(name, caller)
        with raising_hidden_errors():
            result = await self.toolbox.acall(name, arguments, who, conversation=conversation)
            for code, person in _deciders(name, who):
                if result.code == code and result.pending:
                    result = await self.toolbox.aconfirm(result.pending.id, person)
            return result

    @property
    def audit(self) -> list[dict[str, Any]]:
        """The audit records so far."""
        lines = self._audit.read_bytes().splitlines() if self._audit.exists() else []
        return [json.loads(line) for line in lines]

    def close(self) -> None:
        """Remove the sandbox's store and log."""
        self._opened.close()
        self._folder.cleanup()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._opened.aclose()
        self._folder.cleanup()

    def _recording(self, name: str) -> Toolbox[Any]:
        return self.toolbox.replace([with_recorder(self._tool(name), self.handled)])

    def _with_only(self, name: str, rule: str, state: Mapping[str, Any] | None) -> Toolbox[Any]:
        tool = self._tool(name)
        if rule not in tool.rules:
            raise _unknown(f"{name} has no rule", rule, tool.rules)

        def chosen(args: Any, ctx: CallContext[Any]) -> Any:
            ctx.state.update(state or {})
            return tool.rules[rule](args, ctx)

        # Conditions run after all the rules, and may count on what those left in `ctx.state`.
        contract = dataclasses.replace(
            without_checks(tool.contract),
            rules=(rule,),
            confirm_when={},
            review_when={},
            unsourced="confirm",
        )
        alone = dataclasses.replace(tool, contract=contract, rules={rule: chosen}, conditions={})
        return self.toolbox.replace([alone])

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
    # Paths are made inside their `x-under` folders, unless a given one rules that out.
    for root in (confined(contract.model_parameters), contract.model_parameters):
        maker = Maker(root)
        for made in maker.find({"type": "object", "allOf": [root, fixed]}, maker.is_valid):
            return dict(made)
    held = f" that hold the given {', '.join(values)}" if values else ""
    raise ValueError(f"found no valid arguments for {contract.name}{held}")


def entitled(caller: Context, contract: Contract) -> Context:
    """`caller`, with the contract's permissions, and a stand-in for each context value it lacks."""
    held = caller.replace(permissions=caller.permissions.union(contract.permissions))
    per = [name for budget in contract.budgets for name in budget.per if not name.startswith("/")]
    lacking = [name for name in ("user_id", *contract.context, *per) if name not in held._supplied]
    stand_ins: dict[str, Any] = {name: f"test-{name.removesuffix('_id')}" for name in lacking}
    if "permissions" in stand_ins:
        stand_ins["permissions"] = ["test"]
    return held.replace(**stand_ins)


def reviewer_for(name: str, caller: Context) -> Context:
    held = caller.permissions | {f"approve:{name}"}
    return caller.replace(user_id=f"reviewer-of-{caller.user_id}", permissions=held)


def _deciders(name: str, caller: Context) -> list[tuple[str, Context]]:
    return [("NEED_CONFIRM", caller), ("NEED_REVIEW", reviewer_for(name, caller))]


def with_recorder(tool: Tool[Any], handled: list[Handled]) -> Tool[Any]:
    """`tool`, with a handler that only takes note. It has no result, so `returns` is left out."""
    contract = dataclasses.replace(tool.contract, returns=None)
    return dataclasses.replace(
        tool, contract=contract, run=lambda args, _: handled.append(Handled(tool.name, args))
    )


@contextlib.contextmanager
def raising_hidden_errors() -> Iterator[None]:
    """Raise the first exception that the guard logs in place of raising it."""
    found: list[BaseException] = []
    token = hidden_errors.set(found)
    try:
        yield
    finally:
        hidden_errors.reset(token)
    if found:
        raise found[0]


def _unknown(complaint: str, name: str, known: Mapping[str, Any]) -> LookupError:
    meant = nearest(name, known)
    return LookupError(f"{complaint} {name}" + (f"; did you mean {meant}?" if meant else ""))
