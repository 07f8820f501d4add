"""Finding the tools in an object. A framework is imported only if the application has done so."""

import asyncio
import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from pydantic import BaseModel
from typing_extensions import is_typeddict

from ...._base.text.strings import words
from ..batch import Batch, SourceError
from .originals import Original, innermost, may_pause, name_of, unreadable

Found = Iterator[Original]


def originals_in(value: Any, batch: Batch) -> Found:
    """Each tool that `value` is or holds. A part that cannot be read is reported in `batch`."""
    for module, name, read in _READERS:
        if _is(value, module, name):
            yield from read(value, batch)
            return
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple | set | frozenset):
        items = value if isinstance(value, list | tuple) else sorted(value, key=name_of)
        yield from _all_of(items, batch)
    elif _is_model(value):
        yield Original("_".join(words(value.__name__)), model=value)
    elif hasattr(value, "__fastmcp__"):
        # FastMCP's decorator gives back the function, with the tool's settings attached.
        yield from _fastmcp_tool(sys.modules["fastmcp.tools"].Tool.from_function(value), batch)
    elif inspect.isroutine(value) or isinstance(value, functools.partial):
        yield Original(name_of(value), function=value)
    else:
        raise SourceError(
            f"{name_of(value)} is not a function, a pydantic model, a tool, a toolset, an agent, "
            "a server, or a list of those"
        )


def _all_of(values: Any, batch: Batch) -> list[Original]:
    """The tools of each value. LangChain states approval apart, in a middleware among them."""
    found, approvals = list[Any](), []
    for value in values:
        if _is(value, "langchain.agents.middleware", "HumanInTheLoopMiddleware"):
            approvals.append(value)
            continue
        try:
            found += originals_in(value, batch)
        except SourceError as error:
            batch.problems.append(str(error))
        except Exception as error:  # noqa: BLE001 - it may be of another version of its framework
            batch.problems.append(unreadable(getattr(value, "name", None) or name_of(value), error))
    return [_under_middleware(original, approvals) for original in found]


def _is(value: Any, module: str, name: str) -> bool:
    return module in sys.modules and isinstance(value, getattr(sys.modules[module], name, ()))


def _is_model(value: Any) -> bool:
    return inspect.isclass(value) and (
        issubclass(value, BaseModel) or dataclasses.is_dataclass(value) or is_typeddict(value)
    )


def _pydantic_ai_agent(agent: Any, batch: Batch) -> Found:
    kinds = [type(capability) for capability in agent.root_capability.capabilities]
    # The application's own hooks may stop any call for a person.
    has_hooks = any(
        k.__name__ == "Hooks" or not k.__module__.startswith("pydantic_ai.") for k in kinds
    )
    for original in _all_of(agent.toolsets, batch):
        yield replace(original, risk=None) if has_hooks and original.risk == "write" else original


def _pydantic_ai_toolset(toolset: Any, batch: Batch) -> Found:
    if _is(toolset, "pydantic_ai", "FunctionToolset"):
        for original in _all_of(toolset.tools.values(), batch):
            yield replace(original, timeout=original.timeout or toolset.timeout)
    elif _is(toolset, "pydantic_ai", "CombinedToolset"):
        yield from _all_of(toolset.toolsets, batch)
    elif _is(toolset, "pydantic_ai", "WrapperToolset"):
        yield from (_wrapped(inner, toolset) for inner in originals_in(toolset.wrapped, batch))
    else:
        raise SourceError(f"{name_of(toolset)} lists its tools only during a run")


def _wrapped(original: Original, wrapper: Any) -> Original:
    if _is(wrapper, "pydantic_ai", "PrefixedToolset"):
        return replace(original, name=f"{wrapper.prefix}_{original.name}")
    if _is(wrapper, "pydantic_ai", "RenamedToolset"):
        new_names = {old: new for new, old in wrapper.name_map.items()}
        return replace(original, name=new_names.get(original.name, original.name))
    if _is(wrapper, "pydantic_ai", "ApprovalRequiredToolset"):
        condition = wrapper.approval_required_func
        is_default = getattr(condition, "__module__", "").startswith("pydantic_ai.")
        return original.needing_approval(is_default or condition)
    if not type(wrapper).__module__.startswith("pydantic_ai."):
        # The application's own wrapper may refuse a call, or ask for approval.
        return replace(original, risk="high").checked_by("toolset", wrapper)
    chooser = getattr(wrapper, "filter_func", None) or getattr(wrapper, "prepare_func", None)
    return original.offered_by(chooser)


