"""What a model is told about its own reply."""

MESSAGES: dict[str, tuple[str, str]] = {
    "outcome": (
        "[From the application, not the user] The {tool} call that waited now stands so: {result}",
        "[来自应用程序，而非用户] 等待中的 {tool} 调用的最新结果：{result}",
    ),
    # The arguments come before the result, on the same line: `Conversation` relies on that.
    "outcome.of_call": (
        (
            "[From the application, not the user] The {tool} call that waited ({which}) now stands "
            "so: {result}"
        ),
        "[来自应用程序，而非用户] 等待中的 {tool} 调用（{which}）的最新结果：{result}",
    ),
    "result.too_large": (
        (
            "the call ran, but its data was left out: the result has {size} bytes, and the limit "
            "is {limit}. To read it, ask for less, such as with a filter, a shorter range or a "
            "smaller page. Do not repeat a call that changes something"
        ),
        (
            "调用已执行，但数据被省略：结果有 {size} 字节，上限为 {limit}。如需读取，"
            "请缩小请求范围，例如添加筛选条件或减小分页。请勿重复会造成更改的调用"
        ),
    ),
    "result.errors_too_large": (
        (
            "the call did not succeed, and the details were shortened: the result has {size} "
            "bytes, and the limit is {limit}"
        ),
        "调用未成功，详细信息已被缩短：结果有 {size} 字节，上限为 {limit}",
    ),
    "call.cut_off": (
        "the reply ended before this call was complete, so it did not run; send it again",
        "回复在该调用完整之前就已结束，调用未执行；请重新发送",
    ),
    "call.foreign": (
        "this call belongs to another toolset, which is not served here",
        "该调用属于另一个工具集，此处不提供该工具集",
    ),
    "reply.interrupted": (
        "The turn was interrupted, so this call may have run or not. Check before you repeat it.",
        "本轮对话被中断，无法确定该调用是否已执行。请先核实，再决定是否重试。",
    ),
    "reply.lost": (
        "The turn was interrupted, and this call's result was lost. Make it again if you need it.",
        "本轮对话被中断，该调用的结果已丢失。如仍需要，请重新调用。",
    ),
    "reply.unusable": (
        "the reply was cut off or stopped early, so none of its calls ran; send it again, shorter",
        "回复被截断或提前终止，其中的调用均未执行；请缩短后重新发送",
    ),
}
