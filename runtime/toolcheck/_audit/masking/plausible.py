"""Whether a value can be what its name suggests: `token: "ETH"` holds no credential."""

import functools
import re

from ..._base.text.strings import words
from .keynames import Level, level_of_name

_LONGEST = 60
_WORDS = re.compile(r"[A-Za-z][a-z]{0,11}+(?:[ _-][A-Za-z][a-z]{0,11}+){0,3}")
_STANDARD = re.compile(r"(?:[HRE]S|ERC-?|BEP-?|(?i:sha)-?)\d{1,4}")
_SETTING = re.compile(
    r"(?i)none|null|yes|no|on|off|true|false|auto|default|required|optional|enabled|disabled"
    r"|accept|decline|reject|allow|deny|include|omit|basic|bearer|digest|oauth2?|oidc|saml|sso"
    r"|api[_ -]?key|pending|requested|approved|granted|denied|expired|top|bottom|left|right"
)
# A longer run of capitals may be a one-time code. 40 hex digits are an address, and 64 a key.
_CURRENCY = re.compile(
    r"[A-Z]{2,4}|[a-z]{1,3}(?:ETH|BTC|SOL|USD[CT]?|DAI)|0x[0-9a-fA-F]{40}"
    r"|(?i:eth|btc|sol|usd[ct]|dai|matic|ether(?:eum)?|bitcoin|solana|dogecoin|tether)"
)
# No digits to dial, and nothing of an address, not even of one that is mistyped or spelt out.
_NO_CONTACT = re.compile(r"(?!.*\b(?:at|dot)\b)(?:[A-Za-z]++[ -]?){1,3}|\d{1,3}")

# These read a name's words, with spaces between them.
_ANY_VALUE = re.compile(
    r"(?:pass ?(?:w(?:or)?d|phrase|code)|pwd?|secret|key|answer|cv[vcn]2?)$|[^\x00-\x7f]"
)
_NAMES_A_CURRENCY = re.compile(
    r"(?:(?:payment|pay|source|src|target|dest|destination|reward|fee|gas|native|collateral|stake"
    r"|staking|deposit|crypto|asset|swap) )?token(?: ?(?:in|out|from|to|[ab01]))?"
)
_FIRST_OF_SEVERAL = re.compile(
    r"(?:token|secret|cookies?|o?auth|authori[sz]ation|jwt|otp|(?:credit|debit) card) (.+)"
)
# After the first word, these still name the secret itself.
_ITSELF = re.compile(
    r"\b(?:value|val|string|str|text|data|content|raw|plain|code|word|phrase|key|answer|message"
    r"|note|hash|header|jar|info|config|id|number|new|old|current|prod|dev|test|for|\d+)s?\b"
)


def level_of(name: str, value: object) -> Level:
    """The level that a name gives to this value."""
    level = level_of_name(name)
    if not level or not isinstance(value, str | int | float):
        return level
    if len(text := value if isinstance(value, str) else _whole_part(value)) > _LONGEST:
        return level
    if level == Level.PERSONAL:
        return Level.PLAIN if _NO_CONTACT.fullmatch(text) else level
    is_ordinary = any(pattern.fullmatch(text) for pattern in _ordinary_under(name[-100:]))
    return Level.PLAIN if is_ordinary else level


def _whole_part(number: float) -> str:
    return str(int(number)) if abs(number) < 10**6 else "1000000"


@functools.lru_cache(maxsize=4096)
def _ordinary_under(name: str) -> tuple[re.Pattern[str], ...]:
    """What is no credential, under a name that suggests one."""
    spaced = " ".join(words(name))
    if _ANY_VALUE.search(spaced):
        return ()
    found = [_SETTING, re.compile(r"\d\d?")]
    if _NAMES_A_CURRENCY.fullmatch(spaced):
        found.append(_CURRENCY)
    elif spaced.endswith("pin"):
        found.append(re.compile(r"(?:[ADP]|GP(?:IO)?)\d\d?"))
    elif spaced in ("cookie", "cookies"):
        found.append(re.compile(r"[A-Za-z][a-z]++(?: [A-Za-z][a-z]++)++"))
    elif _is_about_something_else(spaced):
        found += [_WORDS, _STANDARD, re.compile(r"\d{3}")]
    return tuple(found)


def _is_about_something_else(spaced: str) -> bool:
    """Whether the sensitive word only qualifies another noun, as in `cookie_recipe`."""
    rest = _FIRST_OF_SEVERAL.fullmatch(spaced)
    return bool(rest and not level_of_name(rest[1]) and not _ITSELF.search(rest[1]))
