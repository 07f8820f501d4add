"""Step 7, sources: whether each value that is marked with `x-from` has one of its sources."""

from typing import Any

from ...._audit.masking.shapes import MASK
from ...._base.text.jsontext import JsonPath
from ...._base.values.results import Stop
from ...call import Checked, Finding
from ...execution.attempt import Attempt

_LONG_CONVERSATION = 16 << 10  # indexing more characters would hold up an event loop


async def findings(attempt: Attempt, checked: Checked) -> list[Finding]:
    call, tool, language = attempt.call, checked.tool, checked.tool.language
    if not tool.sources.applies:
        return []
    sought = (checked.sent, call.conversation, tuple(attempt.setup.tools))
    if call.conversation and call.conversation._size > _LONG_CONVERSATION:
        unsourced = await attempt.mode.run(tool.sources.unsourced, *sought)
    else:
        unsourced = tool.sources.unsourced(*sought)
    if call.had_source:
        unsourced = tuple(value for value in unsourced if not call.had_source(value))
    if not unsourced:
        return []
    # Once a call waits, a value without a source is one that a person typed. It is only shown.
    if tool.contract.unsourced == "refuse" and not call.is_waiting:
        violations = tuple(value.violation(language) for value in unsourced)
        stop = Stop("UNSOURCED_VALUE", [f"{v.path}: {v.message}" for v in violations], violations)
        return [Finding("refuse", "source", error=stop)]
    masked = tool.masker.masked(tool.as_json(checked.arguments), True)[0]
    return [
        Finding(
            "confirm",
            f"source:{value.path}",
            value.reason(language, value.value),
            value.reason(language, value_at(masked, value.json_path)),
            (value.path, "x-from"),
        )
        for value in unsourced
    ]


def value_at(value: Any, path: JsonPath) -> Any:
    """The value at `path`, or the mask if something on the way is masked or missing."""
    try:
        for step in path:
            value = value[step] if type(value) in (dict, list) else MASK
    except (LookupError, TypeError):
        return MASK
    return value
