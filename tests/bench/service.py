"""A read call over HTTP, beside a bare FastAPI route that takes the same body.

Each server is a process of its own on loopback. The load comes from plain sockets that send one
prepared request, since an HTTP client library would be slower than either server.
"""

import contextlib
import functools
import multiprocessing
import re
import selectors
import socket
import tempfile
import time
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field
from toolcheck import Context, Toolbox
from toolcheck.server import create_app

from bench.measure import Row, interleaved
from generated.query_order_status import Result, bind

_CONNECTIONS = 8
_BATCH = 500
_ROUNDS = 9
_LONG_RUN = 100_000
_PATH = "/api/tools/queryOrderStatus/call"
_BODY = '{"orderId": "A1001"}'
_REQUEST = (
    f"POST {_PATH} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer demo\r\n"
    f"Content-Type: application/json\r\nContent-Length: {len(_BODY)}\r\n\r\n{_BODY}"
).encode()
_LENGTH = re.compile(rb"content-length: (\d+)")


class _Query(BaseModel):
    model_config = ConfigDict(extra="forbid")

    orderId: str = Field(pattern=r"^A\d{4,10}$", max_length=11)


def _bare_app(is_async, folder):
    """It makes its own response, which spares it FastAPI's check of the result."""

    def look_up(query: _Query):
        return JSONResponse({"orderId": query.orderId, "status": "SHIPPED"})

    async def alook_up(query: _Query):
        return look_up(query)

    app = FastAPI(telemetry={"tracing": False, "metrics": False, "logs": False})
    app.post(_PATH)(alook_up if is_async else look_up)
    return app


def _our_app(is_async, folder):
    """The example's contract with identity and the audit log, and with no order book behind it."""
    callers = {"Bearer demo": Context(user_id="demo-user", tenant_id="demo-shop")}

    async def authenticate(request):
        return callers.get(request.headers.get("authorization"))

    async def passes(args, ctx):
        return None

    def look_up(args, ctx):
        return Result(orderId=args.orderId, status="SHIPPED")

    async def alook_up(args, ctx):
        return look_up(args, ctx)

    rules = {"order_exists": passes, "caller_owns_order": passes}
    tool = bind(run=alook_up if is_async else look_up, rules=rules)
    box = Toolbox([tool], store=folder / "state.db", audit=folder / "audit.jsonl")
    return create_app(box, authenticate=authenticate)


def _serve(make_app, is_async, folder, listener):
    config = uvicorn.Config(make_app(is_async, folder), log_level="warning", access_log=False)
    uvicorn.Server(config).run([listener])


@contextlib.contextmanager
def _server(make_app, is_async):
    """The address and the process id of a new server."""
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        tempfile.TemporaryDirectory() as folder,
    ):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        arguments = (make_app, is_async, Path(folder), listener)
        process = multiprocessing.get_context("spawn").Process(target=_serve, args=arguments)
        process.start()
        try:
            yield listener.getsockname(), process.pid
        finally:
            process.kill()
            process.join()


def _load(address, requests):
    """Send `requests` requests, one at a time on each connection, and check every answer."""
    with contextlib.ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for _ in range(_CONNECTIONS):
            connection = stack.enter_context(socket.create_connection(address))
            selector.register(connection, selectors.EVENT_READ, bytearray())
            connection.sendall(_REQUEST)
        for unanswered in range(requests, 0, -1):
            connection = _next_answered(selector)
            if unanswered > _CONNECTIONS:
                connection.sendall(_REQUEST)


def _next_answered(selector):
    while ready := selector.select(60):
        for key, _ in ready:
            received, chunk = key.data, key.fileobj.recv(65536)
            if not chunk:
                raise ConnectionError("the server closed a connection")
            received += chunk
            head, _, body = received.partition(b"\r\n\r\n")
            if body and len(body) == int(_LENGTH.search(head)[1]):
                if not (head.startswith(b"HTTP/1.1 200") and b"SHIPPED" in body):
                    raise AssertionError(f"the call failed: {bytes(received)}")
                received.clear()
                return key.fileobj
    raise TimeoutError("the server stopped answering")


def _resident_megabytes(process_id):
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024


def _throughput(is_async):
    with _server(_bare_app, is_async) as (bare, _), _server(_our_app, is_async) as (ours, _):
        addresses = {"bare": bare, "ours": ours}
        loads = {name: functools.partial(_load, at, _BATCH) for name, at in addresses.items()}
        busy_since = time.process_time()
        seconds = interleaved(loads, _ROUNDS)
        generating = (time.process_time() - busy_since) / (2 * (_ROUNDS + 1))
    detail = (
        f"{_BATCH / seconds['ours']:,.0f} against {_BATCH / seconds['bare']:,.0f} a second; "
        f"load generator {generating / min(seconds.values()):.0%} busy"
    )
    work = f"{'async' if is_async else 'sync'} read call: requests a second / bare FastAPI"
    return Row(work, seconds["bare"] / seconds["ours"], 0.7, detail, at_least=True)


def _memory():
    with _server(_our_app, True) as (address, process_id):
        _load(address, 10 * _BATCH)
        before = _resident_megabytes(process_id)
        _load(address, _LONG_RUN)
        after = _resident_megabytes(process_id)
    work = f"resident memory after / before {_LONG_RUN:,} requests"
    return Row(work, after / before, 1.02, f"{before:.1f} MB, then {after:.1f} MB")


def run():
    yield _throughput(is_async=True)
    yield _throughput(is_async=False)
    if Path("/proc/self/status").exists():
        yield _memory()
