"""The rules of `toolcheck diff`. The manual's table of them is made from this one."""

from typing import Any, NamedTuple

from ..._base.text.jsontext import JsonPath
from ..findings import Rule

TOOL_REMOVED = Rule("tool-removed", "error", "A tool is gone, or has another name.")
ARGUMENTS_NARROWED = Rule("arguments-narrowed", "error", "A call that was valid is refused.")
PARAMETER_DROPPED = Rule(
    "parameter-dropped", "error", "An open object lost a parameter, which it would now ignore."
)
RESULT_WIDENED = Rule("result-widened", "error", "A result may hold what it could not before.")
RESULT_UNCHECKED = Rule(
    "result-unchecked", "error", "A result that breaks `returns` is passed on, and not refused."
)
CODE_REMOVED = Rule("code-removed", "error", "A result code is gone.")
DEFAULT_CHANGED = Rule(
    "default-changed", "warning", "A call that leaves a parameter out gets another value, or none."
)
REQUEST_CHANGED = Rule(
    "request-changed", "warning", "The same call sends another HTTP request, by `x-openapi`."
)
UNDECIDED = Rule("undecided", "warning", "A change was neither proved safe nor shown to break.")
RISK_LOWERED = Rule("risk-lowered", "error", "The risk is lower.")
RULE_DROPPED = Rule("rule-dropped", "error", "A business rule no longer runs.")
PERMISSION_DROPPED = Rule("permission-dropped", "error", "A permission is no longer needed.")
CONTEXT_DROPPED = Rule("context-dropped", "error", "A context value is no longer needed.")
CONFIRM_NARROWED = Rule(
    "confirm-narrowed", "error", "A call that waited for a person runs at once."
)
REVIEW_NARROWED = Rule("review-narrowed", "error", "A call no longer needs a second person.")
CONDITION_DROPPED = Rule(
    "condition-dropped", "error", "A condition no longer asks for its confirmation or review."
)
CHECK_SOFTENED = Rule("check-softened", "error", "A check is gone, or stops less.")
CHECK_CHANGED = Rule(
    "check-changed", "warning", "A check, its facts or its turn changed, and it may stop less."
)
FILL_CHANGED = Rule("fill-changed", "error", "A `fill` is gone, or gives another value.")
BUDGET_LOOSENED = Rule("budget-loosened", "error", "A budget is gone, or allows more.")
SOURCE_WIDENED = Rule(
    "source-widened",
    "error",
    "A value needs no source, has a new one, or may be confirmed without one.",
)
SOURCE_DROPPED = Rule(
    "source-dropped", "warning", "A source no longer counts, so calls that ran are held or refused."
)
FOLDER_WIDENED = Rule("folder-widened", "error", "A path may lead where it could not before.")
IDEMPOTENT_ADDED = Rule(
    "idempotent-added", "error", "A write whose outcome is unknown may now run again."
)
SENSITIVE_LOST = Rule(
    "sensitive-lost",
    "error",
    "A value is no longer marked as sensitive, or logs start to show it.",
)
ARGUMENTS_WIDENED = Rule(
    "arguments-widened",
    "info",
    "A write accepts a call that it refused. An error with `fail_on_widening`.",
)
TOOL_ADDED = Rule("tool-added", "info", "A tool is new.")
COMPATIBLE_CHANGE = Rule(
    "compatible-change", "info", "A schema, the codes or the timeout changed, and nothing breaks."
)
GUARD_CHANGED = Rule(
    "guard-changed", "info", "A guard is new, stricter or reordered: callers may need more."
)
WORDING_CHANGED = Rule("wording-changed", "info", "A description, message or example changed.")

RULES = tuple(value for value in list(globals().values()) if isinstance(value, Rule))

RESTORE = "Put it back, or have this change approved as a weaker guard."


class Change(NamedTuple):
    """A finding that has yet to be given its file and line.

    It is about one key of the contract, and `path` leads on from there. In a schema it is about
    `keyword`: for the value at `path`, or in the schema object `node`.
    """

    rule: Rule
    key: str
    message: str
    fix: str = ""
    path: JsonPath = ()
    keyword: str = ""
    witness: dict[str, Any] | None = None
    node: dict[str, Any] | None = None
