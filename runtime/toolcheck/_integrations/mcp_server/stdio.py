"""Serving MCP on the standard streams, which nothing else in the process may touch."""

import io
import os
import select
import stat
import sys
from contextvars import ContextVar
from typing import Any, BinaryIO, NamedTuple

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from .wire import keeping_raw_arguments

_CHUNK_BYTES = 1 << 16
_SELECT_LIMIT = 1024
_LAST_REQUEST_SECONDS = 0.1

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


# The SDK's own streams go to a thread and back three times for each call, which costs as much as
# the guard does. These use a thread only where they might block. They leave the descriptors in
# blocking mode, which other processes may share.


class _Incoming(anyio.AsyncFile[str]):
    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(io.StringIO())
        self._descriptor, self._can_poll = stream.fileno(), _can_poll(stream)
        self._unread = bytearray()
        self.ended = anyio.Event()

    async def readline(self) -> str:
        unread, searched = self._unread, 0
        while (end := unread.find(b"\n", searched) + 1) == 0:
            searched = len(unread)
            unread += await self._read()
            if len(unread) == searched:
                end = searched
                break
        line = bytes(unread[:end])
        del unread[:end]
        if not line:
            self.ended.set()
            # The end cancels every open request, so let a piped script's quick ones finish.
            await anyio.sleep(_LAST_REQUEST_SECONDS)
        return keeping_raw_arguments(line).decode(errors="replace")

    async def _read(self) -> bytes:
        if not self._can_poll:
            return await anyio.to_thread.run_sync(os.read, self._descriptor, _CHUNK_BYTES)
        await anyio.wait_readable(self._descriptor)
        return os.read(self._descriptor, _CHUNK_BYTES)


class _Outgoing(anyio.AsyncFile[str]):
    def __init__(self, stream: BinaryIO) -> None:
        super().__init__(io.StringIO())
        self._stream, self._can_poll = stream, _can_poll(stream)

    async def write(self, text: str) -> int:
        data = text.encode()
        if self._can_poll and len(data) <= select.PIPE_BUF and self._has_room():
            self._send(data)
        else:
            await anyio.to_thread.run_sync(self._send, data)
        return len(text)

    async def flush(self) -> None:
        """Each write has done that."""

    def _has_room(self) -> bool:
        return bool(select.select([], [self._stream], [], 0)[1])

    def _send(self, data: bytes) -> None:
        self._stream.write(data)
        self._stream.flush()


def _can_poll(stream: BinaryIO) -> bool:
    mode = os.fstat(stream.fileno()).st_mode
    is_pipe = os.name == "posix" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode))
    return is_pipe and stream.fileno() < _SELECT_LIMIT


async def serve(server: Server[Any], wire: Wire) -> None:
    """Until the client closes its end."""
    incoming = _Incoming(wire.incoming)
    _input_ended.set(incoming.ended)
    async with stdio_server(incoming, _Outgoing(wire.outgoing)) as (read, write):
        await server.run(read, write, server.create_initialization_options())
