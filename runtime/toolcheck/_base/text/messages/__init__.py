"""Every built-in message that a model or a person can read in a result, in English and Chinese."""

from typing import Any, Literal, TypeAlias

from . import calls, http, mcp, parsing, providers, schema, sources

Language: TypeAlias = Literal["en", "zh"]
LANGUAGES = ("en", "zh")

_MESSAGES = (
    calls.MESSAGES
    | parsing.MESSAGES
    | providers.MESSAGES
    | schema.MESSAGES
    | sources.MESSAGES
    | mcp.MESSAGES
    | http.MESSAGES
)

BUILT_IN_CODES = tuple(key for key in _MESSAGES if key.isupper())


def say(key: str, language: str = "en", /, **fields: Any) -> str:
    """The message under `key`, with its fields filled in."""
    message = _MESSAGES[key][language == "zh"]
    return message.format_map(fields) if fields else message