def _pydantic_ai_tool(tool: Any, _: Batch) -> Found:
    schema, hints = tool.function_schema, getattr(tool, "annotations", None)
    is_typed = bool(schema.parameter_fields or schema.single_arg_name)
    takes_nothing = not schema.json_schema.get("properties")
    original = Original(
        tool.name,
        tool.description or "",
        function=tool.function if is_typed or takes_nothing else None,
        published=schema.json_schema,
        risk="read" if getattr(hints, "read_only", None) else "write",
        timeout=tool.timeout,
    )
    if schema.single_arg_name:
        # The fields of a tool's only model are its arguments.
        model = inspect.get_annotations(innermost(tool.function), eval_str=True)
        original = replace(original, model=model[schema.single_arg_name])
    original = original.checked_by("validator", tool.args_validator).offered_by(tool.prepare)
    pauses = tool.args_validator and may_pause(tool.args_validator) and tool.args_validator
    yield original.needing_approval(tool.requires_approval or pauses)


def _openai_agent(agent: Any, batch: Batch) -> Found:
    if agent.handoffs:
        batch.notes.append(f"the agents that {agent.name} hands off to are left out: name them too")
    for tool in agent.tools:
        if _is(tool, "agents", "FunctionTool"):
            yield from _all_of([tool], batch)
        else:
            batch.notes.append(f"skipped {name_of(tool)}: a provider's own tool has no schema")
    if agent.mcp_servers:
        batch.notes.append(f"the MCP servers of {agent.name} are left out: import their tool lists")


def _openai_tool(tool: Any, _: Batch) -> Found:
    original = Original(
        tool.name,
        tool.description,
        function=getattr(tool, "__wrapped__", None),
        published=tool.params_json_schema,
        published_result=getattr(tool, "output_json_schema", None),
        risk="write",
        timeout=tool.timeout_seconds,
    )
    guardrails = [guardrail.guardrail_function for guardrail in tool.tool_input_guardrails or ()]
    original = original.checked_by("guardrail", *guardrails).offered_by(tool.is_enabled)
    for guardrail in tool.tool_output_guardrails or ():
        name = name_of(guardrail.guardrail_function)
        original = original.noting(f"the output guardrail {name} must move into the handler")
    if tool.is_enabled is False:
        original = original.noting("the tool is switched off, and its contract is not")
    yield original.needing_approval(tool.needs_approval)


def _langgraph_agent(graph: Any, batch: Batch) -> Found:
    steps = [getattr(node, "bound", None) for node in graph.nodes.values()]
    tool_nodes = [step for step in steps if hasattr(step, "tools_by_name")]
    functions = [getattr(step, "func", None) or getattr(step, "afunc", step) for step in steps]
    owners = [getattr(function, "__self__", function) for function in functions]
    approvals = [owner for owner in owners if hasattr(owner, "interrupt_on")]
    # The graph, a step of its own, or a wrapper around tool calls may stop any call for a person.
    may_stop_any = (
        graph.interrupt_before_nodes
        or graph.interrupt_after_nodes
        or not all(map(_is_langchains_own, owners))
        or not all(map(_has_plain_calls, tool_nodes))
    )
    for original in _all_of(tool_nodes, batch):
        original = original if may_stop_any else replace(original, risk="write")
        yield _under_middleware(original, approvals)


def _is_langchains_own(step: Any) -> bool:
    module = str(getattr(step, "__module__", ""))
    # A middleware that a decorator makes of the application's function is a class of `types`.
    is_decorated = module == "langchain.agents.middleware.types"
    return module.startswith(("langchain.", "langgraph.")) and not is_decorated


def _has_plain_calls(tool_node: Any) -> bool:
    """Whether nothing wraps a node's calls, but the middleware whose settings are read."""
    wrappers = (getattr(tool_node, key, True) for key in ("_wrap_tool_call", "_awrap_tool_call"))
    names = (getattr(wrapper, "__qualname__", "") for wrapper in wrappers if wrapper)
    return all(name.startswith("HumanInTheLoopMiddleware.") for name in names)


def _under_middleware(original: Original, approvals: list[Any]) -> Original:
    for middleware in approvals:
        if (setting := middleware.interrupt_on.get(original.name)) is not None:
            original = original.needing_approval(setting.get("when", True))
    return original


