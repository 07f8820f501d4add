"""HTTP services on loopback: one that answers by a script, and real ones in other processes."""

import contextlib
import json
import shutil
import socket
import subprocess
import sys
import threading
from collections import deque
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import NamedTuple

from support.projects import json_lines, write_json
from support.shared import require_slow, unavailable

HERE = Path(__file__).parent


class Received(NamedTuple):
    method: str
    target: str
    headers: Message
    body: bytes
    port: int  # the client's, which tells its connections apart


def reply(body=b"{}", status=200, **headers):
    """An answer for `Scripted.answers`. A header's name has `_` for `-`."""
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    headers = {"content_type": "application/json", "content_length": len(body), **headers}
    lines = (f"{k.replace('_', '-')}: {v}\r\n" for k, v in headers.items() if v is not None)
    return f"HTTP/1.1 {status} X\r\n{''.join(lines)}\r\n".encode() + body


class Scripted:
    """Keeps each request. It gives the next of `answers`, and with none left an empty object.

    An answer is its bytes, or a function of the socket, after which the connection is closed.
    """

    def __init__(self, tls=None):
        self.requests, self.answers, self.ended = [], deque(), threading.Event()
        script = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def __getattr__(self, name):
                if name.startswith("do_"):
                    return self.answer
                raise AttributeError(name)

            def answer(self):
                body = self.rfile.read(int(self.headers.get("content-length", 0)))
                target, port = self.requestline.split()[1], self.client_address[1]
                script.requests.append(Received(self.command, target, self.headers, body, port))
                answer = script.answers.popleft() if script.answers else reply()
                self.close_connection = callable(answer)
                with contextlib.suppress(OSError):
                    answer(self.connection) if callable(answer) else self.wfile.write(answer)

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def hang(self, connection):
        self.ended.wait()

    def close(self):
        self.ended.set()
        self._server.shutdown()
        self._server.server_close()


def write_contract(gateway, name, request, properties=None, *, api="api", **keys):
    """A contract by hand. `request` is its x-openapi, and a GET is a read."""
    parameters = {"type": "object", "properties": properties or {}, "additionalProperties": False}
    risk = "read" if request.get("method") == "GET" else "write"
    contract = {"name": name, "risk": risk, "parameters": parameters, "x-openapi": request, **keys}
    write_json(gateway.folder / f"schemas/{api}/{name}.json", contract)


class Shop:
    """The same order service in `fastapi` or in `node`. See shop.py for what it does."""

    def __init__(self, kind, folder):
        require_slow("a service in a process of its own")
        if kind == "node" and not shutil.which("node"):
            unavailable("Node.js is not installed")
        self._journal = folder / f"{kind}.jsonl"
        self._journal.touch()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            program = ["node", HERE / "shop.mjs"]
            if kind == "fastapi":
                program = [sys.executable, HERE / "shop.py"]
            command = [*program, str(listener.fileno()), self._journal]
            self._process = subprocess.Popen(command, pass_fds=[listener.fileno()])

    @property
    def refunds(self):
        """Each refund that the service has acted on."""
        return json_lines(self._journal.read_text())

    def serve_to(self, gateway, **settings):
        """Pull it as `shop`, from the document that FastAPI makes."""
        from integrations.http_apis.shop import app

        write_json(gateway.folder / "shop.json", app.openapi())
        usual = {"openapi": "shop.json", "caller_headers": {"X-User-Id": "user_id"}}
        gateway.set("shop", base_url=self.url, **usual | settings)
        gateway.pull()

    def close(self):
        self._process.kill()
        self._process.wait()
