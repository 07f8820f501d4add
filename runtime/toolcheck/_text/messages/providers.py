"""What a model is told about its own reply."""

MESSAGES: dict[str, tuple[str, str]] = {
    "outcome": (
        "[From the application, not the user] The {tool} call that waited now stands so: {result}",
        "[来自应用程序，而非用户] 等待中的 {tool} 调用的最新结果：{result}",
    ),
    "reply.unusable": (
        "the reply was cut off or stopped early, so none of its calls ran; send it again, shorter",
        "回复被截断或提前终止，其中的调用均未执行；请缩短后重新发送",
    ),
}
