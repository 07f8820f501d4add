"""Phone, card, bank and national id numbers in free text.

Length alone proves nothing. A number counts by its check digit, by the way it is written, or by
the words before it. Those words can also call it an order or an amount, which keeps it readable.
"""

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..._base.text.lazy_regex import lazy_regex
from .keynames import names_a_business_number
from .spans import Span

_SIX_DIGITS = lazy_regex(r"\d(?:[^\w\n]{0,3}\d){5}|[A-Za-z]{2}\d\d ?[A-Za-z\d]{4}")
# Full-width forms, and the spaces and dashes of word processors, each as its plain character.
_PLAIN = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_PLAIN |= dict.fromkeys((0xA0, 0x2009, 0x202F, 0x3000), ord(" "))
_PLAIN |= dict.fromkeys(range(0x2010, 0x2014), ord("-"))
_LETTER_VALUES = {ord("A") + index: str(10 + index) for index in range(26)}

_START = r"(?<![A-Za-z0-9])(?<!\d\.)"
_END = r"(?![A-Za-z0-9]|\.\d)"
# For a shape with no check digit, which is often a part of some longer id.
_ALONE = r"(?<![A-Za-z0-9])(?<![A-Za-z0-9][-_./])"
_ENDS_ALONE = r"(?![A-Za-wyz0-9]|[-_./]\d)"
_CARD_ISSUERS = lazy_regex(
    r"4\d{15}(?:\d{3})?|(?:5[0-8]|2[2-7]|35|60|6[3-7])\d{14}|3[47]\d{13}|3[068]\d{12}"
    r"|62\d{14,17}|4\d{12}"
)
_DATE_OR_ADDRESS = lazy_regex(
    r"\d\d?[-./]\d\d?[-./](?:19|20)\d\d(?!\d)|(?:19|20)\d\d[-./][01]?\d[-./][0-3]?\d(?!\d)"
    r"|\d{1,3}(?:\.\d{1,3}){3}$|[-+]?\d+\.\d\d$"
)


def _digits(number: str) -> str:
    return "".join(filter(str.isdigit, number))


def is_card(number: str) -> bool:
    """Whether an issuer uses this start and length, and the Luhn check digit is right."""
    digits = _digits(number)
    if not _CARD_ISSUERS.fullmatch(digits):
        return False
    doubled = (sum(divmod(int(digit) * 2, 10)) for digit in digits[-2::-2])
    return (sum(doubled) + sum(map(int, digits[::-2]))) % 10 == 0


def _is_iban(number: str) -> bool:
    compact = number.replace(" ", "")
    moved = (compact[4:] + compact[:4]).upper().translate(_LETTER_VALUES)
    return 15 <= len(compact) <= 34 and int(moved) % 97 == 1


def _is_cpf(number: str) -> bool:
    digits = list(map(int, _digits(number)))
    sums = (sum(digit * (n + 1 - i) for i, digit in enumerate(digits[:n])) for n in (9, 10))
    return [total * 10 % 11 % 10 for total in sums] == digits[9:]


def _is_dni(number: str) -> bool:
    """A foreigner's number starts with a letter that stands for a digit."""
    digits = number[:8].translate(str.maketrans("XYZ", "012"))
    return "TRWAGMYFPDXBNJZSQVHLCKE"[int(digits) % 23] == number[-1]


def _is_international(number: str) -> bool:
    digits = _digits(number)
    is_amount = re.fullmatch(r"\+\d+\.\d+|\+\d{1,3}(?:[ .]\d{3})*[ .]000|\+\d+00000", number)
    if digits[0] in "17":
        return len(digits) == 11 and not (is_amount and number[2] != ".")
    return (10 if number[1:].isdigit() else 8) <= len(digits) <= 15 and not is_amount


def _is_dialled(number: str) -> bool:
    """An international number with 00 in the place of its plus."""
    return " " in number and len(_digits(number)) >= 12 and _is_international(f"+{number[2:]}")


