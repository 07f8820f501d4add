"""New records, and the card of a waiting call: all that the person who decides is shown.

An approval covers the card with the id that it names, and nothing else.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from ..._audit.masking.scrubber import Scrubber
from ..._base.values.results import Preview
from ..._store import records
from ..._store.records import Record, State
from ..call import Ask, Checked, Finding
from ..checks import budgets
from ..checks.identity import Identity
from ..report import Report
from .journal import Journal
from .previews import default_preview, masked_preview, reworded, visible
from .reasons import fingerprints

# Cards of store formats 1 and 2 do not name their reasons. These kinds follow from the arguments
# that were shown, or were not checked again, so such a card covers them.
_COVERED_BY_OLD_CARDS = ("risk", "confirm_if", "review_if", "source")


def new_record(
    report: Report,
    checked: Checked,
    identity: Identity,
    slot: str | None = None,
    own_preview: Preview | None = None,
) -> Record:
    """A record that is not in the store yet."""
    call, tool, moment = report.call, checked.tool, records.now()
    arguments, scrubber = report.masked()
    # Ours is made from masked arguments, since escaping or cutting a value would hide its shape.
    preview = (
        masked_preview(own_preview, arguments, scrubber)
        if own_preview
        else default_preview(tool, arguments)
    )
    details = {
        "context": identity.context,
        "metadata": call.metadata,
        "hidden": fingerprints(scrubber),
        "model_call_id": call.reply.call_id,
    }
    return Record(
        id=records.new_id(),
        state=State.NEW,
        tenant_id=call.caller.tenant_id or "",
        user_id=call.caller.user_id or "",
        tool=tool.name,
        trace_id=call.trace_id,
        key_digest=identity.key,
        call_digest=identity.completed,
        contract_digest=tool.digest,
        # Random, so that no other call shares it and it tells nothing of the arguments.
        handler_key=records.new_id(),
        needs_review=False,
        created_at=moment,
        due_at=moment,
        shown={"arguments": arguments, "preview": preview.to_dict()},
        sent_digest=identity.sent,
        slot=slot,
        details=details,
    )


def waiting_record(report: Report, ask: Ask, identity: Identity, slot: str | None = None) -> Record:
    """A new record with a card, which also holds what is evaluated again at the decision."""
    checked, tool, own = ask.checked, ask.checked.tool, ask.preview and visible(ask.preview)
    logged = own
    if own and ask.logged_summary is not None:
        usual = default_preview(tool, report.masked()[0])
        logged = visible(Preview(ask.logged_summary, usual.targets, usual.count))
    record = new_record(report, checked, identity, slot, logged)
    arguments = tool.as_json(checked.arguments)
    preview = own or default_preview(tool, arguments)
    models_arguments, secrets = report.arguments_for_model()
    for_model = preview
    if secrets.values or models_arguments != arguments:
        for_model = default_preview(tool, models_arguments)
        if own and ask.logged_summary is not None:  # a summary's targets come from the arguments
            for_model = Preview(secrets.text(own.summary), for_model.targets, for_model.count)
        elif own:
            for_model = reworded(own, secrets.text)
    sent = checked.sent
    card = {
        "arguments": arguments,
        "sent": _exact_text(sent) if tool.has_decimals else json.dumps(sent, ensure_ascii=False),
        "context": report.call.caller.to_dict(),
        "hidden": list(report.masked()[1].values),
        "preview": preview.to_dict(),
        "preview_for_model": for_model.to_dict(),
        "sourced": _sourced(ask),
    }
    due_at = record.due_at + report.setup.options.confirm_within.total_seconds()
    record = record._replace(card=card, needs_review=ask.level == "review", due_at=due_at)
    return with_findings(record, masked(ask.findings, report))


def masked(findings: Iterable[Finding], report: Report) -> list[Finding]:
    """Findings whose `masked` text is fit for the logs."""
    return [finding._replace(masked=report.masked_text(finding)) for finding in findings]


def findings_on(record: Record) -> list[Finding]:
    """The reasons that a waiting call's card gives."""
    assert record.card is not None
    texts, logged = record.card.get("reasons", ()), record.shown.get("reasons", ())
    stored = record.card.get("findings") or [{"action": "confirm", "name": ""}] * len(texts)
    return [
        Finding(text=text, masked=shown, **rest)
        for text, shown, rest in zip(texts, logged, stored, strict=True)
    ]


