"""Credentials in free text: known by their own form, or by the name that stands before them."""

import re
from collections.abc import Iterator

from ..._base.text.lazy_regex import lazy_regex
from .commands import command_spans
from .keynames import Level, is_a_key, level_of_name, may_name_a_key
from .literals import QUOTES, VALUE, is_value, value_spans
from .spans import Span, any_of, lowered

# Any name that `level_of_name` knows has one of these in it, and most text has none.
_STEMS = (
    r"pass|pw|secret|cred|auth|token|key|pin|otp|cvv|cvc|cvn|ssn|iban|jwt|bearer|psk|mnemonic|cookie"
    r"|sess|sid|sig|code|phrase|answer|card|cc|phone|tel|mobile|fax|licen|account|idn|id_n|_id"
    r"|identified|appid|contrase|senha|kennwort|wachtwoord|parola|密|口令|令牌|钥|验证码|卡"
)
# Words for a password that are no run of ASCII letters.
_OTHER_NAMES = "密码|口令|令牌|密钥|秘钥|私钥|验证码|contraseña|пароль|パスワード|비밀번호"
_STEM = any_of(f"{_STEMS}|{_OTHER_NAMES}|login|log in|mail".split("|"))
_LONG_WORD = lazy_regex(r"[A-Za-z0-9_-]{11}|[Bb](?:earer|EARER|asic) |://|PRIVATE KEY|\$\w{1,8}\$")
# Names that mean a credential in a URL's query or before `=`, and little anywhere else.
_IN_A_QUERY = lazy_regex(r"key|sig|code|sid|appid|session|(?:x-\w+-)?signature")
_IS_PASSWORD = lazy_regex(
    r"(?i)pass|pw|contrase|senha|kennwort|wachtwoord|parola|密码|口令|[пパ비]"
)

_TOKEN = "[A-Za-z0-9_-]"
_QUOTE = r"\\{0,7}[\"']?"
_BY_FORM = lazy_regex(
    rf"(?<!{_TOKEN})(?:"
    # These prefixes also start ordinary names, which have no capital and no digit.
    rf"(?:[spr]k[-_]|hf_|npm_|gsk_|xai-|pplx-|r8_|key-(?=\w{{32}}))"
    rf"(?=[a-z_-]{{0,40}}?(?:[A-Z0-9]|[a-z]{{16}})){_TOKEN}{{8,}}+"
    r"|(?:gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt)-|xox[a-z]-|xapp-|whsec_|shp(?:at|ss|ca)_"
    r"|do[opr]_v1_|dckr_pat_|pypi-Ag|lin_api_|ntn_|sq0(?:atp|csp)-|GOCSPX-|ATATT|glsa_|sbp_"
    rf"|PMAK-|AGE-SECRET-KEY-|sk[-_](?:live|test|proj|ant)[-_]){_TOKEN}{{8,}}+"
    rf"|(?:AKIA|ASIA|LTAI|AKID)[A-Za-z0-9]{{16,}}+|AIza{_TOKEN}{{16,}}+|(?:SK|dapi)[0-9a-f]{{32}}"
    rf"|(?:eyJ{_TOKEN}{{6,}}+|SG(?=\.{_TOKEN}{{16}})|ya29|hvs)\.[A-Za-z0-9_.-]{{6,}}+"
    r"|(?:Bearer|bearer|BEARER)[ \t]{1,4}"
    r"(?!(?:auth[a-z]+|tokens?|scheme|header|shares)(?![\w-]))[\w.~+/=-]{6,}+"
    r"|Basic (?![A-Za-z][a-z]*+\b)(?=[A-Z0-9+/]*+[a-z])(?:[A-Za-z0-9+/=]{4}){2,}+(?!\w)"
    rf"|(?:bot)?\d{{8,10}}:AA{_TOKEN}{{30,}}+)"
    r"|\$(?:2[aby]|argon2id?|[56y])\$[\w$=,./+]{20,}+"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:[^-]|-(?!----))*+"
    r"(?:-----END [A-Z ]{0,40}-----)?",
    re.ASCII,
)
_URL_PLACES = (
    r"://[^\s:/@]{0,200}+:(?P<value>(?:[^\s/@]*+@(?=[^\s/@\"',]*+@))*+[^\s/@]*+)(?=@)",
    r"://(?P<value>[A-Za-z0-9_-]{20,}+)(?=@)",
    r"(?:hooks\.slack\.com/services|discord(?:app)?\.com/api/webhooks)/(?P<value>[\w/-]++)",
)
_IN_URL = [*map(lazy_regex, _URL_PLACES)]
_NAME = lazy_regex(
    rf"{_OTHER_NAMES}|mot de passe"
    rf"|(?<![a-z0-9_.-])(?=[a-z0-9_.-]*?(?:{_STEMS}))[a-z0-9_.-]++"
)
_ASSIGNED = lazy_regex(
    r"(?::\*\*|\*\*:) |(?:: ?(?i:&?str(?:ing)?) ?=| ?[=!]==?) ?(?=[\"'])"
    rf"|{_QUOTE}\]?[ \t]{{0,40}}(?:=>|:=|=(?!=)|:(?!:|//|\r?\n\S)|：)[ \t]{{0,40}}"
    r"(?:[|>]-?\n *+)?"
    rf"|(?<=[\"'\w])\\?[\"'], ?(?=[b\\]?[\"'][^\"'\n]{{1,4000}}+[\"']\))"
    r"|(?: [\w:]{1,40}+=\"[^\"\n]{0,200}+\"){0,4}>(?=[^<\n]{1,4000}+</)"
    # The name is itself a value, as in {"name": "DB_PASSWORD", "value": "..."}.
    rf"|{_QUOTE}[,\s]{{1,40}}+(?:--|{_QUOTE})(?i:\w{{0,12}}value){_QUOTE}(?: ?[:=] ?| )"
)
_SPOKEN = lazy_regex(
    r"(?i):\r?\n| (?:\||->?|→) "
    r"|(?:'s| (?:is|was|to|by|now|will be|(?:has been|was) (?:re)?(?:set|changed) to"
    r"|ist|lautet|est?|[éè]|(?:for|of|on)(?: \S{1,40}+){1,4}? is)){0,2}:? ++"
    r"|[是为は]|改[成为]|(?<![\x00-\x7f])"
)
_VALUE = lazy_regex(rf"\[[^\[\]]{{1,4000}}+\]|\{{(?=\s*+\\*+[\"'])[^{{}}]{{1,4000}}+\}}|{VALUE}")
_SCHEME = lazy_regex(r"(?i)(?:bearer|basic|token|bot|api-?key|key|ssws|ntlm|negotiate) +")
_REST_OF_HEADER = lazy_regex(
    r"(?=(?:[\w-]{1,40}+ )?[\w.-]{1,200}+=)"
    r"(?:[^\n\r\"'\\]|(?<==)\\?\"[^\"\n]{0,4000}+\")++"
)


