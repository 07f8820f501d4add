"""What is known of a tool before it becomes a contract, whichever framework it came from."""

import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from types import CodeType
from typing import Any, Self

# The exceptions by which a function refuses a call, in pydantic-ai, LangChain and MCP.
_REFUSALS = frozenset({"ModelRetry", "ToolException", "ToolError"})
# The names by which a function stops for a person, in pydantic-ai, LangGraph and MCP.
_PAUSES = frozenset({"ApprovalRequired", "interrupt", "elicit", "InputRequiredResult"})


@dataclass(frozen=True)
class Original:
    """Arguments are read from `model`, or else from `function`, or else from `published`."""

    name: str
    description: str = ""
    model: Any = None
    # This also gives the type of the result.
    function: Callable[..., Any] | None = None
    # The schema that the framework shows a model. A parameter that it lacks is the host's.
    published: dict[str, Any] | None = None
    published_result: dict[str, Any] | None = None
    # Whether the function returns a pair, of which the model gets the first.
    returns_pair: bool = False
    # None where the original does not tell.
    risk: str | None = None
    timeout: float | None = None
    tags: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def noting(self, note: str) -> Self:
        return replace(self, notes=(*self.notes, note))

    def needing_approval(self, condition: Any = True) -> Self:
        """The tool under a framework's approval setting: a bool, or a function of the call."""
        if not condition:
            return self
        if condition is True:
            return replace(self, risk="high")
        return replace(self, risk="high").noting(
            f"{name_of(condition)} decides which calls need approval, and now all do: "
            "lower the risk, and state it as confirm_if or confirm_when"
        )

    def checked_by(self, kind: str, *checks: Any) -> Self:
        """The tool under checks that a framework runs, and that a schema cannot state."""
        notes = (f"the {kind} {name_of(check)} must become a rule" for check in checks if check)
        return replace(self, notes=(*self.notes, *notes))

    def offered_by(self, check: Any) -> Self:
        """The tool under a function that decides who may use it."""
        if not check or check is True:
            return self
        return self.noting(
            f"{name_of(check)} decides who is offered the tool: state that as permissions or a rule"
        )


def may_pause(function: Any) -> bool:
    """Whether a function's own code asks for a person."""
    code = getattr(innermost(function), "__code__", None)
    return isinstance(code, CodeType) and not _PAUSES.isdisjoint(_names_in(code))


def own_refusals(function: Any) -> list[str]:
    """The exceptions in a function's own code with which its framework lets it refuse a call."""
    code = getattr(innermost(function), "__code__", None)
    return sorted(_REFUSALS.intersection(_names_in(code))) if isinstance(code, CodeType) else []


def innermost(function: Any) -> Any:
    """The function that someone wrote, inside its decorators, partials or callable object."""
    function = inspect.unwrap(function)
    if isinstance(function, functools.partial):
        return innermost(function.func)
    is_object = callable(function) and not (
        inspect.isroutine(function) or inspect.isclass(function)
    )
    return function.__call__ if is_object else function


def name_of(value: Any) -> str:
    """What the developer calls a function, or an object that holds one."""
    if isinstance(value, functools.partial):
        return name_of(value.func)
    return str(getattr(value, "__name__", type(value).__name__))


def unreadable(name: str, error: Exception) -> str:
    cause = str(error).partition("\n")[0]
    return f"{name}: reading it raised {type(error).__name__}: {cause}"


def _names_in(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_freevars)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)
