"""How often masking is wrong either way, on model-labelled values. The manual has the rates.

Each line in `values/` is a call's arguments as JSON, or else free text with `\\n` for a line break.
The sensitive part stands in ⟦ ⟧. Every credential there is made up. The rules were tuned on the
`tuning` files alone: a fix for a `held-out` line moves that line to `tuning`.
"""

import collections
import json
import re
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from toolcheck import Toolbox
from toolcheck._audit.masking.masker import Masker
from toolcheck._contracts.schema.schema import Schema
from toolcheck.notify import Webhook

from support.shared import read_lines
from support.tools import CALLER, make_tool

VALUES = Path(__file__).parent / "values"
MANUAL = Path(__file__).parents[3] / "docs/reference/masking.md"


def lines(name):
    return (VALUES / f"{name}.txt").read_text("utf-8").splitlines()


def arguments(line):
    line = re.sub("[⟦⟧]", "", line)
    return json.loads(line) if line.startswith('{"') else {"note": line.replace("\\n", "\n")}


def masked(line):
    return Masker(Schema({"x-sensitive": False})).masked(arguments(line), valid=True)[0]


def leaks(line):
    """Whether any run of three letters or digits of a sensitive part can still be read."""
    shown = json.dumps(masked(line), ensure_ascii=False)
    around = json.dumps(arguments(re.sub("⟦.*?⟧", "0", line)), ensure_ascii=False)
    runs = re.findall(r"[^\W_]{3,}", " ".join(re.findall("⟦(.*?)⟧", line)))
    assert runs or "⟦" in line
    return "***" not in shown or any(shown.count(run) > around.count(run) for run in runs)


def is_damaged(line):
    return masked(line) != arguments(line)


@pytest.mark.parametrize("part", ["tuning", "held-out"])
def test_the_manual_states_the_measured_rates(part):
    cells = []
    for sort, is_wrong in (("sensitive", leaks), ("ordinary", is_damaged)):
        values = lines(f"{part}-{sort}")
        wrong = sum(map(is_wrong, values))
        cells.append(f"{wrong} of {len(values)} ({wrong / len(values):.1%})")
    assert f"| {part.capitalize()} | {' | '.join(cells)} |" in MANUAL.read_text("utf-8")


def test_no_held_out_value_was_tuned_on():
    for sort in ("sensitive", "ordinary"):
        assert not set(lines(f"tuning-{sort}")) & set(lines(f"held-out-{sort}"))


def declared(value):
    """Each key at its JSON type, with no mark."""
    if type(value) is dict:
        return {"type": "object", "properties": {k: declared(v) for k, v in value.items()}}
    if type(value) is list:
        return {"type": "array", "prefixItems": [*map(declared, value)] or [{}]}
    return {"type": {str: "string", bool: "boolean", type(None): "null"}.get(type(value), "number")}


@pytest.mark.slow
def test_no_held_out_value_reaches_a_line_an_event_or_a_webhook(tmp_path):
    values, events, posted = lines("held-out-sensitive"), [], []
    tools = [
        make_tool(declared(arguments(line)), name=f"t{n}", risk="high")
        for n, line in enumerate(values)
    ]

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = Webhook(f"http://127.0.0.1:{server.server_port}", secret="whsec_" + "A" * 32)
        places = {"store": tmp_path / "db", "audit": tmp_path / "log"}
        with Toolbox(tools, **places, on_event=events.append, notify=hook) as box:
            for tool, line in zip(tools, values, strict=True):
                box.confirm(box.call(tool.name, arguments(line), CALLER).pending.id, CALLER)
            deadline = time.monotonic() + 30
            while len({m["data"]["tool"] for m in posted}) < 302 and time.monotonic() < deadline:
                time.sleep(0.05)
        server.shutdown()

    assert len(values) == 302
    for records in (read_lines(tmp_path / "log"), [e.to_dict() for e in events], posted):
        written = collections.defaultdict(str)
        for record in records:
            event = record.get("data", record)
            # Times, ids and digests hold any three digits by chance.
            kept = {k: v for k, v in event.items() if not re.search("id$|time|_at$|digest|_ms", k)}
            written[kept.pop("tool")] += json.dumps(kept, ensure_ascii=False)
        assert len(written) == 302
        for tool, line in zip(tools, values, strict=True):
            around = re.sub("⟦.*?⟧", "", line) + ' "message" "result" "decided_by" "call" "confirm"'
            runs = re.findall(r"[^\W_]{3,}", " ".join(re.findall("⟦(.*?)⟧", line)))
            assert [r for r in runs if r in written[tool.name] and r not in around] == [], line
