"""How a call arrived. Frameworks hand over one call at a time, without the response around it."""

import json
import sys
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from ..._base.text.jsontext import JsonError
from ..._base.values.arguments import LimitError, Limits, parse_arguments
from ..._guard.call import ONLY
from ..._guard.checks.identity import occurrences
from ..._providers.wire import Occurrence, is_early_stop, stop_name

#: How the response ended: with a normal stop reason, with another one, with none although it was
#: a stream, or in a way that the framework does not tell. A stream is never known to be normal:
#: each framework drops some of the events that say a call is unfinished.
Ending: TypeAlias = Literal["normal", "early", "missing", "unknown"]

# The guard holds each call to the Toolbox's own limits. Here calls are only compared.
_ANY_SIZE = Limits(sys.maxsize, 128, sys.maxsize)


@dataclass(frozen=True, slots=True)
class Arrival:
    ending: Ending = "normal"
    namespace: str | None = None
    occurrence: Occurrence = ONLY
    #: The call as its response holds it, if it is in one.
    said: "Said | None" = None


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
    places = list(occurrences((call.name or "", _parsed(call.arguments)) for call in calls))
    return Arrival(ending, namespace, places[index], calls[index])


def own_text(text: object, arguments: object) -> object:
    """The model's text, which has every digit, unless the application has edited `arguments`."""
    return text if isinstance(text, str) and _value(text) == arguments else arguments


def _parsed(arguments: Any) -> Any:
    try:
        return parse_arguments(arguments or {}, _ANY_SIZE)[0]
    except (JsonError, LimitError):
        return None


def _value(arguments: Any) -> Any:
    try:
        return json.loads(arguments.strip() or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments
