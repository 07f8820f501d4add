"""Calls over MCP, to us and to other servers. None of these repeats a server's own words."""

MESSAGES: dict[str, tuple[str, str]] = {
    "mcp.waits": (
        "Nothing has run yet. A person must confirm this call.",
        "尚未执行。此调用需要人工确认。",
    ),
    "mcp.repeat": (
        "{state} Once that is decided, the same call gives the outcome, and runs nothing again.",
        "{state}人工决定之后，再次发送同一调用即可得到结果，不会重复执行。",
    ),
    "upstream.error": ("The tool's server reported an error.", "工具所在的服务器报告了错误。"),
    "upstream.partial": (
        "Part of this call may have been done. Check what changed before you try again.",
        "此调用可能已部分执行。重试之前，请先检查哪些内容已经改变。",
    ),
    "upstream.invalid": (
        "The server's answer is not a valid MCP result.",
        "服务器的回答不是有效的 MCP 结果。",
    ),
    "upstream.input": (
        "The tool asks for input, which toolcheck does not pass on.",
        "此工具要求提供输入，而 toolcheck 不会转交这类请求。",
    ),
    "upstream.sign_in": (
        "A person must first open a link for the server {server}. It is in toolcheck's log.",
        "需要先由人打开服务器 {server} 的一个链接，该链接在 toolcheck 的日志中。",
    ),
    "upstream.down": ("The server {server} is not answering.", "服务器 {server} 没有响应。"),
    "upstream.changed": (
        (
            "This tool has changed on the server {server}, and is withheld. "
            "A person must run `toolcheck pull`, review the change, and restart toolcheck."
        ),
        (
            "此工具在服务器 {server} 上已发生变化，暂停提供。"
            "需要由人运行 `toolcheck pull`、审查变更并重启 toolcheck。"
        ),
    ),
}
