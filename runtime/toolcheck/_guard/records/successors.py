"""The new card that takes the place of one which no longer holds, under a new id."""

from typing import Any

from ..._base.text.messages import say
from ..._base.text.search import texts_in
from ..._store import records
from ..._store.records import Record, State
from ..._store.store import Change
from ..call import Ask, Finding
from ..checks.identity import Identity, comparable
from . import cards, states
from .reasons import storable
from .requests import DecisionReport, Request


def amended(
    request: Request, record: Record, ask: Ask, identity: Identity, report: DecisionReport
) -> Change:
    """A person has changed the arguments, so the caller must confirm the new ones."""
    why = Finding("confirm", "amended", say("reason.amended", report.language))
    draft = _successor(request, record, ask, identity, report, why)
    assert record.card is not None and draft.card is not None
    old, new = record.card["arguments"], draft.card["arguments"]
    names = [n for n in old | new if n not in old or n not in new or _differ(old[n], new[n])]
    logged_names = list(map(report.logged_path, names))
    decided = request.added_to(record, "amend", report.reason(), changed=logged_names)
    amendment = {
        "by": request.person.user_id,
        "at": decided.decisions[-1]["at"],
        "reason": storable(request.reason),
        "before": {name: old[name] for name in names if name in old},
        "after": {name: new[name] for name in names if name in new},
        "earlier_reasons": record.card.get("reasons", []),
    }
    draft = draft._replace(
        card={**draft.card, "amendments": [*draft.card["amendments"], amendment]},
        decisions=(*draft.decisions, decided.decisions[-1]),
    )
    return _replacement(record, decided, draft, State.CONFIRM)


def changed(
    request: Request, record: Record, ask: Ask, identity: Identity, report: DecisionReport
) -> Change:
    """What would run, or its preview, is not what was shown, so the caller must confirm again."""
    why = Finding("confirm", "changed", say("reason.changed", report.language))
    draft = _successor(request, record, ask, identity, report, why)
    return _replacement(record, record, draft, State.CONFIRM)


def with_new_reason(
    request: Request, record: Record, ask: Ask, identity: Identity, report: DecisionReport
) -> Change:
    """The call is the same, so approvals so far stand, and the same person is asked again."""
    draft = _successor(request, record, ask, identity, report)._replace(decisions=record.decisions)
    return _replacement(record, record, draft, record.state)


def _successor(
    request: Request,
    old: Record,
    ask: Ask,
    identity: Identity,
    report: DecisionReport,
    *why: Finding,
) -> Record:
    """A new card for the call as it was evaluated now. It keeps the amendments, and no approval."""
    assert old.card is not None
    draft = cards.waiting_record(report, ask._replace(findings=(*ask.findings, *why)), identity)
    is_same_call = request.action != "amend" or draft.call_digest == old.call_digest
    if request.action != "amend":
        findings = cards.merged(cards.findings_on(old), cards.findings_on(draft))
        draft = cards.with_findings(draft, findings)
    # A caller whose call comes back from a reviewer is probably away, so gets a review's time.
    options = report.setup.options
    is_away = request.person.user_id != old.user_id
    review_ends = records.now() + options.review_within.total_seconds() if is_away else 0
    return draft._replace(
        card={**(draft.card or {}), "amendments": old.card.get("amendments", [])},
        decisions=[made for made in old.decisions if made["action"] == "amend"],
        needs_review=draft.needs_review or (bool(old.needs_review) and is_same_call),
        due_at=max(draft.due_at, old.due_at, review_ends),
        details={**old.details, **draft.details, "model_call_id": old.details.get("model_call_id")},
    )


def _replacement(record: Record, decided: Record, draft: Record, stage: str) -> Change:
    old, new = cards.with_secrets_of(decided, draft), cards.with_secrets_of(draft, record)
    return states.replace(record, old, new, stage)


def naming_who_typed(request: Request, record: Record, ask: Ask) -> Ask:
    """A value that a person typed has no source, but that is no sign that a model made it up."""
    assert record.card is not None
    tool, amendments = ask.checked.tool, record.card.get("amendments", [])
    if request.action == "amend":
        before, after = record.card["arguments"], ask.checked.sent
        amendments = [*amendments, {"by": request.person.user_id, "before": before, "after": after}]
    texts: dict[str, str | None] = {}
    for value in tool.sources.unsourced(ask.checked.sent, None) if amendments else ():
        name, key = value.json_path[0], f"source:{value.path}"
        # Anywhere in the argument, since an item of a list may only have moved.
        typists = [
            made["by"]
            for made in amendments
            if name in made["after"] and str(value.value) not in texts_in(made["before"].get(name))
        ]
        # Values under masked keys share a path, and a warning about any of them must stay.
        is_typed = typists and key not in texts
        title = value.title or value.path
        texts[key] = (
            say("reason.typed", tool.language, title=title, who=typists[-1]) if is_typed else None
        )
    reworded = (
        found._replace(text=text, masked=None) if (text := texts.get(found.name)) else found
        for found in ask.findings
    )
    return ask._replace(findings=tuple(reworded))


def _differ(old: Any, new: Any) -> bool:
    return records.digest(comparable(old)) != records.digest(comparable(new))
