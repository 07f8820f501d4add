"""Step 7, risk: whether the contract's risk, thresholds or conditions ask for a person."""

from collections.abc import Mapping
from decimal import Decimal

from ..._base.text.messages import say
from ..._base.values.context import Context
from ..._base.values.results import Level
from ..._contracts.schema.walk import Node, descendants
from ..call import ApplicationBug, Checked, Finding
from ..execution.attempt import Attempt
from ..titles import titles_at

# A schema with only these keywords declares no parameter.
_ABOUT_THE_OBJECT = frozenset({"type", "title", "description", "required", "$schema"})
_BOUNDS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")


async def findings(attempt: Attempt, checked: Checked) -> list[Finding]:
    tool, contract, found = checked.tool, checked.tool.contract, []
    if contract.risk == "high":
        found.append(Finding("confirm", "risk", say("reason.high", tool.language)))
    elif tool.confirm_if and tool.confirm_if(checked.arguments):
        found.append(_threshold("confirm", contract.confirm_if, checked))
    if tool.review_if and tool.review_if(checked.arguments):
        found.append(_threshold("review", contract.review_if, checked))
    if attempt.call.reply.may_be_cut and _is_write_without_arguments(checked):
        found.append(Finding("confirm", "may_be_cut", say("reason.may_be_cut", tool.language)))
    return found + await conditions(attempt, checked)


async def conditions(
    attempt: Attempt, checked: Checked, caller: Context | None = None
) -> list[Finding]:
    """The application's conditions that hold. `caller` stands in for the call's own."""
    contract, found = checked.tool.contract, []
    by_level: dict[Level, Mapping[str, str]] = {
        "confirm": contract.confirm_when,
        "review": contract.review_when,
    }
    for level, sentences in by_level.items():
        for name, sentence in sentences.items():
            if await _holds(attempt, checked, name, caller):
                found.append(Finding(level, f"condition:{name}", sentence))
    return found


def _threshold(level: Level, condition: Node | None, checked: Checked) -> Finding:
    """It names the arguments that the condition reads, and its bound if it is just one."""
    language, titles = checked.tool.language, titles_at(checked.tool.masker.root)
    nodes = [node for _, node in descendants(condition or True)]
    read = {
        key for node in nodes for word in ("properties", "required") for key in node.get(word, ())
    }
    named = [name for name in titles if name in read]
    why = say(
        "why.arguments" if named else "why.tool",
        language,
        titles=", ".join(map(titles.__getitem__, named)),
    )
    if len(nodes) == 2 and len(named) == len(read) == 1:
        stated = nodes[0].get("properties", {}).get(named[0])
        # A condition also holds for an argument that is absent, and no bound explains that.
        is_number = type(checked.arguments.get(named[0])) in (int, float, Decimal)
        for keyword in _BOUNDS if is_number and stated is nodes[1] else ():
            if keyword in stated:
                why = say(f"why.{keyword}", language, title=titles[named[0]], bound=stated[keyword])
                break
    return Finding(level, f"{level}_if", say(f"reason.{level}_if", language, why=why))


def _is_write_without_arguments(checked: Checked) -> bool:
    stated = checked.tool.contract.model_parameters.items()
    takes_arguments = any(value for key, value in stated if key not in _ABOUT_THE_OBJECT)
    return checked.tool.changes_things and takes_arguments and not checked.sent


async def _holds(attempt: Attempt, checked: Checked, name: str, caller: Context | None) -> bool:
    answer = await attempt.run_function(checked.tool.tool.conditions[name], checked, caller)
    if type(answer) is not bool:
        raise ApplicationBug(f"the condition {name} returned {type(answer).__name__}, not a bool")
    return answer
