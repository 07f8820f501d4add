"""A Toolbox as an MCP server, and other servers' tools in a Toolbox. It needs the `mcp` extra."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ._base.extras import require
from ._base.text.messages import Language
from ._base.values.context import Context
from ._guard.toolbox import Toolbox
from ._integrations.upstreams.settings import chosen, read_upstreams
from ._integrations.upstreams.tools import UpstreamTools, build_tools
from ._project.settings import find_project

require("mcp", "mcp")

import anyio  # noqa: E402
from mcp import MCPError, types  # noqa: E402
from mcp.server import Server, ServerRequestContext  # noqa: E402

from ._integrations.mcp_server import stdio as mcp_stdio  # noqa: E402
from ._integrations.mcp_server.http import HttpApp  # noqa: E402
from ._integrations.mcp_server.server import build_server  # noqa: E402

__all__ = ["HttpApp", "UpstreamTools", "local_server", "serve_stdio", "upstream_tools"]


def upstream_tools(
    *servers: str,
    project: str | os.PathLike[str] | None = None,
    rules: Mapping[str, Callable[..., Any]] | None = None,
    conditions: Mapping[str, Callable[..., Any]] | None = None,
    previews: Mapping[str, Callable[..., Any]] | None = None,
    language: Language = "en",
) -> UpstreamTools:
    """The pulled tools of these servers, or of all, for any Toolbox.

    A server starts with its first call. Raises `ContractError` for faulty settings or contracts,
    and for a function that is missing or that no contract names.

    Args:
        project: The folder of `pyproject.toml`. By default, the nearest from the working folder.
        rules: The rules that the contracts name, by name. Arguments reach them as a dict.
        conditions: Likewise, for `confirm_when` and `review_when`.
        previews: By the name of the contract.
        language: Of the messages about a server's failures.
    """
    found = find_project(None if project is None else Path(project))
    return build_tools(
        chosen(read_upstreams(found.table("upstreams"), found.root), servers),
        found.load_schemas(),
        rules=rules,
        conditions=conditions,
        previews=previews,
        language=language,
    )


def local_server(
    box: Toolbox[Any], ctx: Context, *, name: str = "toolcheck", elicit: bool = True
) -> Server[Any]:
    """The SDK's server object, for one caller. For HTTP, use `HttpApp`.

    With `elicit=False`, every confirmation waits in the store for a decision elsewhere.
    """

    async def caller_of(request: ServerRequestContext[Any, Any], again: bool) -> Context:
        if request.request is not None:
            # Whoever can reach the port would act as `ctx`.
            raise MCPError(types.INVALID_REQUEST, "Over HTTP, serve toolcheck.mcp.HttpApp")
        return ctx

    return build_server(box, caller_of, name, elicit)


def serve_stdio(
    box: Toolbox[Any], ctx: Context, *, name: str = "toolcheck", elicit: bool = True
) -> None:
    """Serve one client until it leaves. What the process prints goes to standard error for good."""
    server = local_server(box, ctx, name=name, elicit=elicit)
    anyio.run(mcp_stdio.serve, server, mcp_stdio.take_standard_streams())