def _langgraph_tool_node(node: Any, batch: Batch) -> Found:
    yield from _all_of(node.tools_by_name.values(), batch)


def _langchain_toolkit(toolkit: Any, batch: Batch) -> Found:
    yield from _all_of(toolkit.get_tools(), batch)


def _langchain_tool(tool: Any, _: Batch) -> Found:
    from langchain_core.utils.function_calling import convert_to_openai_tool

    model = None if isinstance(tool.args_schema, dict) else tool.get_input_schema()
    # A tool that takes one bare string has a schema only in the form that a model sees.
    is_typed = _is_model(model) and (
        tool.args_schema or not _is(tool, "langchain_core.tools", "Tool")
    )
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run
    yield Original(
        tool.name,
        tool.description,
        model=model if is_typed else None,
        function=function if is_typed else None,
        published=convert_to_openai_tool(tool)["function"].get("parameters", {}),
        returns_pair=tool.response_format == "content_and_artifact",
        tags=tuple(tool.tags or ()),
    )


def _fastmcp_server(server: Any, batch: Batch) -> Found:
    yield from _all_of(_served(server), batch)
    for mounted in _mounted_in(server):
        if names := [tool.name for tool in _served(mounted) if tool.auth]:
            batch.problems.append(
                f"{', '.join(names)}: the mounted server {mounted.name} shows them only to a "
                "signed-in caller; name that server itself"
            )


def _mounted_in(server: Any) -> Iterator[Any]:
    for provider in server.providers:
        for mounted in getattr(provider, "_served_servers", tuple)():
            yield mounted
            yield from _mounted_in(mounted)


def _served(server: Any) -> list[Any]:
    from fastmcp.server.providers import Provider
    from fastmcp.server.transforms.visibility import is_enabled

    # The server's own method leaves out each tool that needs a signed-in caller.
    return [tool for tool in asyncio.run(Provider.list_tools(server)) if is_enabled(tool)]


def _fastmcp_tool(tool: Any, _: Batch) -> Found:
    inner = tool
    # A mounted server's tool is a stand-in, under a name that may have a prefix.
    while mounted := getattr(inner, "_server", None):
        inner = next((t for t in _served(mounted) if t.name == inner._original_name), None)
    function = getattr(inner, "fn", None) if inner and inner.parameters == tool.parameters else None
    original = replace(
        _mcp_original(tool, function),
        published_result=tool.output_schema,
        timeout=getattr(inner, "timeout", None),
        tags=tuple(tool.tags),
    )
    checks = getattr(inner, "auth", None)
    yield functools.reduce(
        Original.offered_by, checks if isinstance(checks, list) else [checks], original
    )


def _mcp_server(server: Any, _: Batch) -> Found:
    yield from (_mcp_original(tool, tool.fn) for tool in server._tool_manager.list_tools())


def _mcp_original(tool: Any, function: Any) -> Original:
    hints = tool.annotations.model_dump(by_alias=True) if tool.annotations else {}
    risk = {True: "high", False: "write", None: None}[hints.get("destructiveHint")]
    return Original(
        tool.name,
        tool.description or "",
        function=function,
        published=tool.parameters,
        risk="read" if hints.get("readOnlyHint") else risk,
    )


_READERS: tuple[tuple[str, str, Callable[[Any, Batch], Found]], ...] = (
    ("pydantic_ai.agent", "AbstractAgent", _pydantic_ai_agent),
    ("pydantic_ai", "AbstractToolset", _pydantic_ai_toolset),
    ("pydantic_ai", "Tool", _pydantic_ai_tool),
    ("agents", "Agent", _openai_agent),
    ("agents", "FunctionTool", _openai_tool),
    ("langgraph.pregel", "Pregel", _langgraph_agent),
    ("langgraph.prebuilt", "ToolNode", _langgraph_tool_node),
    ("langchain_core.tools.base", "BaseToolkit", _langchain_toolkit),
    ("langchain_core.tools.base", "BaseTool", _langchain_tool),
    ("fastmcp.server.server", "FastMCP", _fastmcp_server),
    ("fastmcp.tools", "Tool", _fastmcp_tool),
    # The MCP SDK's own server, which was called FastMCP before version 2.
    ("mcp.server.mcpserver", "MCPServer", _mcp_server),
    ("mcp.server.fastmcp", "FastMCP", _mcp_server),
)
