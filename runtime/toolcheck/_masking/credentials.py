"""Credentials in free text: known by their own form, or by the name that stands before them."""

import functools
import re
from collections.abc import Iterator
from types import SimpleNamespace

from .keynames import Level, level_of_name
from .spans import Span, lowered

# Any name that `level_of_name` knows has one of these in it, and most text has none.
_STEMS = (
    r"pass|pw|secret|cred|auth|token|key|pin|otp|cv[vc]|ssn|iban|jwt|bearer|psk|mnemonic|cookie"
    r"|sess|sid|sig|code|phrase|answer|card|cc|phone|tel|mobile|fax|licen|account|id_?n|_id"
    r"|identified|appid|密|口令|令牌|钥|验证码|卡"
)
_STEM = re.compile(_STEMS)
_LONG_WORD = re.compile(r"[A-Za-z0-9_-]{11}|[Bb](?:earer|EARER|asic) |://|PRIVATE KEY|\$\w{1,8}\$")
# Words that follow a name in a sentence or in code, where a value could stand.
_NOT_A_VALUE = re.compile(
    r"(?:must|is|was|has|not|no|yes|the|an?|this|that|your|should|cannot|does|expected|required"
    r"|missing|invalid|expired|incorrect|wrong|unknown|too|failed|denied|ok|none|null|nil|true"
    r"|false|str|string|int|optional|reset|changed|please|see|field|input|value|pending|approved"
    r"|await|new|undefined|redacted"
    r"|x{3,}|\.{3}|\*+|\$[a-z_]+|\$[{(].*|\{\{.*|\{[\w.]*\}|<[\w -]+>|%s|\?"
    r"|(?:os|process|self|args|settings|config|request|var)\.\w.*"
    r"|[a-z_.]+\([a-z_.]*(?:\).*)?)[.,:)]*"
)
# Names that mean a credential in a URL's query or before `=`, and little anywhere else.
_IN_A_QUERY = re.compile(r"key|sig|code|sid|appid|session|(?:x-\w+-)?signature")
_IN_AN_ARN = re.compile(r"\barn:aws[\w:-]*:$")
_PLAIN_WORD_BEFORE = re.compile(r"(?:^| )[A-Za-z]+ $")
_PHRASE = re.compile(r": (?:[a-z]{1,8}|\d{1,3}),? [a-z]+\b(?![:=])")
_QUOTES = "\\\"'`"