def _is_national(number: str) -> bool:
    return 10 <= len(_digits(number)) <= 12 and not _DATE_OR_ADDRESS.match(number)


def _is_no_date(number: str) -> bool:
    return not _DATE_OR_ADDRESS.match(number)


class _Shape(NamedTuple):
    pattern: re.Pattern[str]  # the number is its last group, or all of it
    check: Callable[[str], bool]
    is_certain: bool  # even after a word such as "order"


@functools.cache
def _shapes() -> tuple[_Shape, ...]:
    def shape(pattern: str, check: Callable[[str], bool] = bool, certain: bool = False) -> _Shape:
        return _Shape(re.compile(pattern, re.ASCII), check, certain)

    def labelled(label: str, number: str) -> _Shape:
        link = r"(?:[ :#.=\"'-]{1,4}(?:number|no|nr|is|me|us|him|her|them|back|at|on|to|from"
        link += r"|(?:the|my|our) [a-z]{2,12} (?:at|on))\b){0,3}"
        before = rf"(?i:(?<![a-z])(?:{label}){link})[号码是为]{{0,3}}[ :#.=\"'-]{{0,4}}"
        return shape(f"{before}({number})(?![A-Za-z0-9])", _is_no_date, certain=True)

    return (
        shape(rf"{_START}\d{{13,19}}{_END}", is_card),
        shape(
            rf"{_START}(?<!\d-)(?=(\d{{4}}[ .-](?:\d{{4}}[ .-]\d{{4}}[ .-]\d{{4}}"
            r"|\d{6}[ -]\d{4,5}))(?![A-Za-z0-9]|-\d))",
            is_card,
            certain=True,
        ),
        shape(rf"{_START}62\d\d(?: \d{{4}}){{3}} \d{{1,3}}{_END}", is_card, certain=True),
        # China's resident id holds a date of birth. Then the ids of the USA, Brazil, Spain, the UK.
        shape(
            rf"{_START}[1-8]\d{{5}}(?:1[89]|20)\d\d(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])\d{{3}}[\dXx]{_END}"
        ),
        shape(rf"{_ALONE}(?!000|666)\d{{3}}-(?!00)\d\d-\d{{4}}{_ENDS_ALONE}"),
        shape(rf"{_ALONE}\d{{3}}\.\d{{3}}\.\d{{3}}-\d\d{_END}", _is_cpf, certain=True),
        shape(rf"{_ALONE}[\dXYZ]\d{{7}}-?[A-Z]{_END}", _is_dni),
        shape(rf"{_ALONE}[A-CEGHJ-PR-TW-Z]{{2}}(?: \d\d \d\d \d\d |\d{{6}})[A-D]{_END}"),
        # Phones: with a country code, North American, Chinese mobile, and with a leading zero.
        shape(
            rf"{_START}(?=(\+[1-9](?:[ ().-]{{0,2}}\d){{7,14}})(?!\d))",
            _is_international,
            certain=True,
        ),
        shape(rf"{_START}\+(?:1(?:[ ().-]{{1,2}}\d{{3}}){{2}}[ .-]\d{{4}})(?!\d)", certain=True),
        shape(
            rf"{_ALONE}(?:1[ .-]?)?(?:\([2-9]\d\d\) ?\d{{3}}[ .-]?|[2-9]\d\d[ .-]\d{{3}}[ .-])"
            rf"\d{{4}}{_ENDS_ALONE}"
        ),
        shape(rf"{_START}(?:(?:00)?86[ -]?)?1[3-9]\d(?:\d{{8}}|[ -]\d{{4}}[ -]\d{{4}}){_END}"),
        shape(
            rf"{_ALONE}(?<!\d[ :])(?:\(0\d{{1,4}}\) ?|0[1-9]\d{{0,3}}[ ./-])\d{{2,8}}"
            rf"(?:[ .-]\d{{2,4}}){{0,3}}+{_ENDS_ALONE}(?!:\d| \d\d\b(?![:.]\d))",
            _is_national,
        ),
        shape(
            rf"{_ALONE}(?<!\d )00[1-9]\d{{0,2}}(?:[ -]\d{{1,8}}){{2,5}}{_ENDS_ALONE}", _is_dialled
        ),
        shape(rf"{_ALONE}07\d{{9}}{_ENDS_ALONE}"),
        labelled(
            r"(?:tele|cell)?phone|tel|telefon|mobile|cell|fax|whatsapp|call|text|ring|dial|sms"
            r"|phoned|called|texted|mob|ph(?=[.:])|t[ée]l|tel[ée]fono|telefone|ll[áa]mame al"
            r"|(?:message|me|him|her|reached|reachable) (?:at|on)"
            r"|reach|contact|voicemail from|(?:my|his|her|their) number|手机|电话|致电|拨打",
            r"[+(]{0,2}\d(?:[ ()./-]{0,2}\d){6,14}",
        ),
        labelled(r"card|visa|mastercard|amex|pan|卡号|银行卡", r"\d(?:[ -]?\d){12,18}"),
        labelled(
            r"ssn|social security|sin|aadhaar|cpf|nhs|national id|tax id|bank account|身份证"
            r"|acct|a/c|routing|(?:checking|savings) account|my social"
            r"|account (?:number|no)|sort code [\d-]{6,8},? account",
            r"\d(?:[ .-]?\d){7,17}[Xx]?",
        ),
        labelled(r"passport|driver'?s licen[sc]e|护照", r"[A-Z]{0,2}\d[A-Z\d]{5,11}"),
        labelled("iban", r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){2,7}(?: ?\d{1,3})?"),
    )