def with_findings(record: Record, findings: Sequence[Finding]) -> Record:
    """A waiting record whose card gives these reasons, which have been through `masked`."""
    stored = [{"action": f.action, "name": f.name, "budget": f.budget} for f in findings]
    card = {**(record.card or {}), "reasons": [f.text for f in findings], "findings": stored}
    shown = {**record.shown, "reasons": [f.masked for f in findings]}
    return record._replace(card=card, shown=shown)


def merged(shown: Iterable[Finding], found: Sequence[Finding]) -> list[Finding]:
    """The reasons so far, with those found now. A budget that has room again is left out."""
    earlier = (
        old
        for old in shown
        if not (old.budget or any(old.name == new.name or _repeats(new, old) for new in found))
    )
    return [*earlier, *found]


def covers(record: Record, finding: Finding, budgets_used: Mapping[str, Decimal]) -> bool:
    """Whether the card told the person of this. `budgets_used` are figures that they saw since."""
    for shown in findings_on(record):
        if shown.name == finding.name and shown.budget and finding.budget:
            seen = budgets_used.get(shown.budget["name"], Decimal(shown.budget["used"]))
            is_as_high = Decimal(finding.budget["max"]) >= Decimal(shown.budget["max"])
            return is_as_high and Decimal(finding.budget["used"]) <= seen
        if shown.name == finding.name or (not shown.name and _repeats(finding, shown)):
            return True
    is_old = "findings" not in (record.card or {})
    return is_old and finding.name.partition(":")[0] in _COVERED_BY_OLD_CARDS


def shows_this_call(record: Record, ask: Ask, identity: Identity) -> bool:
    """Whether what would run, and what the application says of it, is what the card shows."""
    if identity.completed != record.call_digest:
        return False
    shown = Preview(**(record.card or {})["preview"])
    return ask.preview is None or visible(ask.preview) == visible(shown)


def has_budgets(record: Record) -> bool:
    return any(found["budget"] for found in (record.card or {}).get("findings", ()))


def refreshed(record: Record, journal: Journal) -> Record:
    """The record with what is used of its budgets by now, for reading only. It blocks."""
    if not has_budgets(record):
        return record
    database, language = journal.store.database, journal.options.language
    findings = [
        budgets.with_figure(f, budgets.used_now(database, f.budget), language) if f.budget else f
        for f in findings_on(record)
    ]
    return with_findings(record, findings)


def with_secrets_of(record: Record, other: Record) -> Record:
    """A waiting record whose reasons also lose the other's masked values. People quote both."""
    assert record.card is not None and other.card is not None
    hidden = Scrubber([*record.card["hidden"], *other.card["hidden"]])
    return record._replace(
        card={**record.card, "hidden": list(hidden.values)},
        details={**record.details, "hidden": fingerprints(hidden)},
    )


def event_fields(record: Record, findings: Sequence[Finding]) -> dict[str, Any]:
    """What the event of a call that waits says about why."""
    found = (finding.violation for finding in findings if finding.violation)
    return {
        "targets": record.shown["preview"]["targets"],
        "violations": [{"path": path, "rule": rule} for path, rule in found],
        "checks": [f.name.removeprefix("check:") for f in findings if f.name.startswith("check:")],
    }


def _repeats(finding: Finding, shown: Finding) -> bool:
    """An earlier release gave only the first of a budget's two sentences."""
    is_longer = finding.budget is not None and not shown.name
    return finding.text.startswith(shown.text) if is_longer else finding.text == shown.text


def _sourced(ask: Ask) -> list[list[str]]:
    """The path and the sources of each marked value that had one of them."""
    lacking = {finding.name for finding in ask.findings}
    marked = ask.checked.tool.sources.unsourced(ask.checked.sent, None)
    return [[v.path, *v.sources] for v in marked if f"source:{v.path}" not in lacking]


def _exact_text(value: Any) -> str:
    """JSON in which a `Decimal` is a number with all its digits."""
    if type(value) is dict:
        members = (f"{_exact_text(key)}:{_exact_text(item)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if type(value) is list:
        return "[" + ",".join(map(_exact_text, value)) + "]"
    return str(value) if type(value) is Decimal else json.dumps(value, ensure_ascii=False)
