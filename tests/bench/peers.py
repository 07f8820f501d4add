"""The same tool in each framework: its own dispatch of one call, with no rule and no audit log.

Each function returns a coroutine function that takes the argument text. A framework that takes
parsed arguments pays for `json.loads`, as it does in use.
"""

import json
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

OrderId = Annotated[str, Field(pattern="^[0-9]{6,20}$")]
Cents = Annotated[int, Field(ge=1)]
Reason = Annotated[str, Field(max_length=120)]
RESULT = {"refund_id": "R1"}


async def refund(order_id: OrderId, amount_cents: Cents, reason: Reason) -> dict[str, str]:
    """Refund part or all of a paid order."""
    return RESULT


def openai_agents():
    from agents import function_tool
    from agents.tool_context import ToolContext

    tool = function_tool(refund)
    context = ToolContext(context=None, tool_name="refund", tool_call_id="1", tool_arguments="")
    return lambda text: tool.on_invoke_tool(context, text)


def mcp():
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError

    server = MCPServer("bench")
    server.add_tool(refund)
    return _answering(lambda text: server.call_tool("refund", json.loads(text)), ToolError)


def pydantic_ai():
    from pydantic_ai import FunctionToolset, ModelRetry, RunContext, RunUsage
    from pydantic_ai.exceptions import ToolRetryError
    from pydantic_ai.messages import ToolCallPart
    from pydantic_ai.models.test import TestModel
    from pydantic_ai.tool_manager import ToolManager

    context = RunContext(deps=None, model=TestModel(), usage=RunUsage())
    managers = []

    async def dispatch(text):
        if not managers:
            managers.append(
                await ToolManager(FunctionToolset([refund], max_retries=10**9)).for_run_step(
                    context
                )
            )
        return await managers[0].handle_call(ToolCallPart("refund", text, "1"))

    return _answering(dispatch, ModelRetry, ToolRetryError)


def fastmcp():
    from fastmcp import FastMCP
    from fastmcp.exceptions import FastMCPError

    server = FastMCP("bench")
    server.tool(refund)
    return _answering(lambda text: server.call_tool("refund", json.loads(text)), FastMCPError)


def langchain_core():
    from langchain_core.tools import tool

    wrapped = tool(refund)
    return _answering(lambda text: wrapped.ainvoke(json.loads(text)))


def bare_pydantic():
    class Arguments(BaseModel):
        order_id: OrderId
        amount_cents: Cents
        reason: Reason

    async def dispatch(text):
        args = Arguments.model_validate_json(text)
        return await refund(args.order_id, args.amount_cents, args.reason)

    return dispatch


def _answering(dispatch, *refusals):
    """A refusal that is raised becomes the text that the model would get."""

    async def answer(text):
        try:
            return await dispatch(text)
        except (ValidationError, *refusals) as error:
            return str(error)

    return answer


PEERS = {
    "OpenAI Agents SDK": openai_agents,
    "mcp": mcp,
    "pydantic-ai": pydantic_ai,
    "fastmcp": fastmcp,
    "langchain-core": langchain_core,
}
