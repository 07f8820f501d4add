"""Each way in which a framework holds tools, or stops a call for a person."""

import pytest
from toolcheck._dev.importing.python import import_python
from toolcheck._dev.importing.selection import Selection

from support.tools import closed

pytestmark = pytest.mark.slow


def imported(*values):
    batch = import_python({"app:tools": list(values)}, "_app.json", Selection())
    tools = {tool.name: tool.contents | {"notes": "\n".join(tool.notes)} for tool in batch.tools}
    return tools, batch


def risks(*values):
    return {name: tool["risk"] for name, tool in imported(*values)[0].items()}


def look(name: str) -> str:
    """Look something up."""


def is_admin(*arguments):
    return False


def test_pydantic_ai_toolsets_rename_filter_and_ask():
    from pydantic_ai import Agent, ApprovalRequired, FunctionToolset, WrapperToolset
    from pydantic_ai.capabilities import Hooks

    def asks(name: str):
        raise ApprovalRequired

    class Audited(WrapperToolset): ...

    tools = FunctionToolset([look], timeout=4)
    agent = Agent(
        tools=[asks],
        toolsets=[
            tools.prefixed("a"),
            tools.renamed({"b": "look"}).approval_required(),
            tools.prefixed("c").approval_required(is_admin),
            tools.prefixed("d").filtered(is_admin),
            Audited(tools.prefixed("e")),
            lambda ctx: tools,
        ],
    )
    found, batch = imported(agent)
    assert {name for name, tool in found.items() if tool["risk"] == "write"} == {"a_look", "d_look"}
    assert set(found) == {"asks", "a_look", "b", "c_look", "d_look", "e_look"}
    assert found["b"]["timeout_seconds"] == 4
    assert "is_admin decides who is offered" in found["d_look"]["notes"]
    assert risks(Agent(tools=[look], capabilities=[Hooks()])) == {"look": "high"}
    assert batch.problems == ["DynamicToolset lists its tools only during a run"]


def test_a_raw_schema_is_kept_as_published_in_each_framework():
    from agents import FunctionTool
    from langchain_core.tools import StructuredTool
    from pydantic_ai import Tool

    schema = closed(["n"], n={"type": "integer", "minimum": 1})
    found, _ = imported(
        Tool.from_schema(lambda **arguments: 1, "a", "A.", schema),
        FunctionTool("b", "B.", schema, is_admin),
        StructuredTool(name="c", description="C.", args_schema=schema, func=lambda **a: 1),
    )
    assert [tool["parameters"] for tool in found.values()] == [schema] * 3
    assert all("only its schema could be read" in tool["notes"] for tool in found.values())


def test_the_agents_sdks_guardrails_are_listed_and_strict_mode_requires_nothing_more():
    from agents import function_tool, tool_input_guardrail

    @function_tool(tool_input_guardrails=[tool_input_guardrail(is_admin)], is_enabled=is_admin)
    def page(text: str, size: int = 5) -> str: ...

    tool = imported(page)[0]["page"]
    assert tool["parameters"]["required"] == ["text"]
    assert "the guardrail is_admin must become a rule" in tool["notes"]
    assert "is_admin decides who is offered" in tool["notes"]


def test_a_langchain_tool_is_high_unless_its_agent_shows_that_nobody_is_asked():
    from langchain.agents import create_agent
    from langchain.agents.middleware import HumanInTheLoopMiddleware, after_model, wrap_tool_call
    from langchain_core.language_models import FakeListChatModel
    from langchain_core.tools import tool
    from langgraph.types import interrupt

    def agent(*tools, **options):
        return create_agent(FakeListChatModel(responses=[""]), tools or [look], **options)

    @tool
    def asks(name: str):
        """Ask first."""
        interrupt(name)

    @after_model
    def step(state, runtime):
        interrupt("Go on?")

    wrapper = wrap_tool_call(lambda request, handler: handler(request))
    sometimes = HumanInTheLoopMiddleware({"look": {"allowed_decisions": ["approve"], "when": bool}})
    assert risks(agent(look, asks)) == {"look": "write", "asks": "high"}
    assert risks(tool(look)) == {"look": "high"}
    assert risks(agent(interrupt_before=["tools"])) == {"look": "high"}
    for middleware in (step, wrapper, sometimes):
        assert risks(agent(middleware=[middleware])) == {"look": "high"}, middleware


def test_langchains_injected_arguments_and_bare_strings():
    from typing import Annotated

    from langchain.tools import ToolRuntime
    from langchain_core.runnables import RunnableConfig
    from langchain_core.tools import InjectedToolArg, Tool, tool
    from langgraph.types import Command

    @tool
    def note(
        text: str, user: Annotated[str, InjectedToolArg], config: RunnableConfig, run: ToolRuntime
    ) -> Command:
        """Keep a note."""

    found, _ = imported(note, Tool("echo", str, "Echo."))
    assert found["note"]["parameters"] == closed(["text"], text={"type": "string"})
    assert "returns" not in found["note"]
    assert list(found["echo"]["parameters"]["properties"]) == ["__arg1"]


def test_a_fastmcp_tool_behind_authorization_is_imported_and_noted():
    from fastmcp import FastMCP

    def ping(host: str) -> bool: ...

    server, inner = FastMCP("outer"), FastMCP("inner")
    decorated = server.tool(auth=is_admin, annotations={"readOnlyHint": True})(ping)
    inner.tool(auth=is_admin)(look)
    server.mount(inner, namespace="inner")
    found, batch = imported(server)
    assert "is_admin decides who is offered" in found["ping"]["notes"]
    assert any("look" in problem for problem in batch.problems)
    assert risks(decorated) == {"ping": "read"}


def test_the_mcp_sdks_own_server():
    from mcp.server.mcpserver import Context, MCPServer
    from mcp.types import ToolAnnotations

    server = MCPServer("plain")

    @server.tool(annotations=ToolAnnotations(read_only_hint=True))
    def ping(host: str, ctx: Context) -> bool: ...

    tool = imported(server)[0]["ping"]
    assert (tool["risk"], tool["returns"]) == ("read", {"type": "boolean"})
    assert tool["parameters"] == closed(["host"], host={"type": "string"})
