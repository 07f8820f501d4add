"""Pairing the calls of a history with their links, where several share a signature.

That happens when a model repeats a call, and its provider repeats ids or sends none. The trace id
in a call's answer, the conversation and the order then tell them apart. In doubt there is no pair.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from ..._store.links import Linked
from .history import OPEN, MadeCall

_FROM_A_RECORD = (*OPEN, "OK", "CANCELLED", "CONFIRMATION_EXPIRED")


def matched(
    calls: list[MadeCall], links: list[Linked], followed: Collection[MadeCall]
) -> Iterator[tuple[MadeCall, Linked]]:
    """`calls` and `links` have one signature, and both come oldest first."""
    unanswered = [made for made in calls if made.answered_at is None]
    # A refusal has a record only if it came from the handler, or at a decision.
    codes, places = {*_FROM_A_RECORD, *(link.code for link in links)}, {x.place for x in links}
    answered = defaultdict[tuple[str, str], list[MadeCall]](list)
    for made in calls:
        if made.trace_id and (made.first_code in codes or made in followed):
            # A history may have been cut short or edited, so a place without links says nothing.
            answered[made.place if made.place in places else "", made.trace_id].append(made)
    free = list(links)
    for (place, trace_id), group in sorted(answered.items(), key=lambda each: not each[0][0]):
        own = [link for link in free if link.trace_id == trace_id and place in ("", link.place)]
        for link in own[: len(group)]:
            free.remove(link)
        if _is_one_record(own):
            yield from ((made, own[min(n, len(own) - 1)]) for n, made in enumerate(group))
        elif 0 <= len(own) - len(group) <= len(unanswered):
            yield from zip(group, own, strict=False)
    if unanswered:
        # These calls end their conversation, so its newest links are theirs.
        place, count = unanswered[-1].place, len(unanswered)
        own = [link for link in free if place and link.place == place][-count:]
        own = own or [link for link in free if not link.place]
        if len(own) == count or (len(own) > count and _is_one_record(own)):
            yield from zip(unanswered, own[-count:], strict=True)


def _is_one_record(links: list[Linked]) -> bool:
    return len({link.call_id for link in links}) == 1
