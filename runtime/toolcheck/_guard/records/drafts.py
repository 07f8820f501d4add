"""New records for the store: of a call that is about to run, or that waits for a person."""

import json
from decimal import Decimal
from typing import Any

from ..._audit.masking.scrubber import Scrubber
from ..._audit.masking.shapes import mask_text
from ..._base.values.results import Preview, UnavailableError
from ..._store import records
from ..._store.records import Record, State, digest
from ..call import Ask, Checked, Reason, Vacancy
from ..lines import fingerprints
from ..subject import Subject
from .previews import default_preview, masked_preview, reworded


def new_record(
    subject: Subject, checked: Checked, vacancy: Vacancy, own_preview: Preview | None = None
) -> Record:
    call, tool, identity = subject.call, checked.tool, vacancy.identity
    record_id, moment = records.new_id(), records.now()
    arguments, scrubber = subject.masked()
    # Ours is made from masked arguments, since escaping or cutting a value would hide its shape.
    preview = default_preview(tool, arguments)
    if own_preview:
        preview = masked_preview(own_preview, arguments, scrubber)
    details = {
        "context": identity.context,
        "metadata": call.metadata,
        "hidden": fingerprints(scrubber),
    }
    return Record(
        id=record_id,
        state=State.CONFIRM,
        tenant_id=call.caller.tenant_id or "",
        user_id=call.caller.user_id or "",
        tool=tool.name,
        trace_id=call.trace_id,
        key_digest=identity.key,
        call_digest=identity.completed,
        contract_digest=tool.digest,
        handler_key=digest("handler", identity.key or record_id)[:32],
        needs_review=False,
        created_at=moment,
        due_at=moment,
        shown={"arguments": arguments, "preview": preview.to_dict()},
        version=records.new_id(),
        sent_digest=identity.sent,
        slot=vacancy.slot,
        details=details,
    )


def waiting_record(subject: Subject, ask: Ask) -> Record:
    """Its `secret` holds what the person is shown, and what is evaluated again at their word."""
    checked, own, tool = ask.checked, ask.preview, ask.checked.tool
    if ask.vacancy is None:
        raise UnavailableError("this Toolbox has no store")
    record = new_record(subject, checked, ask.vacancy, own)
    arguments = tool.plain(checked.arguments)
    if own is None and subject.masked()[0] is arguments:  # nothing is masked
        preview = for_model = Preview(**record.shown["preview"])
    else:
        preview = own or default_preview(tool, arguments)
        without_secrets, secrets = tool.masker.without_secrets(arguments)
        for_model = (
            reworded(own, secrets.text)
            if own
            else default_preview(tool, secrets.data(without_secrets))
        )
    secret = {
        "arguments": arguments,
        "sent": _exact_text(checked.sent)
        if tool.has_decimals
        else json.dumps(checked.sent, ensure_ascii=False),
        "context": subject.call.caller.to_dict(),
        "hidden": list(subject.masked()[1].values),
        "preview": preview.to_dict(),
        "preview_for_model": for_model.to_dict(),
        "sourced": _sourced(ask),
    }
    lasts = subject.setup.options.confirm_within.total_seconds()
    record = record._replace(
        secret=secret, needs_review=ask.level == "review", due_at=record.due_at + lasts
    )
    return with_reasons(record, subject, ask.reasons)


def with_reasons(record: Record, subject: Subject, reasons: tuple[Reason, ...]) -> Record:
    """A waiting record that also gives these reasons."""
    assert record.secret is not None
    true, masked = (list(part.get("reasons", ())) for part in (record.secret, record.shown))
    for reason in reasons:
        if reason.text not in true:
            true.append(reason.text)
            masked.append(mask_text(reason.masked or reason.text, subject.masked()[1]))
    exceeded = {*record.secret.get("exceeded", ()), *(r.budget for r in reasons if r.budget)}
    secret = {**record.secret, "reasons": true, "exceeded": sorted(exceeded)}
    return record._replace(secret=secret, shown={**record.shown, "reasons": masked})


def hides_a_budget(record: Record, reasons: tuple[Reason, ...]) -> bool:
    """Whether the call is over a budget that none of the record's reasons names."""
    named = (record.secret or {}).get("exceeded", ())
    return any(reason.budget and reason.budget not in named for reason in reasons)


def with_secrets_of(record: Record, other: Record) -> Record:
    """A waiting record whose reasons also lose the other's masked values. People quote both."""
    assert record.secret is not None and other.secret is not None
    hidden = Scrubber([*record.secret["hidden"], *other.secret["hidden"]])
    return record._replace(
        secret={**record.secret, "hidden": list(hidden.values)},
        details={**record.details, "hidden": fingerprints(hidden)},
    )


def with_earlier_reasons(record: Record, old: Record, why_again: str) -> Record:
    """The successor of a changed call. Its sources are not checked again, so it keeps that news."""
    parts = {}
    for name in ("secret", "shown"):
        new, before = getattr(record, name), getattr(old, name)
        reasons = dict.fromkeys([*before.get("reasons", ()), *new["reasons"], why_again])
        parts[name] = {**new, "reasons": list(reasons)}
    parts["secret"]["sourced"] = (old.secret or {}).get("sourced", [])
    return record._replace(secret=parts["secret"], shown=parts["shown"])


def _sourced(ask: Ask) -> list[list[str]]:
    """The path and the sources of each marked value that had one of them."""
    lacking = {
        reason.violation[0] for reason in ask.reasons if reason.violation and not reason.budget
    }
    marked = ask.checked.tool.sources.unsourced(ask.checked.sent, None)
    return [[value.path, *value.sources] for value in marked if value.path not in lacking]


def _exact_text(value: Any) -> str:
    """JSON in which a `Decimal` is a number with all its digits."""
    if type(value) is dict:
        members = (f"{_exact_text(key)}:{_exact_text(item)}" for key, item in value.items())
        return "{" + ",".join(members) + "}"
    if type(value) is list:
        return "[" + ",".join(map(_exact_text, value)) + "]"
    return str(value) if type(value) is Decimal else json.dumps(value, ensure_ascii=False)
