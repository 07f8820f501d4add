"""How calls and decisions end. Upper-case keys are the built-in result codes."""

MESSAGES: dict[str, tuple[str, str]] = {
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
    "BUDGET_EXCEEDED": (
        "This call would exceed a budget. Nothing was done.",
        "此调用将超出额度，未执行任何操作。",
    ),
    "CHECK_FAILED": (
        "The call does not meet one of this tool's rules. Nothing was done.",
        "此调用不符合该工具的某项规则，未执行任何操作。",
    ),
    "reason.check": ("The call does not meet the check {name}.", "此调用未通过检查 {name}。"),
    "filled": ("is supplied by the host, and must be left out", "由宿主提供，不能传入"),
    "budget.room_at": (
        "{name}: there is room for this call again at {time}",
        "{name}：{time} 起可再次容纳此调用",
    ),
    "budget.never": (
        "{name}: this call alone is over the limit of {max}",
        "{name}：仅此一次调用就已超过上限 {max}",
    ),
    "reason.high": ("This tool is high-risk.", "此工具属于高风险操作。"),
    "reason.confirm_if": (
        "This call needs confirmation, because {why}.",
        "此调用需要确认，因为{why}。",
    ),
    "reason.review_if": (
        "A second person must approve this call, because {why}.",
        "此调用需要另一人审批，因为{why}。",
    ),
    "why.minimum": ("{title} is {bound} or more", "“{title}”不低于 {bound}"),
    "why.exclusiveMinimum": ("{title} is over {bound}", "“{title}”高于 {bound}"),
    "why.maximum": ("{title} is {bound} or less", "“{title}”不高于 {bound}"),
    "why.exclusiveMaximum": ("{title} is under {bound}", "“{title}”低于 {bound}"),
    "why.arguments": ("of what it gives for {titles}", "“{titles}”的取值有此要求"),
    "why.tool": ("this tool asks for that", "此工具有此要求"),
    "reason.budget": (
        "The budget {name} allows {max} within {within}. {used} is used; this call adds {amount}.",
        "额度 {name} 在 {within} 内的上限为 {max}，已用 {used}，此调用将再用 {amount}。",
    ),
    "budget.sums": (" It adds up {title} for {whom}.", "该额度累计的是{whom}的“{title}”。"),
    "budget.counts": (" It counts calls for {whom}.", "该额度统计的是{whom}的调用次数。"),
    "budget.user": ("the user {name}", "用户 {name} "),
    "budget.value": ("{name} {value}", "“{name}”为 {value} 时"),
    "budget.everyone": ("everyone together", "所有人合计"),
    "reason.typed": (
        "{title} was typed in by {who}, and has not been checked against the conversation.",
        "“{title}”由 {who} 手动填写，未与对话内容核对。",
    ),
    "reason.amended": ("The call was amended.", "此调用已被修改。"),
    "reason.changed": (
        "The call has changed since it was first shown.",
        "此调用在首次展示后发生了变化。",
    ),
    "rejected.because": (
        "The call was rejected, and nothing ran. The reason given: {reason}",
        "调用已被拒绝，未执行任何操作。给出的理由：{reason}",
    ),
    "amended": (
        "Nothing has run. The call was amended, and its caller must confirm the new one.",
        "尚未执行。调用已被修改，需要调用者确认新的调用。",
    ),
    "duplicate_unknown": (
        (
            "This call has not started. An identical one has an unknown outcome, which a person "
            "must settle first."
        ),
        "此调用尚未开始。另一条相同调用的结果未知，需要先由人工核实。",
    ),
    "contradicted": (
        (
            "The handler ended, and its result ({result}) contradicts what a person found. "
            "Do not retry: a person must check it again."
        ),
        "处理程序已结束，但结果（{result}）与人工核实的结论不符。请勿重试，需要再次人工核实。",
    ),
    "replay.withheld": (
        "Done earlier. The stored result cannot be given whole, so its data is withheld.",
        "此前已完成。已存储的结果无法完整给出，数据已被隐去。",
    ),
    "replay.erased": (
        "Done earlier. A result is kept for 24 hours, so its data is no longer available.",
        "此前已完成。结果仅保留 24 小时，数据已不可用。",
    ),
    "replay.not_yours": (
        "Done earlier. Only the call's caller and its approver are given its data.",
        "此前已完成。数据仅提供给调用者及其审批人。",
    ),
    "too_many_waiting": (
        "{limit} of this caller's calls are waiting for a person already",
        "该调用者已有 {limit} 条调用在等待人工处理",
    ),
    "no_transaction": (
        (
            "a write that is given deps= needs Toolbox(transaction=...): a function from those "
            "deps to a context manager that commits, or None if handlers commit by themselves"
        ),
        (
            "传入 deps= 的写操作需要 Toolbox(transaction=...)：一个由 deps 得到负责提交的"
            "上下文管理器的函数；若处理程序自行提交，则传 None"
        ),
    ),
    "reason.may_be_cut": (
        "The call came with no arguments. The model's reply may have been cut off.",
        "此调用没有任何参数，模型的回复可能被截断。",
    ),
    "name.junk": (
        "the name holds other text around {name}: send the name alone",
        "名称在 {name} 之外还带有其他文本：请只发送名称",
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
    "new_reason": (
        "Nothing has run. The reasons for asking have changed: read them, and decide again.",
        "尚未执行。需要人工决定的原因已变化，请查看后重新决定。",
    ),
    "changed.back": (
        "Nothing has run. The call has changed, so its caller must confirm it again.",
        "尚未执行。此调用已发生变化，需由调用者重新确认。",
    ),
    "ran_amended": (
        "{message} A person amended this call. It ran with {arguments}.",
        "{message} 此调用经人工修改，实际执行的参数为 {arguments}。",
    ),
    "changed": (
        "Nothing has run. The call's preview or contract has changed: confirm it again.",
        "尚未执行。预览或契约已变化，请重新确认。",
    ),
    "settled.done": ("A person checked: the action was done.", "经人工核实，操作已完成。"),
    "settled.not_done": ("A person checked: the action was not done.", "经人工核实，操作未执行。"),
    "started": ("The handler is starting.", "处理程序即将开始。"),
    "preview": ("Run {tool} with {arguments}", "执行 {tool}，参数为 {arguments}"),
    "preview.bare": ("Run {tool} with no arguments", "执行 {tool}，不带参数"),
    "ask.arguments": ("Arguments of {tool}:", "{tool} 的参数："),
    "ask.amended": ("Amended by {who}:", "由 {who} 修改："),
    "ask.left_out": ("(left out)", "（不传）"),
    "ask.until_then": ("Until then it waited because: {reason}", "此前的等待原因：{reason}"),
    "ask.runs": ("If you confirm, this call runs now.", "您确认后，此调用将立即执行。"),
    "ask.then_review": (
        "After you confirm, a second person must approve this call before it runs.",
        "您确认后，还需另一人批准，此调用才会执行。",
    ),
    "ask.confirm": ("Run this call", "执行此调用"),
    "ask.targets": ("Targets ({count}): {targets}", "目标（{count} 个）：{targets}"),
    "did_you_mean": ("did you mean {name}?", "是否想用 {name}？"),
    "context.missing": ("context: {name} is missing", "上下文：缺少 {name}"),
}
