"""Why text is not JSON, or is past a limit."""

MESSAGES: dict[str, tuple[str, str]] = {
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
    "json.python_literal": (
        "JSON writes true, false and null, not Python's True, False and None",
        "JSON 应写作 true、false 和 null，而不是 Python 的 True、False 和 None",
    ),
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
}
