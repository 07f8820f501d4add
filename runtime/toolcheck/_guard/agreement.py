"""Step 7: who must agree to a call, and why."""

import functools
from typing import Any

from .._audit.masking.shapes import MASK
from .._base.text.messages import say
from .._base.values.results import Level, Preview, Stop
from .._store.budgets import Charge
from .call import Call, Checked, Mistake, Reason
from .checks.budgets import judge_budgets
from .passes import Pass
from .records.previews import visible


async def reasons_to_ask(
    this: Pass, checked: Checked
) -> tuple[tuple[Reason, ...], tuple[Charge, ...]]:
    """Every reason for which the call would wait, and what it would take from budgets."""
    tool, call = checked.tool, this.call
    reasons = _by_contract(checked)
    if tool.sources.applies and not call.skips_sources:
        reasons += _by_sources(call, checked, tuple(this.setup.tools))
    for level, sentences in (
        ("confirm", tool.contract.confirm_when),
        ("review", tool.contract.review_when),
    ):
        for name, sentence in sentences.items():
            if await _holds(this, checked, name):
                reasons.append(Reason(level, sentence))  # type: ignore[arg-type]
    charges: tuple[Charge, ...] = ()
    if tool.contract.budgets:
        database = this.setup.journal.store.database
        judge = functools.partial(judge_budgets, database, call.caller, checked)
        charges, over = await this.mode.blocking(judge)
        reasons += over
    if call.deciding and call.deciding.event == "amend":
        reasons.append(Reason("confirm", say("reason.amended", tool.language)))
    return tuple(reasons), charges


async def own_preview(this: Pass, checked: Checked) -> Preview | None:
    tool = checked.tool
    if tool.tool.preview is None:
        return None
    preview = await this.ask(tool.tool.preview, checked)
    if not isinstance(preview, Preview):
        raise Mistake(f"a preview returned {type(preview).__name__}, not Preview")
    return visible(preview)


def _by_contract(checked: Checked) -> list[Reason]:
    tool = checked.tool
    found: list[tuple[Level, str]] = []
    if tool.contract.risk == "high":
        found.append(("confirm", "reason.high"))
    elif tool.confirm_if and tool.confirm_if(checked.arguments):
        found.append(("confirm", "reason.confirm_if"))
    if tool.review_if and tool.review_if(checked.arguments):
        found.append(("review", "reason.review_if"))
    return [Reason(level, say(key, tool.language)) for level, key in found]


def _by_sources(call: Call, checked: Checked, tools: tuple[str, ...]) -> list[Reason]:
    tool, deciding = checked.tool, call.deciding
    if deciding and deciding.event == "confirm":
        return []  # the person who confirms has been told which values have no source
    unsourced = tool.sources.unsourced(checked.sent, call.conversation, tools)
    if unsourced and tool.contract.unsourced == "refuse" and not deciding:
        violations = tuple(value.violation(tool.language) for value in unsourced)
        raise Stop("UNSOURCED_VALUE", [f"{v.path}: {v.message}" for v in violations], violations)
    if deciding:
        # An amendment has no conversation. What it left alone keeps the source that it had.
        before = deciding.record.secret or {}
        had = {(path, *sources) for path, *sources in before.get("sourced", ())}
        unsourced = tuple(
            value
            for value in unsourced
            if (value.path, *value.sources) not in had
            or _at(before["arguments"], value.json_path) != value.value
        )
    masked = tool.masker.masked(tool.plain(checked.arguments), True)[0] if unsourced else None
    return [
        Reason(
            "confirm",
            value.reason(tool.language, value.value),
            value.reason(tool.language, _at(masked, value.json_path)),
            (value.path, value.violation(tool.language).rule),
        )
        for value in unsourced
    ]


def _at(value: Any, path: tuple[Any, ...]) -> Any:
    try:
        for step in path:
            value = value[step] if type(value) in (dict, list) else MASK
    except (LookupError, TypeError):
        return MASK
    return value


async def _holds(this: Pass, checked: Checked, name: str) -> bool:
    condition = checked.tool.tool.conditions[name]
    answer = await this.ask(condition, checked)
    if type(answer) is not bool:
        raise Mistake(f"the condition {name} returned {type(answer).__name__}, not a bool")
    return answer
