"""The table of rules. The command line, the settings and the rule reference all read it."""

from ..._base.text.strings import as_json, nearest, shorten
from ..._contracts.loading.faults import Origin
from ..findings import Rule, Severity
from . import (
    authority,
    bounds,
    checks,
    contradictions,
    guards,
    hidden,
    keywords,
    logs,
    naming,
    prose,
    unions,
)
from .ignores import KEYWORD
from .subject import Check, Conventions, Problem, Problems, Subject


def rule_hint(rule_id: str) -> str:
    """What to write in place of an id that names no rule."""
    meant = nearest(rule_id, RULES)
    return f"write {meant}" if meant else "`toolcheck lint --rules` lists the ids"


def unknown_rule(tool: Subject, _: Conventions) -> Problems:
    written = [(tool.key(KEYWORD), tool.source.lint_ignore)]
    holders = [(tool.source.origin(part), part) for _schema, part in tool.parts]
    # Linking leaves out the top of a shared file, whose ignores cover all of it.
    for file in {origin.file for origin, _part in holders} & tool.source.shared.keys():
        if isinstance(top := tool.source.shared[file].value, dict):
            holders.append((Origin(file, ()), top))
    for (file, path), part in holders:
        if KEYWORD in part:
            written.append((Origin(file, (*path, KEYWORD)), part[KEYWORD]))
    for (file, path), ignored in written:
        for rule_id in (rule_id for rule_id in ignored if rule_id not in RULES):
            message = f"there is no lint rule {as_json(shorten(rule_id, 80))}"
            yield Problem(Origin(file, (*path, rule_id)), message, rule_hint(rule_id))


