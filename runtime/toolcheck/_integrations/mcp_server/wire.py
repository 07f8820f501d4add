"""Getting a call's raw arguments past the MCP SDK, whose parser forgives what ours refuses."""

import contextlib
import json
import re
import secrets
from typing import Any

from mcp import types

from ..._base.text.decimals import SentFloat, parse_keeping_digits
from ..._base.text.jsontext import JsonError, locate, parse_json

# Unguessable, so that a client cannot show a proxy one set of arguments and us another.
_RAW = f"toolcheck/raw-{secrets.token_hex(16)}"
_COLON = re.compile(r"\s*:\s*")


def keeping_raw_arguments(message: bytes) -> bytes:
    """A message for the SDK, with arguments that it would alter as text in `_meta`.

    Those are any but a strict JSON object, and those with digits that a float does not keep.
    """
    with contextlib.suppress(JsonError):
        sent = _arguments_in(parse_keeping_digits(message))
        if sent is None or (type(sent) is dict and not _has_unusual_digits(sent)):
            return message
    try:
        text = message.decode(errors="surrogateescape")
        request = json.loads(text)
        if _arguments_in(request) is None:
            return message
        raw = _text_of_arguments(text).encode(errors="surrogateescape")
        params = request["params"]
        params |= {"arguments": {}, "_meta": {**(params.get("_meta") or {}), _RAW: raw.hex()}}
    except (ValueError, TypeError, RecursionError):
        return message  # not even a request: the SDK answers that
    return json.dumps(request).encode()


def arguments_of(params: types.CallToolRequestParams) -> object:
    meta: Any = params.meta or {}
    return bytes.fromhex(meta[_RAW]) if _RAW in meta else params.arguments


def _arguments_in(request: Any) -> Any:
    match request:
        case {"method": "tools/call", "params": {"arguments": arguments}}:
            return arguments
    return None


def _has_unusual_digits(value: Any) -> bool:
    if type(value) in (dict, list):
        return any(map(_has_unusual_digits, value.values() if type(value) is dict else value))
    return type(value) is SentFloat


def _text_of_arguments(text: str) -> str:
    """If the fault lies around the arguments, such as a second `arguments`, the whole text."""
    read = json.JSONDecoder().raw_decode
    line, column = locate(text, ("params", "arguments"))
    name, after_name = read(text, len(text) - len(text.split("\n", line - 1)[-1]) + column - 1)
    colon = _COLON.match(text, after_name)
    if name != "arguments" or not colon:
        return text
    start, end = colon.end(), read(text, colon.end())[1]
    try:
        parse_json(f"{text[:start]}0{text[end:]}".encode(errors="surrogateescape"))
    except JsonError:
        return text
    return text[start:end]