@functools.cache
def _patterns() -> SimpleNamespace:
    """Compiled on first use, since that takes longer than importing the rest of the package."""
    token = "[A-Za-z0-9_-]"
    quoted = (
        r'"(?:[^"\\\n]|\\.){0,4000}+"|'
        r"'(?:[^'\\\n]|\\.){0,4000}+'|`[^`\n]{0,4000}+`|“[^”\n]{0,200}+”"
        r'|\\{1,7}+"(?:[^"\\\n]|\\++(?!")){0,4000}+\\++"'
    )
    # A separator ends a bare value only where another pair or a space follows it.
    bare = (
        r"[\"']?(?:[^\s&,;\"'\\<\u2e80-\u9fff\uff00-\uffef]|\\(?![\"'nr])|<(?!/)"
        r"|[&,;\"'](?![\s\"'&,;)\]}>]|$|[\w.-]{1,40}+[=:]))++"
    )
    value = rf"(?P<value>[bf]?(?:{quoted})|{bare})"
    quote = r"\\{0,7}[\"']?"
    by_form = (
        rf"(?<!{token})(?:"
        # These prefixes also start ordinary names, which have no capital and no digit.
        rf"(?:[spr]k[-_]|hf_|npm_|gsk_|xai-|pplx-|r8_|key-(?=\w{{32}}))"
        rf"(?=[a-z_-]{{0,40}}?(?:[A-Z0-9]|[a-z]{{16}})){token}{{8,}}+"
        r"|(?:gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt)-|xox[a-z]-|xapp-|whsec_|shp(?:at|ss|ca)_"
        r"|do[opr]_v1_|dckr_pat_|pypi-Ag|lin_api_|ntn_|sq0(?:atp|csp)-|GOCSPX-|ATATT|glsa_|sbp_"
        rf"|PMAK-|AGE-SECRET-KEY-|sk[-_](?:live|test|proj|ant)[-_]){token}{{8,}}+"
        rf"|(?:AKIA|ASIA|LTAI|AKID)[A-Za-z0-9]{{16,}}+|AIza{token}{{16,}}+|(?:SK|dapi)[0-9a-f]{{32}}"
        rf"|(?:eyJ{token}{{6,}}+|SG(?=\.{token}{{16}})|ya29|hvs)\.[A-Za-z0-9_.-]{{6,}}+"
        r"|(?:Bearer|bearer|BEARER)[ \t]{1,4}"
        r"(?!(?:auth[a-z]+|tokens?|scheme|header|shares)(?![\w-]))[\w.~+/=-]{6,}+"
        r"|Basic (?![A-Za-z][a-z]*+\b)(?=[A-Z0-9+/]*+[a-z])(?:[A-Za-z0-9+/=]{4}){2,}+(?!\w)"
        rf"|(?:bot)?\d{{8,10}}:AA{token}{{30,}}+)"
        r"|\$(?:2[aby]|argon2id?|[56y])\$[\w$=,./+]{20,}+"
        r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-]|-(?!----))*+"
        r"(?:-----END [A-Z ]{0,40}-----)?"
    )
    in_url = (
        r"://[^\s:/@]{0,200}+:(?P<value>(?:[^\s/@]*+@(?=[^\s/@\"',]*+@))*+[^\s/@]*+)(?=@)",
        r"://(?P<value>[A-Za-z0-9_-]{20,}+)(?=@)",
        r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<value>[\w/-]++)",
    )
    user = r"(?!\d{1,10}:\d)[\w.@-]{1,100}+"
    in_command = (
        rf"(?<!\S)(?:-[uU]|--user|--proxy-user|--auth)[ =]?[\"']?{user}[:%](?!/)(?P<value>{bare})",
        rf"\b(?:https?|xh|wget) (?:[^\n|;]{{0,200}}? )?-a [\"']?{user}:(?!/)(?P<value>{bare})",
        rf"\bldap[a-z]{{1,8}}\b[^\n|;]{{0,200}}? -w ?{value}",
        rf"\b(?:mysql\w{{0,8}}|mariadb|7z)\b[^\n|;]{{0,200}}? -p{value}",
        rf"\b(?:sshpass|login|mongo\w{{0,8}}|sqlcmd)\b[^\n|;]{{0,200}}? -[pP] ?{value}",
        rf"\bredis-cli\b[^\n|;]{{0,200}}? -a {value}",
        rf"\b(?:un)?zip\b[^\n|;]{{0,200}}? -P {value}",
        rf"\becho (?:-n )?{value} ?\|[^\n|;]{{0,200}}?(?:--password-stdin|sudo -S|--with-token)",
    )
    return SimpleNamespace(
        by_form=re.compile(by_form, re.ASCII),
        in_url=[*map(re.compile, in_url)],
        in_command=[*map(re.compile, in_command)],
        # As in auth=("ann", "...") and HTTPBasicAuth("ann", "...").
        in_pair=[
            re.compile(rf"[Aa]uth ?=? ?\( ?(?:{quoted}|[\w.]{{1,100}}+), ?(?P<value>{quoted})")
        ],
        name=re.compile(rf"(?<![a-z0-9_.-])(?=[a-z0-9_.-]*?(?:{_STEMS}))[a-z0-9_.-]++|{_CHINESE}"),
        assigned=re.compile(
            rf"{quote}\]?[ \t]{{0,40}}(?:=>|:=|=(?!=)|:(?!:|//)|：)[ \t]{{0,40}}(?:[|>]-?\n *+)?"
            rf"|(?<=[\"'\w])\\?[\"'], ?(?=[b\\]?[\"'][^\"'\n]{{1,4000}}+[\"']\))"
            r"|(?: [\w:]{1,40}+=\"[^\"\n]{0,200}+\"){0,4}>(?=[^<\n]{1,4000}+</)"
            # The name is itself a value, as in {"name": "DB_PASSWORD", "value": "..."}.
            rf"|{quote}[,\s]{{1,40}}+(?:--|{quote})(?i:\w{{0,12}}value){quote}(?: ?[:=] ?| )"
        ),
        spoken=re.compile(
            r"(?i)(?: (?:is|was|to|by|now|(?:for|of|on)(?: \S{1,40}+){1,4}? is)){0,2}:? ++"
            r"|[是为]|改[成为]|(?<![\x00-\x7f])"
        ),
        value=re.compile(
            rf"\[[^\[\]]{{1,4000}}+\]|\{{(?=\s*+\\*+[\"'])[^{{}}]{{1,4000}}+\}}|{value}"
        ),
        scheme=re.compile(r"(?i)(?:bearer|basic|token|bot|api-?key|key|ssws|ntlm|negotiate) +"),
        rest_of_header=re.compile(
            r"(?=(?:[\w-]{1,40}+ )?[\w.-]{1,200}+=)"
            r"(?:[^\n\r\"'\\]|(?<==)\\?\"[^\"\n]{0,4000}+\")++"
        ),
    )


_CHINESE = "密码|口令|令牌|密钥|秘钥|私钥|验证码"


def credential_spans(text: str) -> Iterator[Span]:
    if _LONG_WORD.search(text):
        patterns = _patterns()
        yield from (found.span() for found in patterns.by_form.finditer(text))
        if "/" in text:
            yield from _values(text, patterns.in_url)
    if " -" in text or text.startswith("-"):
        yield from _values(text, _patterns().in_command)
    lower = lowered(text)
    if _STEM.search(lower) and not (text.isascii() and text.isalnum()):
        yield from _named_values(text, lower)
        if "auth" in lower and "(" in text:
            yield from _values(text, _patterns().in_pair)


