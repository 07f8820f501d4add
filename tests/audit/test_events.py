"""Where events go: streams, loggers, the table, listeners and OpenTelemetry."""

import asyncio
import dataclasses
import io
import json
import logging
import os
import socket
import subprocess
import sys
import threading

import pytest
from toolcheck import AuditLog, Event, UnavailableError

from support.ledger import PAYER, Ledger
from support.tools import CALLER, Recorder, closed, make_box, make_tool

SECRET = "Zq81-hidden-account"
CALL = ("pay", {"cents": 5, "account": SECRET}, PAYER)


def test_every_destination_and_listener_gets_the_same_lines(tmp_path, store, caplog):
    stream, heard, logger = io.StringIO(), [], logging.getLogger("host.audit")
    caplog.set_level(logging.INFO, logger.name)
    audit = [tmp_path / "a.jsonl", stream, logger, store]
    with Ledger(tmp_path, store).box(audit=audit, on_event=heard.append) as box:
        box.confirm(box.call(*CALL).call_id, PAYER)
    text = (tmp_path / "a.jsonl").read_text()
    lines = [json.loads(line) for line in text.splitlines()]
    assert ([line["event"] for line in lines], SECRET in text) == (
        ["call", "start", "confirm"],
        False,
    )
    assert stream.getvalue() == text
    assert [r.getMessage() for r in caplog.records if r.name == logger.name] == text.splitlines()
    assert [event.to_dict() for event in AuditLog(store).search()] == lines
    assert [event.to_dict() for event in heard] == lines
    with pytest.raises(dataclasses.FrozenInstanceError):
        heard[0].result = "OK"
    assert {name for line in lines for name in line} <= {f.name for f in dataclasses.fields(Event)}


def test_a_retry_is_found_by_its_own_trace_id_and_marked(tmp_path, store):
    with make_box(make_tool(risk="write"), store=store, audit=store) as box:
        for trace_id in ("first", "retry"):
            box.call("tool", {}, CALLER.replace(trace_id=trace_id), "k")
        (event,) = box.audit_log().search(trace_id="retry")
    assert (event.trace_id, event.request_trace_id, event.replayed) == ("first", "retry", True)


def test_a_refusal_names_its_violations_and_a_run_its_defaults():
    stream = io.StringIO()
    box = make_box(make_tool(closed(n={"maximum": 3}, unit={"default": "kg"})), audit=stream)
    for n in (4, 3):
        box.call("tool", {"n": n}, CALLER)
    refused, done = map(json.loads, stream.getvalue().splitlines())
    assert (refused["violations"], done["defaulted"]) == (
        [{"path": "n", "rule": "maximum"}],
        ["unit"],
    )


def test_a_listener_that_fails_or_hangs_changes_no_result_and_holds_up_no_other():
    release, heard = threading.Event(), threading.Event()
    listeners = [lambda _: 1 / 0, lambda _: release.wait(60), lambda _: heard.set()]
    with make_box(make_tool(), on_event=listeners) as box:
        assert (box.call("tool", {}, CALLER).code, heard.wait(60)) == ("OK", True)
        release.set()


def test_a_listener_hears_of_a_change_only_once_others_can_read_it(tmp_path):
    ledger, states = Ledger(tmp_path, tmp_path / "s.db"), []
    other = ledger.box(audit=None)
    with ledger.box(on_event=lambda e: states.append(other.lookup(e.call_id, PAYER).state)) as box:
        box.call(*CALL)
    assert states == ["confirm"]


def test_an_async_listener_runs_on_the_hosts_loop():
    loops = []

    async def listen(event):
        loops.append(asyncio.get_running_loop())

    async def host():
        async with make_box(make_tool(), on_event=listen) as box:
            await box.acall("tool", {}, CALLER)
        return asyncio.get_running_loop()

    assert [asyncio.run(host())] == loops


class FillingUp(io.StringIO):
    is_full = False

    def write(self, text):
        if self.is_full:
            raise OSError(28, "No space left on device")
        return super().write(text)


def test_a_read_that_ran_says_so_and_nothing_more_runs_until_its_line_is_written():
    stream, run = FillingUp(), Recorder()
    box = make_box(make_tool(run=run), audit=stream)
    box.call("tool", {}, CALLER)
    stream.is_full = True
    assert [box.call("tool", {}, CALLER).code for _ in range(2)] == ["OK", "UNAVAILABLE"]
    stream.is_full = False
    assert (box.call("tool", {}, CALLER).code, len(run.runs)) == ("OK", 3)
    results = [json.loads(line)["result"] for line in stream.getvalue().splitlines()]
    assert results == ["OK", "OK", "UNAVAILABLE", "OK"]


