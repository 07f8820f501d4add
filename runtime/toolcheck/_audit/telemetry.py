"""OpenTelemetry's `execute_tool` span and duration metric. No argument or result goes into them."""

import contextlib
from collections.abc import Callable, Iterator
from time import perf_counter

from .._base.extras import require
from .._base.values.results import Result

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

    @contextlib.contextmanager
    def span(self, tool: str | None) -> Iterator[Callable[[Result], Result]]:
        """Yields the function that takes the call's result.

        `tool` is None for a name that no tool has, since that is a model's free text.
        """
        began, results = perf_counter(), list[Result]()
        attributes = {"gen_ai.operation.name": "execute_tool"}
        attributes |= {"gen_ai.tool.name": tool} if tool else {}

        def ended(result: Result) -> Result:
            results.append(result)
            return result

        with self._tracer.start_as_current_span(
            f"execute_tool {tool}" if tool else "execute_tool",
            attributes=attributes,
            record_exception=False,
            set_status_on_exception=False,
        ) as span:
            try:
                yield ended
            finally:
                code = results[0].code if results else "CANCELLED"
                attributes["toolcheck.result"] = code
                if code not in _NOT_FAILURES:
                    attributes["error.type"] = code
                    span.set_status(self._trace.StatusCode.ERROR)
                span.set_attributes(attributes)
                for result in results:
                    span.set_attribute("toolcheck.trace_id", result.trace_id)
                    if result.call_id:
                        span.set_attribute("gen_ai.tool.call.id", result.call_id)
                self._duration.record(perf_counter() - began, attributes)
