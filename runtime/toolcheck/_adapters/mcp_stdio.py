"""Serving MCP on the standard streams, which nothing else in the process may touch."""

import io
import os
import sys
from typing import Any, BinaryIO, NamedTuple

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from .mcp_wire import keeping_raw_arguments


class Wire(NamedTuple):
    incoming: BinaryIO
    outgoing: BinaryIO


def take_standard_streams() -> Wire:
    """From now on, output goes to standard error and input is empty, for child processes too.

    The SDK does as much, but only while it serves: too late for what an application prints as it
    loads, and too briefly for what is still in a buffer at the end.
    """
    wire = Wire(os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb"))
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return wire


class _Lines(anyio.AsyncFile[str]):
    def __init__(self, incoming: BinaryIO) -> None:
        super().__init__(io.StringIO())
        self._incoming = anyio.wrap_file(incoming)

    async def readline(self) -> str:
        return keeping_raw_arguments(await self._incoming.readline()).decode(errors="replace")


async def serve(server: Server[Any], wire: Wire) -> None:
    """Until the client closes its end."""
    outgoing = anyio.wrap_file(io.TextIOWrapper(wire.outgoing, encoding="utf-8", newline="\n"))
    async with stdio_server(_Lines(wire.incoming), outgoing) as (read, write):
        await server.run(read, write, server.create_initialization_options())
