"""How a call arrived. Frameworks hand over one call at a time, without the response around it."""

import json
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from ..._guard.call import ONLY
from ..._providers.wire import Occurrence, is_early_stop, stop_name

#: How the response ended: with a normal stop reason, with another one, with none although it was
#: a stream, or in a way that the framework does not tell. A stream is never known to be normal:
#: each framework drops some of the events that say a call is unfinished.
Ending: TypeAlias = Literal["normal", "early", "missing", "unknown"]


@dataclass(frozen=True, slots=True)
class Arrival:
    ending: Ending = "normal"
    namespace: str | None = None
    occurrence: Occurrence = ONLY


class Said(NamedTuple):
    """A call as the framework holds it."""

    id: str | None
    name: str | None
    arguments: Any


def ending_of(stop_reasons: Iterable[Any], otherwise: Ending, streamed: bool = False) -> Ending:
    stated = [reason for reason in stop_reasons if stop_name(reason)]
    if not stated:
        return otherwise
    if any(map(is_early_stop, stated)):
        return "early"
    return "unknown" if streamed else "normal"


def distinct_ids(calls: Sequence[Said]) -> list[str | None]:
    """An id of its own for each call of a response, or None for one that was only sent twice."""
    ids, used = list[str | None](), set[str]()
    for index, call in enumerate(calls):
        if call.id and call in calls[:index]:
            ids.append(None)
            continue
        # Mistral takes only ids of nine characters.
        own = call.id if call.id and call.id not in used else uuid.uuid4().hex[:9]
        used.add(own)
        ids.append(own)
    return ids


def arrival_of(
    call_id: str | None, calls: Sequence[Said], ending: Ending, namespace: str | None = None
) -> Arrival:
    """How the call with this id arrived, among the `calls` of its response."""
    index = next((i for i, call in enumerate(calls) if call.id == call_id), None)
    if index is None:
        return Arrival(ending, namespace)
    values = [(call.name, _value(call.arguments)) for call in calls]
    occurrence = Occurrence(values[:index].count(values[index]), values.count(values[index]))
    return Arrival(ending, namespace, occurrence)


def own_text(text: object, arguments: object) -> object:
    """The model's text, which has every digit, unless the application has edited `arguments`."""
    return text if isinstance(text, str) and _value(text) == arguments else arguments


def _value(arguments: Any) -> Any:
    try:
        return json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments
