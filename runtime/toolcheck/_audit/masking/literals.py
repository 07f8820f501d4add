"""A value as it stands in a command, a setting or code, and what only looks like one."""

import re
from collections.abc import Iterable, Iterator

from ..._base.text.lazy_regex import lazy_regex
from .spans import Span

QUOTES = "\\\"'`"
QUOTED = (
    r'"(?:[^"\\\n]|\\.){0,4000}+"|'
    r"'(?:[^'\\\n]|\\.){0,4000}+'|`[^`\n]{0,4000}+`|“[^”\n]{0,200}+”"
    r'|\\{1,7}+"(?:[^"\\\n]|\\++(?!")){0,4000}+\\++"'
)
# A separator ends a bare value only where another pair or a space follows it.
BARE = (
    r"[\"']?(?:[^\s&,;\"'\\<\u2e80-\u9fff\uff00-\uffef]|\\(?![\"'nr])|<(?!/)"
    r"|[&,;\"'](?![\s\"'&,;)\]}>]|$|[\w.-]{1,40}+[=:]))++"
)
VALUE = rf"(?P<value>[bf]?(?:{QUOTED})|{BARE})"

# Words that follow a name in a sentence or in code, where a value could stand.
_NOT_A_VALUE = lazy_regex(
    r"(?:must|is|was|has|not|no|yes|the|an?|this|that|your|should|cannot|does|expected|required"
    r"|missing|invalid|expired|incorrect|wrong|unknown|too|failed|denied|ok|none|null|nil|true"
    r"|false|str|string|int|optional|reset|changed|please|see|field|input|value|pending|approved"
    r"|await|new|undefined|redacted"
    r"|x{3,}|\.{3}|\*+|\$[a-z_]+|\$[{(].*|\{\{.*|\{[\w.]*\}|<[\w -]+>|%s|\?"
    r"|%[a-z_]+%|your[_-][a-z_-]*(?:key|token|secret|password|here)|(?:bearer|basic) \$?\{[\w.]+\}"
    r"|(?:os|process|self|this|args|settings|config|request|req|var|import\.meta)\.\w.*"
    # Code that fetches a value: a member that is named like a secret, an item, or a call.
    r"|(?:[a-z_]+\.)+[a-z_]*(?:password|token|secret|key)|[a-z_.]+\[(?:[\"'][\w-]+|[a-z_]+\]?)"
    r"|[a-z_]+(?:\.[a-z_]+)+\(.*|secretstr|(?:optional|annotated)\[.*"
    r"|[a-z_.]+\([a-z_.]*(?:\).*)?)[.,:)]*"
)


def bare_credential(text: str) -> str:
    """What a span holds, as it would be repeated elsewhere."""
    return (text[1:] if text[:2] in ("f'", 'f"') else text).strip(QUOTES)


def is_value(text: str) -> bool:
    """Whether this is a value itself, and no variable, placeholder or word of a sentence."""
    bare = bare_credential(text)
    is_variable = bare.startswith("$") and bare[1:].isidentifier() and bare.isupper()
    return bool(bare) and not is_variable and not _NOT_A_VALUE.fullmatch(bare[:200].lower())


def value_spans(text: str, patterns: Iterable[re.Pattern[str]]) -> Iterator[Span]:
    """Where the group `value` of any pattern holds a value."""
    for pattern in patterns:
        for found in pattern.finditer(text):
            if is_value(found["value"]):
                yield found.span("value")
