"""Serving MCP on the standard streams, which nothing else in the process may touch."""

import io
import os
import sys
from contextvars import ContextVar
from typing import Any, BinaryIO, NamedTuple

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from .mcp_wire import keeping_raw_arguments

_input_ended: ContextVar[anyio.Event | None] = ContextVar("toolcheck.input_ended", default=None)


def client_has_left() -> bool:
    """Within a request on the standard streams: whether the client has closed its end."""
    ended = _input_ended.get()
    return ended is not None and ended.is_set()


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
        self.ended = anyio.Event()

    async def readline(self) -> str:
        if not (line := await self._incoming.readline()):
            self.ended.set()
        return keeping_raw_arguments(line).decode(errors="replace")


async def serve(server: Server[Any], wire: Wire) -> None:
    """Until the client closes its end."""
    outgoing = anyio.wrap_file(io.TextIOWrapper(wire.outgoing, encoding="utf-8", newline="\n"))
    lines = _Lines(wire.incoming)
    _input_ended.set(lines.ended)
    async with stdio_server(lines, outgoing) as (read, write):
        await server.run(read, write, server.create_initialization_options())