_IBAN = lazy_regex(
    r"(?<![A-Za-z0-9])(?=([A-Za-z]{2}[0-9]{2}"
    r"(?:[A-Za-z0-9]{11,30}|(?: [A-Za-z0-9]{4}){2,7}(?: [A-Za-z0-9]{1,3})?))(?![A-Za-z0-9]))"
)
_UNIT = lazy_regex(
    r" ?(?:bytes|[kMGT]i?B|bits|ms|ns|seconds|characters|tokens|rows|records|items|units|times"
    r"|mm|cm|px|kg|views|USD|EUR|CNY|RMB|JPY|dollars|euros)\b|元|字节"
)
_AND = lazy_regex(r",? (?:and|or) |, ")
_CLAUSE_END = lazy_regex(r"[\n,;!?。、]")


def number_spans(text: str, name: str = "") -> Iterator[Span]:
    """Where such numbers stand. `name` is the key that holds the text."""
    if not _SIX_DIGITS.search(text):
        return
    if not text.isascii():
        text = text.translate(_PLAIN)
    for pattern, check, is_certain in _shapes():
        listed = -1  # where a business number ended, since the next in a list is one too
        for found in pattern.finditer(text):
            start, end = found.span(pattern.groups)
            if check is _is_international:
                end = _passing_end(text, start, end, check)
            is_quantity = check is not is_card and _UNIT.match(text, end)
            if end > start and check(text[start:end]) and not is_quantity:
                label = _CLAUSE_END.split(text[max(start - 40, 0) : start])[-1] if start else name
                is_next = listed >= 0 and _AND.fullmatch(text, listed, start)
                if is_certain or not (is_next or names_a_business_number(label)):
                    yield start, end
                else:
                    listed = end
    for found in _IBAN.finditer(text):
        start, end = found.span(1)
        if (end := _passing_end(text, start, end, _is_iban)) > start:
            yield start, end


def _passing_end(text: str, start: int, end: int, check: Callable[[str], bool]) -> int:
    """A number with spaces may have run on into the next word, so shorter ones are tried too."""
    while end > start + 4 and not check(text[start:end]):
        end = text.rfind(" ", start, end)
    return end if end > start + 4 else start
