"""Sensitive data that no schema marks: known by its shape inside free text.

Every pattern here takes linear time: repeats are possessive or bounded, and start at a boundary.
"""

import re

MASK = "***"

# Each shape holds one of these characters, or one of the capitals that start a credential.
_HINT = re.compile(r"[\d@:：=_\-ABJ]")
_LATIN = r"A-Za-z0-9_\u00c0-\u04ff"
_EMAIL = re.compile(
    rf"(?:(?<![{_LATIN}.%+-])[{_LATIN}.%+-]++|(?<![^\W{_LATIN}])[^\W{_LATIN}]++)"
    rf"@[\w-]{{1,63}}+(?:\.[{_LATIN}-]++)++"
)
_LABELLED = re.compile(
    r"(?i)((?:passw(?:or)?d|passphrase|pwd|secret|token|api[_-]?key|access[_-]?key|[?&]key"
    r"|authorization|cookie|密码|口令)\\?[\"']?[ \t]{0,4}[:=：][ \t]{0,4}(?:bearer |basic )?)"
    r"(?:\\?\"[^\"\n]{1,200}+\"|'[^'\n]{1,200}+'|[^\s&,;]++)"
)
_CREDENTIAL = re.compile(
    r"(?<![A-Za-z0-9_-])(?:(?i:bearer)[ \t]{1,4}[A-Za-z0-9_.~+/=-]{6,}+"
    r"|Basic (?![a-z]++\b)[A-Za-z0-9+/=]{8,}+"
    r"|(?:[spr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|hf_|npm_)[A-Za-z0-9_-]{8,}+"
    r"|(?:AKIA|ASIA|AIza)[A-Za-z0-9_-]{16,}+|eyJ[A-Za-z0-9_-]{6,}+\.[A-Za-z0-9_.-]++"
    r"|[A-Z]{2}[0-9]{2}(?=[A-Z]{0,4}[0-9]{6})[A-Z0-9]{11,30}+(?![A-Za-z0-9])"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[^-]*+)"
)
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*+:)[^\s/@]++(?=@)")
_NUMBER = re.compile(
    r"(?<![A-Za-z\d])(?:"
    r"(?P<kept>\d{4}-[01]\d-[0-3]\d(?![\d-])|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})"
    r"|\d{3}\.\d{3}\.\d{4}|\d{3}-\d{2}-\d{4}(?!\d)|\+\d(?:[ ().-]{0,2}\d){6,}+"
    r"|(?<!\d\.)\(?\d(?:[ ()-]{0,2}\d){9,}+[Xx]?)"
    r"|(?<!\d)1[3-9]\d{9}(?![A-Za-z\d])"
)
_DIGITS = re.compile(r"\d(?:[ ().-]{0,2}\d){6}")


def mask_shapes(text: str) -> str:
    """`text` without its e-mail addresses, credentials, and phone, card and id numbers."""
    if len(text) < 5 or not (_HINT.search(text) or "earer" in text):
        return text
    if "@" in text:
        text = _EMAIL.sub(MASK, _URL_PASSWORD.sub(rf"\1{MASK}", text))
    if ":" in text or "=" in text or "：" in text:
        text = _LABELLED.sub(rf"\1{MASK}", text)
    if len(text) > 10:
        text = _CREDENTIAL.sub(MASK, text)
    if _DIGITS.search(text):
        text = _NUMBER.sub(lambda number: number["kept"] or MASK, text)
    return text
