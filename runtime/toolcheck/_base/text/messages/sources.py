"""What is said of a value without a source, and of a path outside its folders."""

MESSAGES: dict[str, tuple[str, str]] = {
    "UNSOURCED_VALUE": (
        "A value in this call has no source in the conversation. Nothing was done.",
        "本次调用中有值在对话中没有来源，未执行任何操作。",
    ),
    "source.missing": (
        "this value has no source here; do not guess it or copy it from other text, but {advice}",
        "该值在对话中没有来源；请勿猜测或从其他文本中摘取，而应{advice}",
    ),
    "source.ask": ("ask the user for it", "向用户询问"),
    "source.look_up": ("look it up with a tool", "用工具查询"),
    "source.look_up_with": ("look it up with {tools}", "用 {tools} 查询"),
    "source.echoed": (
        (
            "find it with a look-up that is not sent this value, since an answer that repeats "
            "your own argument does not count; if there is none, tell the user and stop"
        ),
        "通过不传入该值的查询获得，因为仅重复你所传参数的结果不算来源；若没有这样的查询，请告知用户并停止",
    ),
    "source.or": (" or ", "或"),
    "source.user": ("the user", "用户"),
    "source.tool": ("a result of {tool}", "工具 {tool} 的结果"),
    "source.any_tool": ("a tool's result", "工具的结果"),
    "source.reason": (
        "{title} is {value}, which did not come from {sources}. Check that it is right.",
        "“{title}”的值 {value} 并非来自{sources}，请核对。",
    ),
    "path.relative": (
        "must be an absolute path inside {folders}",
        "必须是 {folders} 之内的绝对路径",
    ),
    "path.outside": (
        "must stay inside {folders}, also when .. and links are followed",
        "必须位于 {folders} 之内（解析 .. 和链接之后也是如此）",
    ),
}
