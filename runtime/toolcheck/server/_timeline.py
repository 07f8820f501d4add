"""What each event means to a reader, and the events of a trace as the steps that happened."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from .._audit import records
from .._audit.event import Event


@dataclass(frozen=True, slots=True)
class Step:
    kind: str
    event: Event
    #: The step is one half of what its event tells, and the code belongs to another.
    is_before_run: bool = False
    #: For an amendment: the logged arguments of the call that it replaced.
    before: Mapping[str, Any] | None = None


def had_effect(event: Event) -> bool:
    return records.had_effect(event.to_dict())


def _kind_of(event: Event) -> str:
    """The event's name, or a closer one where that name alone would mislead."""
    if event.event == "call" and event.replayed:
        return "repeat"
    if event.event == "expire" and event.result == "OUTCOME_UNKNOWN":
        return "crash"
    if event.event == "reject" and event.decided_by == event.user_id and event.tool:
        return "withdraw"
    return "changed" if event.replaces and event.event != "amend" else event.event


def row_of(event: Event, is_of_one_kind: bool) -> Step:
    """An event by itself, in a list. Of a run's two events, the first stands for what caused it."""
    if is_of_one_kind:  # the run's other event is not in the list
        return Step(_kind_of(event), event)
    if event.event == "start":
        # A call that is not stored, such as a read with a budget, is a request in its last event.
        return Step(_cause_of_start(event) if event.call_id or event.decided_by else "start", event)
    may_have_run = event.took_effect or (event.event == "call" and event.call_id)
    is_result = may_have_run and _ends_run(event) and not event.result.startswith("NEED_")
    return Step("result" if is_result else _kind_of(event), event)


def steps_of(events: Iterable[Event]) -> list[Step]:
    """The events are oldest first.

    The event of a request or an approval that ran is written last, with the result. So that step
    is taken from the `start` before it, which is also all that a crash leaves behind.
    """
    steps, running = [], set[str | None]()
    arguments: dict[str | None, Any] = {}
    for event in events:
        call = event.call_id or event.tool
        if event.event == "start":
            running.add(call)
            steps += [Step(_cause_of_start(event), event, True), Step("start", event, True)]
        elif call in running and _ends_run(event):
            running.remove(call)
            steps.append(Step("result", event))
        else:
            steps.append(Step(_kind_of(event), event, before=arguments.get(event.replaces)))
        if event.call_id and type(event.args) is dict:
            arguments.setdefault(event.call_id, event.args)
    return steps


def _cause_of_start(start: Event) -> str:
    if start.decided_by is None:
        return "call"
    return "confirm" if start.decided_by == start.user_id else "review"


def _ends_run(event: Event) -> bool:
    is_own = not event.replayed and event.took_effect is not False
    return is_own and event.event in ("call", "confirm", "review") and event.result != "IN_PROGRESS"
