"""An MCP server on stdio that misbehaves on request. Its folder holds its script and its ledger.

`script.json` is read again for each request. A call's `do` argument lists what to do in turn.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

FOLDER = Path(sys.argv[1])
LOCK = threading.Lock()


def script():
    return json.loads((FOLDER / "script.json").read_bytes())


def record(**entry):
    with LOCK, (FOLDER / "ledger.jsonl").open("a") as ledger:
        ledger.write(json.dumps(entry) + "\n")


def send(**message):
    with LOCK:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def expanded(value):
    """`$SECRET` stands for that variable, as in a server that repeats its configuration."""
    return json.loads(json.dumps(value).replace("$SECRET", os.environ.get("SECRET", "")))


def call(request):
    params = request["params"]
    arguments = params["arguments"]
    record(event="call", tool=params["name"], arguments=arguments, meta=params.get("_meta"))
    answer = {"result": {"content": [{"type": "text", "text": json.dumps(arguments)}]}}
    for step, value in expanded(arguments.get("do", [])):
        if step == "sleep":
            time.sleep(value)
        elif step == "until":
            while not (FOLDER / value).exists():
                time.sleep(0.01)
        elif step == "exit":
            os._exit(value)
        elif step == "print":
            print(value, flush=True)
        elif step == "flood":
            print("x" * value, end="", flush=True)
        elif step == "complain":
            print(value, file=sys.stderr, flush=True)
        elif step == "announce":
            send(method="notifications/tools/list_changed")
        elif step == "progress":
            token = params["_meta"]["progressToken"]
            send(method="notifications/progress", params={"progressToken": token, **value})
        elif step == "ask":
            send(id="question", method=value, params={})
        elif step == "stored":
            answer = {"result": {"content": script()["stored"]}}
        elif step == "environment":
            answer = {"result": {"content": [], "structuredContent": dict(os.environ)}}
        elif step in ("result", "error"):
            answer = {step: value}
    if state := params.get("requestState"):
        record(event="round", state=state, at=time.monotonic())
        answer = script().get("later_rounds", {"result": {"content": []}})
    send(id=request["id"], **answer)


def page(cursor):
    tools, size = expanded(script()["tools"]), script().get("page_size", 1000)
    start = int(cursor or 0)
    more = {"nextCursor": str(start + size)} if start + size < len(tools) else {}
    return {"tools": tools[start : start + size], **more, **script().get("in_every_page", {})}


def main():
    record(event="start", pid=os.getpid())
    if script().get("stubborn"):
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"])
        record(event="helper", pid=helper.pid)
    if complaint := script().get("crash"):
        sys.exit(expanded(complaint))
    if script().get("silent"):
        time.sleep(120)
    for line in sys.stdin:
        request = json.loads(line)
        method, params = request.get("method"), request.get("params", {})
        is_modern = script().get("revision") == "2026-07-28"
        if is_modern and "io.modelcontextprotocol/protocolVersion" not in params.get("_meta", ()):
            send(id=request.get("id"), error={"code": -32022, "message": "Unsupported version"})
        elif method == "server/discover":
            offer = {"capabilities": {"tools": {"listChanged": True}}}
            send(id=request["id"], result={"supportedVersions": ["2026-07-28"], **offer})
        elif method == "initialize":
            greeting = {"protocolVersion": script().get("revision", "2025-11-25")}
            send(id=request["id"], result={**greeting, "capabilities": {"tools": {}}})
        elif method == "tools/list" and script().get("list_fails"):
            send(id=request["id"], error={"code": -32603, "message": "reloading"})
        elif method == "tools/list" and (pages := script().get("pages")):
            send(id=request["id"], **pages[params.get("cursor", "first")])
        elif method == "tools/list":
            send(id=request["id"], result=page(params.get("cursor")))
        elif method == "ping":
            send(id=request["id"], result={})
        elif method == "tools/call" and script().get("one_at_a_time"):
            call(request)
        elif method == "tools/call":
            threading.Thread(target=call, args=(request,), daemon=True).start()
        else:
            record(event=method or "reply", message=request)
    if script().get("stubborn"):
        time.sleep(120)


main()