_TABLE: list[tuple[str, Severity, Check, str]] = [
    (
        "identity-parameter",
        "error",
        authority.identity_parameter,
        (
            "The caller's identity, authority and credentials come from the host, not from a "
            "parameter such as `userId`, `tenant_id`, `isAdmin` or `token`."
        ),
    ),
    (
        "self-approval",
        "error",
        authority.self_approval,
        "No parameter, such as `confirm` or `preview_only`, lets the model approve its own call.",
    ),
    (
        "backend-parameter",
        "warning",
        authority.backend_parameter,
        (
            "No free parameter, such as `url`, `endpoint` or `tableName`, "
            "chooses what the server talks to."
        ),
    ),
    (
        "unmarked-secret",
        "error",
        authority.unmarked_secret,
        "A parameter named like a secret states `x-sensitive`, as true or false.",
    ),
    ("missing-risk", "warning", authority.missing_risk, "A contract states its `risk`."),
    (
        "understated-risk",
        "error",
        authority.understated_risk,
        "A tool named refund, delete or the like has the risk `high`, or a budget and `x-from`.",
    ),
    (
        "hidden-text",
        "error",
        hidden.hidden_text,
        "No text that a model reads holds invisible or control characters.",
    ),
    (
        "unknown-source",
        "error",
        guards.unknown_source,
        "Each source in `x-from` names a tool of the project, and a place in its `returns`.",
    ),
    (
        "missing-source",
        "info",
        guards.missing_source,
        "The recipient, account or address of a write has `x-from`.",
    ),
    (
        "withheld-argument",
        "info",
        logs.withheld_argument,
        "Free text says with `x-sensitive` whether logs may show it. Otherwise they withhold it.",
    ),
    (
        "weak-budget",
        "warning",
        guards.weak_budget,
        "No call can leave out a budget's `sum`, and its `per` names stable, listed values.",
    ),
    (
        "ineffective-guard",
        "warning",
        guards.ineffective_guard,
        "A guard, such as `idempotent` or `x-from`, stands only where it has an effect.",
    ),
    ("untested-check", "warning", checks.untested_check, "An example makes each check fail."),
    (
        "unguarded-field",
        "warning",
        checks.unguarded_field,
        "An expression reads an optional field only where `has` shows it to be present.",
    ),
    (
        "redundant-confirmation",
        "info",
        guards.redundant_confirmation,
        "No condition or budget asks for the confirmation that a `high` risk needs anyway.",
    ),
    (
        "vague-name",
        "warning",
        naming.vague_name,
        "No top-level parameter is called only `id`, `value`, `type`, `data`, `input` or the like.",
    ),
    (
        "too-many-parameters",
        "warning",
        naming.too_many_parameters,
        "A tool has at most `max_parameters` top-level parameters.",
    ),
    (
        "inconsistent-name",
        "warning",
        naming.inconsistent_name,
        "One concept has one spelling across the tools: not `orderId` beside `order_id`.",
    ),
    (
        "unportable-name",
        "warning",
        naming.unportable_name,
        "Every provider accepts the names of the tool and its parameters.",
    ),
    (
        "missing-description",
        "warning",
        prose.missing_description,
        "The tool and each parameter have a description.",
    ),
    (
        "pattern-without-example",
        "warning",
        prose.pattern_without_example,
        "A pattern comes with an example, in `examples` or in the description.",
    ),
    (
        "choices-in-prose",
        "warning",
        prose.choices_in_prose,
        "A fixed set of choices is an `enum`, not a list in the description.",
    ),
    ("number-as-string", "warning", prose.number_as_string, "A quantity is typed as a number."),
    (
        "optional-without-default",
        "warning",
        prose.optional_without_default,
        "An optional switch, number or choice has a `default`, or its description gives one.",
    ),
    (
        "unexplained-optional",
        "info",
        prose.unexplained_optional,
        "Optional text at the top level says what leaving it out means.",
    ),
    (
        "open-object",
        "warning",
        bounds.open_object,
        "An object refuses keys that it does not declare, unless it is a typed map.",
    ),
    ("untyped-value", "warning", bounds.untyped_value, "Every value has a type."),
    (
        "unbounded-string",
        "warning",
        bounds.unbounded_string,
        "A string's length is limited by `maxLength`, or by its enum, format or pattern.",
    ),
    ("unbounded-array", "warning", bounds.unbounded_array, "An array's length is limited."),
    (
        "bypassable-bound",
        "warning",
        unions.bypassable_bound,
        'No branch of a union gets around a bound, as the string `"-5"` does for a `minimum`.',
    ),
    (
        "unanchored-pattern",
        "warning",
        bounds.unanchored_pattern,
        "Every alternative of a pattern runs from `^` to `$`.",
    ),
    (
        "look-around-pattern",
        "warning",
        bounds.look_around_pattern,
        "A pattern has no look-around or back-reference, which providers' strict modes refuse.",
    ),
    (
        "required-with-default",
        "warning",
        contradictions.required_with_default,
        "A required parameter has no default, since it would never be used.",
    ),
    ("invalid-default", "error", contradictions.invalid_default, "A default satisfies its schema."),
    (
        "invalid-example",
        "error",
        contradictions.invalid_example,
        "An example satisfies its schema, unless it expects a refusal. Its code is not misspelt.",
    ),
    (
        "invalid-enum-member",
        "error",
        contradictions.invalid_enum_member,
        "Each member of an `enum` satisfies the keywords beside it.",
    ),
    ("unsatisfiable", "error", contradictions.unsatisfiable, "Some value satisfies each schema."),
    (
        "undeclared-property",
        "error",
        contradictions.undeclared_property,
        "`required`, `confirm_if` and `review_if` name only declared properties.",
    ),
    (
        "misspelt-keyword",
        "error",
        keywords.misspelt_keyword,
        "No key is a near miss of a keyword, as `maxlength` is.",
    ),
    (
        "ignored-keyword",
        "warning",
        keywords.ignored_keyword,
        "Each keyword has an effect where it stands: not `maxLength` on an array, or `nullable`.",
    ),
    ("unknown-format", "warning", keywords.unknown_format, "A `format` is one that is checked."),
    ("unknown-rule", "error", unknown_rule, "`x-lint-ignore` names only rules that exist."),
]

RULES = {rule_id: Rule(rule_id, severity, purpose) for rule_id, severity, _, purpose in _TABLE}
CHECKS = {rule_id: check for rule_id, _, check, _ in _TABLE}


def reference() -> list[str]:
    """The rules as the lines of a Markdown table."""
    rows = [f"| `{rule.id}` | {rule.severity} | {rule.purpose} |" for rule in RULES.values()]
    return ["| Rule | Severity | What must hold |", "|---|---|---|", *rows]
