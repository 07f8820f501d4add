"""Every built-in sentence that a model or a person can read in a result, in each language."""

from typing import Any, Literal, TypeAlias

Language: TypeAlias = Literal["en", "zh"]
LANGUAGES = ("en", "zh")

# Upper-case keys are the built-in result codes.
_SENTENCES: dict[str, tuple[str, str]] = {
    "OK": ("Done.", "已完成。"),
    "UNKNOWN_TOOL": ("There is no such tool.", "没有这个工具。"),
    "CONTEXT_MISSING": (
        "The host did not supply the context that this tool needs. Arguments cannot supply it.",
        "宿主未提供此工具所需的上下文，参数不能代替它。",
    ),
    "PERMISSION_DENIED": ("The caller is not allowed to do this.", "调用者无权执行此操作。"),
    "LIMIT_EXCEEDED": ("The arguments exceed a limit.", "参数超出了限制。"),
    "INVALID_JSON": ("The arguments are not valid JSON.", "参数不是有效的 JSON。"),
    "INVALID_ARGUMENT": ("The arguments are not valid.", "参数不合法。"),
    "NEED_CONFIRM": (
        "Nothing has run yet. A person must confirm this call; do not send it again.",
        "尚未执行。此调用需要人工确认，请勿重复发送。",
    ),
    "NEED_REVIEW": (
        "Nothing has run yet. The call is confirmed, and a second person must approve it.",
        "尚未执行。此调用已确认，还需要另一人审批。",
    ),
    "INTERNAL_ERROR": (
        "The tool failed unexpectedly. Nothing was changed.",
        "工具发生意外错误，未做任何更改。",
    ),
    "OUTCOME_UNKNOWN": (
        "The action started, but its outcome is unknown. Do not retry: a person must check it.",
        "操作已开始，但结果未知。请勿重试，需要人工核实。",
    ),
    "TIMEOUT": ("The tool took too long. Nothing was changed.", "工具执行超时，未做任何更改。"),
    "CANCELLED": ("The call was cancelled, and nothing ran.", "调用已取消，未执行任何操作。"),
    "CONFIRMATION_NOT_FOUND": ("There is no such pending call.", "没有这条待确认的调用。"),
    "CONFIRMATION_EXPIRED": (
        "Nobody decided in time, and nothing ran.",
        "未在时限内确认，未执行任何操作。",
    ),
    "IN_PROGRESS": ("This call is already running.", "此调用正在执行中。"),
    "IDEMPOTENCY_CONFLICT": (
        "This idempotency key was already used with other arguments.",
        "此幂等键已用于其他参数。",
    ),
    "UNAVAILABLE": (
        "A service that this call needs is unavailable, and nothing ran.",
        "此调用所需的服务不可用，未执行任何操作。",
    ),
    "valid": ("The call is valid.", "调用合法。"),
    "valid.confirm": (
        "The call is valid. It would wait for the caller's confirmation.",
        "调用合法，执行前需要调用者确认。",
    ),
    "valid.review": (
        "The call is valid. It would wait for confirmation and a second person's approval.",
        "调用合法，执行前需要调用者确认并由另一人审批。",
    ),
    "refused": ("The call was refused.", "调用被拒绝。"),
    "retryable": ("This may pass: the same call can be tried again.", "可以稍后重试同一调用。"),
    "withheld": (
        "Done, but the result did not match the tool's contract and is withheld.",
        "已完成，但返回结果不符合契约，已被隐去。",
    ),
    "changed": (
        "Nothing has run. The call's preview or contract has changed: confirm it again.",
        "尚未执行。预览或契约已变化，请重新确认。",
    ),
    "settled.done": ("A person checked: the action was done.", "经人工核实，操作已完成。"),
    "settled.not_done": ("A person checked: the action was not done.", "经人工核实，操作未执行。"),
    "started": ("The handler is starting.", "处理程序即将开始。"),
    "preview": ("Run {tool} with {arguments}", "执行 {tool}，参数为 {arguments}"),
    "outcome": (
        "[From the application, not the user] The {tool} call that waited now stands so: {result}",
        "[来自应用程序，而非用户] 等待中的 {tool} 调用的最新结果：{result}",
    ),
    "ask.confirm": ("Run this call", "执行此调用"),
    "ask.targets": ("Targets ({count}): {targets}", "目标（{count} 个）：{targets}"),
    "did_you_mean": ("did you mean {name}?", "是否想用 {name}？"),
    "context.missing": ("context: {name} is missing", "上下文：缺少 {name}"),
    "reply.unusable": (
        "the reply was cut off or stopped early, so none of its calls ran; send it again, shorter",
        "回复被截断或提前终止，其中的调用均未执行；请缩短后重新发送",
    ),
    "limit.bytes": ("must be at most {limit} bytes", "不能超过 {limit} 字节"),
    "limit.depth": ("must be nested at most {limit} deep", "嵌套不能超过 {limit} 层"),
    "limit.values": ("must hold at most {limit} values", "最多包含 {limit} 个值"),
    "limit.exponents": (
        "at most {limit} numbers may have an exponent beyond 30 or -30",
        "指数超出 30 或 -30 的数字最多 {limit} 个",
    ),
    "limit.number": ("numbers must have at most {limit} digits", "数字不能超过 {limit} 位"),
    "limit.pattern": (
        "text is too long or too costly for its pattern; send at most {limit} characters",
        "文本过长或匹配代价过高；请不要超过 {limit} 个字符",
    ),
    "json.at": ("{cause} (line {line}, column {column})", "{cause}（第 {line} 行第 {column} 列）"),
    "json.syntax": ("not valid JSON", "JSON 语法错误"),
    "json.cut_off": (
        "the text is cut off; send it again, complete and shorter",
        "文本被截断；请缩短后完整地重新发送",
    ),
    "json.duplicate_key": ("duplicate key: give each key once", "键重复：每个键只能出现一次"),
    "json.trailing_comma": ("JSON allows no trailing comma", "JSON 不允许末尾多余的逗号"),
    "json.comment": ("JSON allows no comments", "JSON 不允许注释"),
    "json.code_fence": ("give the JSON without a code fence", "请去掉 JSON 外面的代码围栏"),
    "json.single_quotes": ("JSON strings need double quotes", "JSON 字符串必须使用双引号"),
    "json.not_finite": ("NaN and Infinity are not JSON numbers", "NaN 和 Infinity 不是 JSON 数字"),
    "json.run_together": (
        "several JSON values are run together; send one call per object",
        "多个 JSON 值连在了一起；每次调用只能发送一个对象",
    ),
    "json.trailing_text": ("text follows the JSON value", "JSON 值之后还有多余的文本"),
    "json.control_character": (
        "a line break or control character in a string must be escaped",
        "字符串中的换行或控制字符必须转义",
    ),
    "json.surrogate": ("a string holds half a surrogate pair", "字符串中含有不完整的代理对"),
    "json.encoding": ("the encoding must be UTF-8", "编码必须是 UTF-8"),
    "json.too_deep": ("nested too deeply", "嵌套过深"),
    "json.huge_number": ("a number has too many digits", "数字位数过多"),
    "json.not_json": (
        "only objects with string keys, arrays, strings, numbers, booleans and null are JSON",
        "JSON 只允许键为字符串的对象、数组、字符串、数字、布尔值和 null",
    ),
    "root": ("arguments", "参数"),
    "or": (" or ", "或"),
    "kind.object": ("an object", "对象"),
    "kind.array": ("an array", "数组"),
    "kind.string": ("a string", "字符串"),
    "kind.integer": ("an integer", "整数"),
    "kind.number": ("a number", "数字"),
    "kind.boolean": ("true or false", "true 或 false"),
    "kind.null": ("null", "null"),
    "type": ("must be {expected}", "必须是{expected}"),
    "enum": ("must be one of {expected}", "必须是以下之一：{expected}"),
    "const": ("must be {expected}", "必须是 {expected}"),
    "minimum": ("must be at least {expected}", "不能小于 {expected}"),
    "maximum": ("must be at most {expected}", "不能大于 {expected}"),
    "exclusiveMinimum": ("must be greater than {expected}", "必须大于 {expected}"),
    "exclusiveMaximum": ("must be less than {expected}", "必须小于 {expected}"),
    "multipleOf": ("must be a multiple of {expected}", "必须是 {expected} 的倍数"),
    "minLength": ("must have at least {expected} character(s)", "至少需要 {expected} 个字符"),
    "maxLength": ("must have at most {expected} character(s)", "最多 {expected} 个字符"),
    "pattern": ("must match the pattern {expected}", "必须匹配模式 {expected}"),
    "format": ("must have the format {expected}", "必须符合 {expected} 格式"),
    "minItems": ("must have at least {expected} item(s)", "至少需要 {expected} 项"),
    "maxItems": ("must have at most {expected} item(s)", "最多 {expected} 项"),
    "uniqueItems": ("must not hold the same item twice", "不能包含重复项"),
    "contains": (
        "must hold {count} item(s) that match {expected}",
        "必须有 {count} 项符合 {expected}",
    ),
    "minProperties": ("must have at least {expected} key(s)", "至少需要 {expected} 个键"),
    "maxProperties": ("must have at most {expected} key(s)", "最多 {expected} 个键"),
    "such_as": ("{sentence}, such as {example}", "{sentence}，例如 {example}"),
    "and": ("{first}; {second}", "{first}；{second}"),
    "required": ("is required", "为必填项"),
    "required.typed": ("is required, and {sentence}", "为必填项，且{sentence}"),
    "dependentRequired": ("is required when {other} is given", "提供 {other} 时为必填项"),
    "unknown_key": ("is not a known key", "不是已知的键"),
    "known_keys": ("the keys are {names}", "可用的键有 {names}"),
    "remove_it": ("leave it out", "请去掉它"),
    "propertyNames": ("the key {sentence}", "键名{sentence}"),
    "false": ("is not allowed; leave it out", "不允许出现；请去掉它"),
    "not": ("must not match {expected}", "不能符合 {expected}"),
    "not.together": ("must not have {names} together", "不能同时包含 {names}"),
    "not.key": ("must not have {names}", "不能包含 {names}"),
    "anyOf.keys": ("must have at least one of {names}", "至少需要以下之一：{names}"),
    "oneOf.keys": ("must have exactly one of {names}", "必须且只能有以下之一：{names}"),
    "oneOf.many": (
        "matches more than one alternative, and must match exactly one of {expected}",
        "符合多个备选项，但只能符合其中之一：{expected}",
    ),
    "nearest": ("{sentence} (nearest alternative: {name})", "{sentence}（最接近的备选项：{name}）"),
    "schema": ("must match {expected}", "必须符合 {expected}"),
}

BUILT_IN_CODES = tuple(key for key in _SENTENCES if key.isupper())


def say(key: str, language: str = "en", /, **fields: Any) -> str:
    sentence = _SENTENCES[key][language == "zh"]
    return sentence.format_map(fields) if fields else sentence
