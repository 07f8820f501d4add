"""Step 7: whether the contract's risk, thresholds or conditions ask for a person."""

from ..._base.text.messages import say
from ..._base.values.results import Level
from ..call import Checked, Finding, Mistake
from ..execution.attempt import Attempt

# A schema with only these keywords declares no parameter.
_ABOUT_THE_OBJECT = frozenset({"type", "title", "description", "required", "$schema"})


async def findings(attempt: Attempt, checked: Checked) -> list[Finding]:
    tool, contract, found = checked.tool, checked.tool.contract, []
    if contract.risk == "high":
        found.append(Finding("confirm", "risk", say("reason.high", tool.language)))
    elif tool.confirm_if and tool.confirm_if(checked.arguments):
        found.append(Finding("confirm", "confirm_if", say("reason.confirm_if", tool.language)))
    if tool.review_if and tool.review_if(checked.arguments):
        found.append(Finding("review", "review_if", say("reason.review_if", tool.language)))
    if attempt.call.reply.may_be_cut and _would_write_on_its_defaults(checked):
        found.append(Finding("confirm", "may_be_cut", say("reason.may_be_cut", tool.language)))
    conditions: dict[Level, dict[str, str]] = {
        "confirm": dict(contract.confirm_when),
        "review": dict(contract.review_when),
    }
    for level, sentences in conditions.items():
        for name, sentence in sentences.items():
            if await _holds(attempt, checked, name):
                found.append(Finding(level, f"condition:{name}", sentence))
    return found


def _would_write_on_its_defaults(checked: Checked) -> bool:
    stated = checked.tool.contract.model_parameters.items()
    takes_arguments = any(value for key, value in stated if key not in _ABOUT_THE_OBJECT)
    return checked.tool.changes_things and takes_arguments and not checked.sent


async def _holds(attempt: Attempt, checked: Checked, name: str) -> bool:
    answer = await attempt.ask(checked.tool.tool.conditions[name], checked)
    if type(answer) is not bool:
        raise Mistake(f"the condition {name} returned {type(answer).__name__}, not a bool")
    return answer
