"""A read from the real filesystem server: direct, through us, and through FastMCP's proxy."""

import asyncio
import contextlib
import json
import os
import re
import statistics
import sys
import time
from pathlib import Path

from mcp import Client, StdioServerParameters

from bench.measure import Row
from bench.workload import SCRATCH
from integrations.upstreams.real import node_server
from integrations.upstreams.rig import Gateway

ROUNDS, CALLS, LONG_RUN = 9, 50, 20_000
AT_ONCE = 10  # calls in flight during the long run, which is about memory and not time
PROXY = """
import json, sys
from fastmcp import Client
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy
program, *arguments = json.loads(sys.argv[1])
client = Client(StdioTransport(program, arguments), mode="legacy")
create_proxy(client).run(show_banner=False, log_level="ERROR")
"""


def run():
    docs = SCRATCH / "gateway-docs"
    docs.mkdir()
    for number in range(20):
        (docs / f"note-{number}.txt").write_text("text\n")
    command, gateway = [node_server("filesystem"), str(docs)], Gateway(SCRATCH / "gateway")
    gateway.set("files", command=command)
    gateway.pull()
    gateway.edit("files/list_directory", {"path": {"x-under": [str(docs)], "maxLength": 4096}})
    programs = {
        "direct": command,
        "ours": gateway.command("mcp"),
        "proxy": [sys.executable, "-c", PROXY, json.dumps(command)],
    }

    async def read(client):
        result = await client.call_tool("list_directory", {"path": str(docs)})
        assert result.content[0].text.count("[FILE]") == 20

    measured = asyncio.run(measure(programs, read))
    assert len(gateway.audit()) == (ROUNDS + 1) * CALLS + LONG_RUN
    yield from rows("FastMCP's proxy", "proxy", *measured)


def rows(label, peer, times, memory):
    warm, last = memory
    detail = ", ".join(f"{name} {seconds * 1e3:.2f} ms" for name, seconds in times.items())
    yield Row(f"guarded, audited read / {label}", times["ours"] / times[peer], 0.75, detail)
    detail = f"{warm:.1f} MB, then {last:.1f} MB"
    yield Row(f"memory after {LONG_RUN:,} more calls / before", last / warm, 1.02, detail)


async def measure(programs, read_once):
    async def read(client, count):
        for _ in range(count):
            await read_once(client)

    async def read_together(count):
        await asyncio.gather(*(read(clients["ours"], count // AT_ONCE) for _ in range(AT_ONCE)))

    async with contextlib.AsyncExitStack() as stack:
        clients, times = {}, {name: [] for name in programs}
        for name, (program, *rest) in programs.items():
            server = StdioServerParameters(command=program, args=rest, env=dict(os.environ))
            clients[name] = await stack.enter_async_context(Client(server, mode="legacy"))
            await clients[name].list_tools()
        await read_together(CALLS)  # this starts all the threads that the long run needs
        for _ in range(ROUNDS):
            for name, client in clients.items():
                started = time.perf_counter()
                await read(client, CALLS)
                times[name].append((time.perf_counter() - started) / CALLS)
        warm = _resident_megabytes(programs["ours"])
        await read_together(LONG_RUN)
        memory = warm, _resident_megabytes(programs["ours"])
    return {name: statistics.median(taken[1:]) for name, taken in times.items()}, memory


def _resident_megabytes(command):
    """Of our child that runs this command."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cmdline").read_text().split("\0")[:-1] == command:
                return int(re.search(r"VmRSS:\s*(\d+)", (process / "status").read_text())[1]) / 1024
    raise LookupError(command)