def credential_spans(text: str) -> Iterator[Span]:
    if _LONG_WORD.search(text):
        yield from (found.span() for found in _BY_FORM.finditer(text))
        if "/" in text:
            yield from value_spans(text, _IN_URL)
    if text.isascii() and text.isalnum():
        return
    lower = lowered(text)
    yield from command_spans(text, lower)
    if _STEM.search(lower):
        yield from _named_values(text, lower)


def _named_values(text: str, lower: str) -> Iterator[Span]:
    done = 0
    for name in _NAME.finditer(lower):
        if name.start() >= done and (span := _value_after(text, *name.span())):
            done = span[1]
            if is_value(text[span[0] : span[1]]):
                yield span


def _value_after(text: str, start: int, end: int) -> Span | None:
    """The span of the value that belongs to the name at `start`, if that name is sensitive."""
    name = text[start:end]
    level = level_of_name(name) or _level_with_word_before(text, start, name)
    is_in_query = text[start - 1 : start] in ("?", "&", ";") and _IN_A_QUERY.fullmatch(name.lower())
    may_count = level or is_in_query or may_name_a_key(name) or name.upper() == "IDENTIFIED"
    if not may_count or name.endswith("."):
        return None
    assigned = _ASSIGNED.match(text, end)
    link = assigned or _SPOKEN.match(text, end)
    if not link or (level == Level.PERSONAL and not assigned):
        return None
    at = link.end()
    if assigned and name.lower().endswith(("authorization", "cookie")):
        if scheme := _SCHEME.match(text, at):
            at = scheme.end()
        elif rest := _REST_OF_HEADER.match(text, at):
            return at, rest.end()
    # Only the start of a value is read until it proves secret, or the time would not be linear.
    value = _value_at(text, at, at + 200)
    if level == Level.PERSONAL:
        is_secret = sum(map(str.isdigit, value)) >= 5 and value[0] not in "[{"
    elif is_in_query and not level:
        is_secret = len(value) >= 12
    elif name.upper() == "IDENTIFIED":
        is_secret = value.startswith(("'", '"'))
    elif not level:
        is_secret = is_a_key(name, value.strip(QUOTES))
    elif assigned or name.startswith("-"):
        is_secret = not value.startswith(("--", '("', "('"))
    else:
        is_secret = _looks_secret(name, link[0], value)
    return (at, at + len(_value_at(text, at, len(text)))) if is_secret else None


def _level_with_word_before(text: str, start: int, name: str) -> Level:
    """For a name of two words, such as `API key`."""
    before = text[max(start - 20, 0) : start]
    if name.lower() not in ("key", "code", "phrase") or not before.endswith(" "):
        return Level.PLAIN
    return level_of_name(f"{before[:-1].rpartition(' ')[2]} {name}")


def _value_at(text: str, start: int, end: int) -> str:
    """A value with its quotes, or without the punctuation and the brackets that follow it."""
    found = _VALUE.match(text, start, end)
    value = found[0] if found else ""
    is_closed = value.startswith(("[", "{", "<", "$")) or value.endswith((*QUOTES, "()"))
    return value if is_closed else value.rstrip(".)]}")


def _looks_secret(name: str, link: str, value: str) -> bool:
    """Whether the word after a name in a sentence is its value, as in `my password is x7!`."""
    is_password = bool(_IS_PASSWORD.search(name))
    if value[:1] in ("'", '"', "`", "“"):
        return is_password or bool(link.strip())
    if value.rstrip("#").isdigit():
        is_code = re.search(r"(?i)pin|otp|cv[vc]|code|pass|码|口令", name)
        return bool(is_code) and len(value) >= (3 if name.lower().startswith("cv") else 4)
    has_digit = any(map(str.isdigit, value))
    is_mixed = has_digit or (is_password and re.search(r"[!@#$%^*+_]\w|[a-z][A-Z]", value))
    is_word = re.fullmatch(
        r"[\d:./-]+|\d+-?[a-z-]+|(?i:oauth|sha|[hr]s|base|v)[\d.-]+|.*://.*|\d>.*|\w+\(\d.*", value
    )
    return bool(is_mixed) and not is_word and len(value) >= (5 if is_password else 8)
