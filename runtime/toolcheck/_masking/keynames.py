"""What a key's name says about how sensitive its value is."""

import enum
import functools
import re

from .._text.strings import words


class Level(enum.IntEnum):
    PLAIN = 0
    PERSONAL = 1  # a way to reach or identify someone
    SECRET = 2  # marked in the contract, or named like a credential


_SECRET_WORDS = frozenset(
    {"pwd", "pin", "otp", "cvv", "cvc", "ssn", "iban", "jwt", "auth", "bearer", "secrets"}
)
_SECRET_PARTS = re.compile(
    r"passw(or)?d|passphrase|passcode|secret(?!ar)|token(?!s|i[sz])|authori[sz]ation|cookie"
    r"|credential|(api|access|private|signing|encryption)key|sessionid|card(number|no$|num$)"
    r"|creditcard|密码|口令|令牌|密钥|银行卡"
)
_PERSONAL_WORDS = frozenset({"tel", "mobile", "fax", "msisdn", "mail"})
_PERSONAL_PARTS = re.compile(
    r"phone|email|passport|idcard|nationalid|idnumber|socialsecurity|手机|电话|邮箱|身份证"
)


@functools.lru_cache(maxsize=4096)
def _level_of_short_name(name: str) -> Level:
    parts = words(name)
    joined = "".join(parts)
    if _SECRET_WORDS.intersection(parts) or _SECRET_PARTS.search(joined):
        return Level.SECRET
    if _PERSONAL_WORDS.intersection(parts) or _PERSONAL_PARTS.search(joined):
        return Level.PERSONAL
    return Level.PLAIN


def level_of_name(name: str) -> Level:
    return _level_of_short_name(name[-100:])