def bare_credential(text: str) -> str:
    """What a span holds, as it would be repeated elsewhere."""
    return text.strip(_QUOTES)


def _values(text: str, patterns: list[re.Pattern[str]]) -> Iterator[Span]:
    for pattern in patterns:
        for found in pattern.finditer(text):
            if _is_value(found["value"]):
                yield found.span("value")


def _is_value(text: str) -> bool:
    bare = bare_credential(text)
    is_variable = bare.startswith("$") and bare[1:].isidentifier() and bare.isupper()
    return bool(bare) and not is_variable and not _NOT_A_VALUE.fullmatch(bare[:200].lower())


def _named_values(text: str, lower: str) -> Iterator[Span]:
    done = 0
    for name in _patterns().name.finditer(lower):
        if name.start() >= done and (span := _value_after(text, *name.span())):
            done = span[1]
            if _is_value(text[span[0] : span[1]]):
                yield span


def _value_after(text: str, start: int, end: int) -> Span | None:
    """The span of the value that belongs to the name at `start`, if that name is sensitive."""
    patterns, name = _patterns(), text[start:end]
    level = level_of_name(name) or _level_with_word_before(text, start, name)
    is_in_query = text[start - 1 : start] in ("?", "&", ";") and _IN_A_QUERY.fullmatch(name.lower())
    if not (level or is_in_query or name.upper() == "IDENTIFIED") or name.endswith("."):
        return None
    assigned = patterns.assigned.match(text, end)
    link = assigned or patterns.spoken.match(text, end)
    if not link or (level == Level.PERSONAL and not assigned):
        return None
    at = link.end()
    if assigned and name.lower().endswith(("authorization", "cookie")):
        if scheme := patterns.scheme.match(text, at):
            at = scheme.end()
        elif rest := patterns.rest_of_header.match(text, at):
            return rest.span()
    # Only the start of a value is read until it proves secret, or the time would not be linear.
    value = _value_at(text, at, at + 200)
    if level == Level.PERSONAL:
        is_secret = sum(map(str.isdigit, value)) >= 5 and value[0] not in "[{"
    elif not level:
        is_secret = len(value) >= 12 if is_in_query else value.startswith(("'", '"'))
    elif assigned or name.startswith("-"):
        is_secret = not (value.startswith(("--", '("', "('")) or _is_prose(text, start, end))
    else:
        is_secret = _looks_secret(name, link[0], value)
    return (at, at + len(_value_at(text, at, len(text)))) if is_secret else None


def _is_prose(text: str, start: int, end: int) -> bool:
    """Whether a name is only the last word of a phrase, as in `Top secret: launch is in May`, or
    a part of an ARN. A password is often a plain word, so that name never counts as prose."""
    before = text[max(start - 100, 0) : start]
    if _IN_AN_ARN.search(before):
        return True
    return bool(
        text[start:end].lower() in ("secret", "token", "cookie", "cookies", "authorization")
        and _PLAIN_WORD_BEFORE.search(before)
        and _PHRASE.match(text, end)
    )


def _level_with_word_before(text: str, start: int, name: str) -> Level:
    """For a name of two words, such as `API key`."""
    before = text[max(start - 20, 0) : start]
    if name.lower() not in ("key", "code", "phrase") or not before.endswith(" "):
        return Level.PLAIN
    return level_of_name(f"{before[:-1].rpartition(' ')[2]} {name}")


def _value_at(text: str, start: int, end: int) -> str:
    """A value with its quotes, or without the punctuation and the brackets that follow it."""
    found = _patterns().value.match(text, start, end)
    value = found[0] if found else ""
    is_closed = value.startswith(("[", "{", "<", "$")) or value.endswith((*_QUOTES, "()"))
    return value if is_closed else value.rstrip(".)]}")


def _looks_secret(name: str, link: str, value: str) -> bool:
    """Whether the word after a name in a sentence is its value, as in `my password is x7!`."""
    is_password = "pass" in name.lower() or name in ("密码", "口令")
    if value[:1] in ("'", '"', "`", "“"):
        return is_password or bool(link.strip())
    if value.isdigit():
        is_code = re.search(r"(?i)pin|otp|cv[vc]|code|pass|码|口令", name)
        return bool(is_code) and len(value) >= (3 if name.lower().startswith("cv") else 4)
    has_digit = any(map(str.isdigit, value))
    is_mixed = has_digit or (is_password and re.search(r"[!@#$%^*+_]\w|[a-z][A-Z]", value))
    is_word = re.fullmatch(
        r"[\d:./-]+|\d+-?[a-z-]+|(?i:oauth|sha|[hr]s|base|v)[\d.-]+|.*://.*|\d>.*", value
    )
    return bool(is_mixed) and not is_word and len(value) >= (5 if is_password else 8)
