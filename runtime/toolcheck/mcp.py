"""A Toolbox as an MCP server, and other servers' tools in a Toolbox. It needs the `mcp` extra."""

from typing import Any

from ._base.extras import require
from ._base.publishing import publish
from ._base.values.context import Context
from ._guard.toolbox import Toolbox
from ._integrations.upstreams.tools import UpstreamTools
from ._project.upstreams import upstream_tools

require("mcp", "mcp")

import anyio  # noqa: E402
from mcp import MCPError, types  # noqa: E402
from mcp.server import Server, ServerRequestContext  # noqa: E402

from ._integrations.mcp_server import stdio as mcp_stdio  # noqa: E402
from ._integrations.mcp_server.http import HttpApp  # noqa: E402
from ._integrations.mcp_server.server import build_server  # noqa: E402

__all__ = ["HttpApp", "UpstreamTools", "local_server", "serve_stdio", "upstream_tools"]
publish(__name__, __all__)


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
