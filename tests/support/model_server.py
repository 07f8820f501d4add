"""A scripted model behind a real HTTP server on loopback."""

import json
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass(frozen=True)
class Raw:
    """A body that is not one JSON document. With `missing` bytes, the connection breaks early."""

    content_type: str
    data: bytes
    missing: int = 0


def events(chunks):
    """Chunks as server-sent events."""
    lines = [
        (f"event: {chunk['type']}\n" if "type" in chunk else "") + f"data: {json.dumps(chunk)}\n\n"
        for chunk in chunks
    ]
    return Raw("text/event-stream", "".join(lines).encode())


class ModelServer(ThreadingHTTPServer):
    """Answers each request with the next entry of `script`, and keeps the requests.

    An entry is a body (JSON or `Raw`), a (status, body) pair, or a function of the request.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests = [], []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        entry = self.server.script.pop(0) if self.server.script else (400, {"error": "unscripted"})
        entry = entry(request) if callable(entry) else entry
        status, body = entry if isinstance(entry, tuple) else (200, entry)
        raw = body if isinstance(body, Raw) else Raw("application/json", json.dumps(body).encode())
        self.send_response(status)
        self.send_header("Content-Type", raw.content_type)
        self.send_header("Content-Length", str(len(raw.data) + raw.missing))
        self.send_header("x-amzn-RequestId", f"request-{len(self.server.requests)}")
        self.end_headers()
        self.wfile.write(raw.data)

    def log_message(self, *_):
        pass


def completion(*calls, text=None, finish=None, response_id="chatcmpl-1", **more):
    """An OpenAI chat completion. Each call is (name, arguments)."""
    message = {"role": "assistant", "content": text, **more}
    for index, (name, arguments) in enumerate(calls):
        sent = arguments if isinstance(arguments, str) else json.dumps(arguments)
        function = {"name": name, "arguments": sent}
        entry = {"id": f"call_{index}", "type": "function", "function": function}
        message.setdefault("tool_calls", []).append(entry)
    finish = finish or ("tool_calls" if calls else "stop")
    return {
        "id": response_id,
        "object": "chat.completion",
        "created": 1,
        "model": "scripted",
        "choices": [{"index": 0, "finish_reason": finish, "message": message}],
    }
