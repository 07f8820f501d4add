"""Where the calls of a history stand now, and the messages that tell a model so."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..._audit.event import new_trace_id
from ..._base.text.messages import say
from ..._base.values.context import Context
from ..._base.values.results import Pending, Result, UnavailableError
from ..._providers.answers import Message, Which, for_model, messages_for, outcome_text
from ..._providers.export import Exporter
from ..._providers.wire import Call
from ..._store import links
from ..._store.links import Linked
from ..checks.sources.results import parsed
from ..records import access, cards, views
from ..setup import Setup
from .history import OPEN, MadeCall, calls_in, signature_of
from .matching import matched


class Standing(NamedTuple):
    """Where a call stands now. `link` is None for one that has neither an answer nor a record."""

    made: MadeCall
    result: Result
    link: Linked | None
    logged_arguments: Mapping[str, Any] = {}

    @property
    def is_news(self) -> bool:
        """After a refusal at its decision, it is no news that a call still waits."""
        heard = self.made.code
        was_under_way = heard in ("NEED_CONFIRM", "NEED_REVIEW", "IN_PROGRESS")
        return heard not in (None, self.result.code) and (was_under_way or not self.result.pending)


@dataclass(frozen=True, slots=True)
class Updates:
    """The calls of one history that have no answer, or of which there may be more to tell."""

    calls: list[Standing]
    _messages: Sequence[Any]
    _setup: Setup
    _exporter: Exporter

    @property
    def unanswered(self) -> list[Standing]:
        return [each for each in self.calls if each.made.answered_at is None]

    @property
    def pending(self) -> list[Pending]:
        """The calls that wait for a person. One that the model made twice is one question."""
        is_asked = (*OPEN, None)
        waiting = (each.result.pending for each in self.calls if each.made.code in is_asked)
        return list({pending.id: pending for pending in waiting if pending}.values())

    def answers(self, calls: Sequence[Standing]) -> list[Message]:
        options = self._setup.options
        limit = options.limits.max_result_bytes
        shown = [for_model(each.result, limit, options.language) for each in calls]
        asked = [self._as_in_its_reply(each.made) for each in calls]
        return messages_for(self._exporter.target.name, asked, shown)

    def news(self) -> list[str]:
        """A line for each record that stands otherwise than the model last heard."""
        options, last_heard = self._setup.options, dict[str, Standing]()
        # An answer that is about to be given counts as the last word.
        for each in sorted(self.calls, key=lambda c: (c.made.answered_at is None, c.made.heard_at)):
            if each.link:
                last_heard[each.link.call_id] = each
        limit, language = options.limits.max_result_bytes, options.language
        return [
            outcome_text(self._exporter, _which(each), each.result, limit, language)
            for each in last_heard.values()
            if each.is_news
        ]

    def _as_in_its_reply(self, made: MadeCall) -> Call:
        """An answer repeats more of its call than a history's entry holds, such as a namespace."""
        reply, call = self._exporter.target.read(self._messages[made.made_at]), made.call
        same = (c for c in (reply.calls if reply else ()) if c.id == call.id)
        return next((c for c in same if c.full_name == call.name), Call(call.id, call.name, None))


def updates_for(
    setup: Setup,
    exporter: Exporter,
    messages: Sequence[Any],
    caller: Context,
    place: str | None,
    shape: str,
) -> Updates:
    """It blocks. Raises `UnavailableError` only if an answer needs the store: news can wait."""
    if shape == "mcp":
        raise ValueError("an MCP client keeps its own history: use its provider's target")
    calls = calls_in(shape, messages, place)
    names = {made: str(made.call.name) for made in calls}
    tools = {made: exporter.original_tool_names.get(name, name) for made, name in names.items()}

    def is_followed(made: MadeCall) -> bool:
        # A call that was refused at its decision waits on. Most refusals have no record, though,
        # so only a trace id of the call's own may lead to one.
        tool = setup.tools.get(tools[made])
        may_wait_on = tool and tool.contract.may_wait and made.trace_id != caller.trace_id
        is_refused = made.code not in (None, "OK") and bool(may_wait_on)
        return made.answered_at is None or made.code in OPEN or is_refused

    in_question = {tools[made] for made in calls if is_followed(made)} & setup.tools.keys()
    alike = defaultdict[str, list[MadeCall]](list)
    if setup.journal.has_store and "user_id" in caller._supplied:
        for made in (made for made in calls if tools[made] in in_question):
            alike[signature_of(caller, tools[made], made.call, setup.options.limits)].append(made)
    try:
        found = _standings(setup, alike, set(filter(is_followed, calls)))
    except UnavailableError:
        if any(made.answered_at is None and tools[made] in in_question for made in calls):
            raise
        found = {}
    for made in calls:
        if made.answered_at is None and made not in found:
            found[made] = Standing(made, _lost(setup, tools[made]), None)
    return Updates([found[made] for made in calls if made in found], messages, setup, exporter)


def _standings(
    setup: Setup, alike: dict[str, list[MadeCall]], followed: set[MadeCall]
) -> dict[MadeCall, Standing]:
    journal, stored = setup.journal, defaultdict[str, list[Linked]](list)
    for link in links.read(journal.store.database, alike.keys()) if alike else ():
        stored[link.signature].append(link)
    matches = dict(pair for key in stored for pair in matched(alike[key], stored[key], followed))
    results, logged = {}, {}
    for call_id in {link.call_id for made, link in matches.items() if made in followed}:
        if record := access.load(journal, call_id):
            record = cards.refreshed(access.latest(journal, record), journal)
            results[call_id] = views.answer(record, setup, replayed=True)
            logged[call_id] = record.shown["arguments"]
    return {
        made: Standing(made, results[link.call_id], link, logged[link.call_id])
        for made, link in matches.items()
        if link.call_id in results
    }


def _which(each: Standing) -> Which:
    call = each.made.call
    sent = parsed(call.arguments) if isinstance(call.arguments, str) else call.arguments
    sent = sent if isinstance(sent, Mapping) else {}
    return Which(call.name, str(call.id or ""), sent, each.logged_arguments, each.made.reference)


def _lost(setup: Setup, name: str) -> Result:
    """Its trace id is new, so that this answer is never matched with a record."""
    tool, language = setup.tools.get(name), setup.options.language
    if tool and tool.contract.risk == "read":
        return Result("CANCELLED", say("reply.lost", language), new_trace_id(), retryable=True)
    return Result("OUTCOME_UNKNOWN", say("reply.interrupted", language), new_trace_id())