def test_a_log_that_cannot_be_read_back_says_so(tmp_path):
    both = make_box(make_tool(), audit=["/dev/stdout", tmp_path / "a.jsonl"])
    assert both.audit_log().path == tmp_path / "a.jsonl"
    assert make_box(make_tool(), audit=sys.stdout).audit_log() is None
    with pytest.raises(UnavailableError, match="not a regular file"):
        make_box(make_tool(), audit="/dev/stdout").audit_log()


WRITER = """
import sys
from toolcheck import Context, Tool, Toolbox, read_contract
shown = {"type": "object", "properties": {"words": {"type": "array", "x-sensitive": False}}}
contract = read_contract({"name": "t", "risk": "read", "parameters": shown})
audit = sys.stdout if sys.argv[1] == "stream" else "/dev/stdout"
box = Toolbox([Tool(contract, run=lambda *_: None)], store=None, audit=audit)
for n in range(20):
    assert box.call("t", {"words": ["word"] * 20_000}, Context()).success
"""


@pytest.mark.slow
@pytest.mark.parametrize("audit", ["stream", "path"])
@pytest.mark.parametrize("channel", ["pipe", "socket"])
def test_long_lines_of_several_processes_stay_whole(channel, audit):
    ends = os.pipe() if channel == "pipe" else [end.detach() for end in socket.socketpair()]
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, audit], stdout=ends[1]) for _ in range(4)
    ]
    os.close(ends[1])
    with open(ends[0], "rb") as received:
        lengths = [len(json.loads(line)["args"]["words"]) for line in received]
    assert ([writer.wait() for writer in writers], lengths) == ([0] * 4, [20_000] * 80)


FULL_DISK = """
import resource, signal, sys
from toolcheck import Context, Tool, Toolbox, read_contract
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
contract = read_contract({"name": "t", "risk": "write", "parameters": {"type": "object"}})
box = Toolbox([Tool(contract, run=lambda *_: print("ran"))], store=None, audit=sys.argv[1])
for room in (1000, resource.RLIM_INFINITY):
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, resource.RLIM_INFINITY))
    for n in range(4):
        box.call("t", {}, Context())
"""


@pytest.mark.slow
def test_a_full_disk_tears_no_line_and_loses_none(tmp_path):
    log = tmp_path / "a.jsonl"
    done = subprocess.run([sys.executable, "-c", FULL_DISK, log], capture_output=True, check=True)
    results = [json.loads(line)["result"] for line in log.read_text().splitlines()]
    runs = done.stdout.count(b"ran")
    assert (results.count("STARTED"), results.count("OK"), 4 < runs < 8) == (runs, runs, True)
    assert results.count("UNAVAILABLE") == 8 - runs


@pytest.fixture
def otel(monkeypatch):
    """The real SDK, exporting to memory."""
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    monkeypatch.delenv("OTEL_SDK_DISABLED")
    spans, reader, tracers = InMemorySpanExporter(), InMemoryMetricReader(), TracerProvider()
    tracers.add_span_processor(SimpleSpanProcessor(spans))
    monkeypatch.setattr(trace, "get_tracer", tracers.get_tracer)
    monkeypatch.setattr(metrics, "get_meter", MeterProvider([reader]).get_meter)
    return tracers.get_tracer("host"), spans, reader


@pytest.mark.parametrize("entry", ["sync", "async"])
@pytest.mark.parametrize("timeout", [{}, {"timeout_seconds": 60}])
def test_a_handlers_span_nests_under_ours_and_no_attribute_holds_a_secret(
    tmp_path, otel, entry, timeout
):
    tracer, spans, reader = otel
    ledger = Ledger(tmp_path, tmp_path / "s.db")

    def charge():
        tracer.start_span("charge").end()
        raise ValueError(SECRET)

    box, ledger.before_paying = ledger.box(timeout, telemetry=True), charge
    call = box.call(*CALL).call_id
    box.confirm(call, PAYER) if entry == "sync" else asyncio.run(box.aconfirm(call, PAYER))
    box.call(SECRET, {}, PAYER)
    asked, inner, confirmed, unknown = spans.get_finished_spans()
    assert [asked.name, inner.name, unknown.name] == ["execute_tool pay", "charge", "execute_tool"]
    assert inner.parent.span_id == confirmed.context.span_id
    assert confirmed.attributes["error.type"] == "OUTCOME_UNKNOWN"
    measured = reader.get_metrics_data().to_json()
    assert "gen_ai.execute_tool.duration" in measured
    assert SECRET not in measured + "".join(span.to_json() for span in spans.get_finished_spans())
