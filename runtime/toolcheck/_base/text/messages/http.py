"""Calls to HTTP APIs."""

MESSAGES: dict[str, tuple[str, str]] = {
    "http.segment": (
        "{name}: a value in the path cannot be empty, or lead to . or ..",
        "{name}：路径中的值不能为空，也不能指向 . 或 ..",
    ),
    "http.slash": (
        "{name}: a value in the path cannot hold a slash, unless allow_encoded_slashes is set.",
        "{name}：除非设置了 allow_encoded_slashes，路径中的值不能包含斜杠。",
    ),
    "http.other_route": (
        "{name}: this value in the path would lead to another operation.",
        "{name}：路径中的这个值会指向另一个操作。",
    ),
    "http.header": (
        "{name}: a header cannot hold a control character, or start or end with a space.",
        "{name}：请求头不能包含控制字符，也不能以空格开头或结尾。",
    ),
    "http.separator": (
        "{name}: an item or key cannot be null or hold {separator}, which separates them.",
        "{name}：其中的项或键不能为 null，也不能包含分隔符 {separator}。",
    ),
    "http.taken": (
        "{name}: one of its keys would be read as another parameter.",
        "{name}：其中某个键会被当作另一个参数。",
    ),
    "http.shape": (
        "{name}: this value cannot be sent as {type}.",
        "{name}：此值无法以 {type} 格式发送。",
    ),
    "http.too_long": ("The arguments make the address too long.", "这些参数使请求地址过长。"),
    "http.not_text": (
        "The server's answer is {type}, and only JSON and text are passed on.",
        "服务器的应答是 {type}，而只有 JSON 和文本会被转交。",
    ),
    "http.withheld": (
        "This tool is withheld until a person corrects the project: {cause}.",
        "此工具暂停提供，需要由人修正项目配置：{cause}。",
    ),
}
