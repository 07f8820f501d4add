"""A webhook's receiver on loopback, which verifies each message with Standard Webhooks' library."""

import base64
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import standardwebhooks

from support.waiting import eventually

KEY = "whsec_" + base64.b64encode(b"a key for these tests alone....").decode()


class Receiver(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Inbox)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.messages, self.tries, self.status, self.may_answer = {}, 0, 204, threading.Event()
        self.retry_after = None
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def heard(self, count):
        assert eventually(lambda: len(self.messages) >= count), self.messages
        return sorted((m["type"], m["data"]["state"]) for m in self.messages.values())


class Inbox(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        message = standardwebhooks.Webhook(KEY).verify(body, dict(self.headers))
        self.server.tries += 1
        self.server.may_answer.wait(60)
        if self.server.status == 204:
            self.server.messages[self.headers["webhook-id"]] = message
        self.send_response(self.server.status)
        if self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()

    def log_message(self, *_):
        pass
