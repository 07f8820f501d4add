"""What a reader sees of a message, since chat clients send what a person typed as Markdown."""

import re

from ...._base.text.lazy_regex import lazy_regex

# The bounds keep a text of many openings and no end from taking quadratic time.
_LINK = lazy_regex(r"\[([^\[\]\n]{1,2000}+)\]\(((?:[^\s()\[]|\([^\s()]{0,200}+\)){1,2000}+)\)")
# A name such as `__tests__` is not the word `tests` in bold.
_EMPHASIS = lazy_regex(
    r"(?<![\w/\\*.@+-])(?!__[a-z]+__)(\*{1,3}+|_{1,3}+)(?=\S)"
    r"((?:[^*_\n]|(?<=\w)_(?=[^\W_])){1,200}+)(?<=\S)\1(?![\w/\\*@+-]|\.\w)",
    re.ASCII,
)
_LIST_NUMBER = lazy_regex(r"^\d{1,2}\.(?=[A-Z])", re.MULTILINE)
_ESCAPE = lazy_regex(r"\\([-_.+#@])")


def as_shown(text: str) -> str:
    """`text` without the markup that would otherwise be taken for a part of a value."""
    text = _LINK.sub(r"\1 \2 ", text) if "](" in text else text
    text = _EMPHASIS.sub(r"\2", text) if "_" in text or "*" in text else text
    return _ESCAPE.sub(r"\1", _LIST_NUMBER.sub(r"\g<0> ", text))
