"""A read of a Node service over MCP: through us, and through FastMCP's `from_openapi`."""

import asyncio
import contextlib
import sys

from bench.gateway import CALLS, LONG_RUN, ROUNDS, measure, rows
from bench.workload import SCRATCH
from integrations.http_apis.rig import Shop
from integrations.upstreams.rig import Gateway

PEER = """
import json, sys
import httpx2
from fastmcp import FastMCP
with open(sys.argv[1]) as document:
    server = FastMCP.from_openapi(json.load(document), httpx2.AsyncClient(base_url=sys.argv[2]))
server.run(show_banner=False, log_level="ERROR")
"""


def run():
    gateway = Gateway(SCRATCH / "http-apis")
    with contextlib.closing(Shop("node", SCRATCH)) as shop:
        shop.serve_to(gateway)
        programs = {
            "ours": gateway.command("mcp"),
            "FastMCP": [sys.executable, "-c", PEER, str(gateway.folder / "shop.json"), shop.url],
        }
        measured = asyncio.run(measure(programs, _read))
    assert len(gateway.audit()) == (ROUNDS + 1) * CALLS + LONG_RUN
    yield from rows("FastMCP's from_openapi", "FastMCP", *measured)


async def _read(client):
    result = await client.call_tool("get_order", {"order_id": "A1"})
    assert not result.is_error and "alice" in result.content[0].text
