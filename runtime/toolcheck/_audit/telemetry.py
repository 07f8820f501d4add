"""OpenTelemetry's `execute_tool` span and duration metric. No argument or result goes into them."""

from collections.abc import Awaitable
from time import perf_counter
from typing import TypeVar

from .._base.extras import require
from .._base.values.results import Result

ResultT = TypeVar("ResultT", Result, Result | None)

_NOT_FAILURES = ("OK", "NEED_CONFIRM", "NEED_REVIEW", "IN_PROGRESS", "CANCELLED")
_BUCKETS = [0.01 * 2**power for power in range(14)]


class Telemetry:
    def __init__(self) -> None:
        require("otel", "opentelemetry")
        from opentelemetry import metrics, trace

        self._trace, self._tracer = trace, trace.get_tracer("toolcheck")
        self._duration = metrics.get_meter("toolcheck").create_histogram(
            "gen_ai.execute_tool.duration",
            unit="s",
            description="The duration of a tool call.",
            explicit_bucket_boundaries_advisory=_BUCKETS,
        )

    async def in_span(
        self, call: Awaitable[ResultT], tool: str | None, call_id: str | None
    ) -> ResultT:
        """`call_id` is the model's. `tool` is None for an unknown name, which is free text."""
        began, result = perf_counter(), None
        attributes = {"gen_ai.operation.name": "execute_tool"}
        attributes |= {"gen_ai.tool.name": tool} if tool else {}
        with self._tracer.start_as_current_span(
            f"execute_tool {tool}" if tool else "execute_tool",
            attributes=attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                result = await call
                return result
            finally:
                code = result.code if result else "CANCELLED"
                attributes["toolcheck.result"] = code
                if code not in _NOT_FAILURES:
                    attributes["error.type"] = code
                    span.set_status(self._trace.StatusCode.ERROR)
                ids = {
                    "gen_ai.tool.call.id": call_id,
                    "toolcheck.trace_id": result and result.trace_id,
                    "toolcheck.call_id": result and result.call_id,
                }
                span.set_attributes(attributes | {name: id for name, id in ids.items() if id})
                self._duration.record(perf_counter() - began, attributes)
