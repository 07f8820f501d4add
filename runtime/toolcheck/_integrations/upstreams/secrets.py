"""The secrets that a server was given, and taking them out of whatever it says."""

import base64
import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote

from ..._audit.masking.keynames import Level, level_of_name
from ..._audit.masking.shapes import MASK

# Shorter values, such as `1` or `true`, stand in ordinary results too often to be replaced.
_SHORTEST, _SHORTEST_IF_NAMED = 8, 4
_SHORTEST_LINE = 16
_SWITCHES = frozenset({"true", "false", "none", "null", "auto", "basic", "bearer", "oauth"})
_PUBLIC = re.compile(r"TZ|LANGUAGE|LC_\w+")
_PASSWORD_IN_URL = re.compile(r"://[^/:@\s]*:([^/\s]{4,})@")
_AFTER_SCHEME = re.compile(r"(?i)(?:bearer|basic|token) +(\S{4,})")


def is_secret(variable: str, value: str) -> bool:
    """A value from our environment is a secret, unless it is plainly something else."""
    is_ordinary = len(value) < _SHORTEST or _PUBLIC.fullmatch(variable) or _is_path(value)
    return not is_ordinary or is_named_as_secret(variable, value)


def is_named_as_secret(name: str, value: str) -> bool:
    is_named = level_of_name(name) is Level.SECRET and value.lower() not in _SWITCHES
    return is_named and len(value.strip()) >= _SHORTEST_IF_NAMED and not _is_path(value)


def _is_path(value: str) -> bool:
    """A key in base64 may start with a slash too, but it names nothing that exists."""
    folder = os.path.dirname(value)
    is_in_a_folder = folder != os.path.dirname(folder) and os.path.isdir(folder)
    return os.path.isabs(value) and (is_in_a_folder or os.path.exists(value))


class Secrets:
    def __init__(self, values: Iterable[str] = ()) -> None:
        found = {form for value in values for part in _parts(value) for form in _spellings(part)}
        pattern = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        self._in_text = re.compile(pattern) if found else None
        self._in_bytes = re.compile(os.fsencode(pattern))

    def text(self, text: str) -> str:
        return self._in_text.sub(MASK, text) if self._in_text else text

    def data(self, value: Any) -> Any:
        """JSON data without the secrets, in keys and in base64 contents too."""
        if self._in_text is None:
            return value
        if isinstance(value, dict):
            return {self.text(key): self._member(key, member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.data(item) for item in value]
        if type(value) is int and self._in_text.fullmatch(str(value)):
            return MASK
        return self.text(value) if isinstance(value, str) else value

    def _member(self, key: str, member: Any) -> Any:
        if key in ("blob", "data") and isinstance(member, str) and self.text(member) != MASK:
            with contextlib.suppress(ValueError):
                decoded = base64.b64decode(member, validate=True)
                masked, count = self._in_bytes.subn(MASK.encode(), decoded)
                if count:
                    return base64.b64encode(masked).decode()
        return self.data(member)


def _parts(value: str) -> Iterator[str]:
    """The value, and what a server may show of it alone."""
    yield value.strip()
    yield from (line for line in map(str.strip, value.splitlines()) if len(line) >= _SHORTEST_LINE)
    yield from _AFTER_SCHEME.findall(value)
    for password in _PASSWORD_IN_URL.findall(value):
        yield from (password, unquote(password))


def _spellings(secret: str) -> set[str]:
    raw = os.fsencode(secret)
    in_json = (json.dumps(secret, ensure_ascii=escapes)[1:-1] for escapes in (True, False))
    in_base64 = base64.b64encode(raw).decode().rstrip("=")
    return {secret, *in_json, quote(raw, safe=""), quote_plus(raw), in_base64} - {""}
