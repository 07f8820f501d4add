"""The page's words. They are written in English, and `locale/` has them in other languages."""

import functools
import json
from importlib.resources import files
from typing import Any

HTML_LANGUAGES = {"en": "en", "zh": "zh-CN"}


def translate(language: str, text: str, /, **fields: Any) -> str:
    """`text` in this language, with its fields filled in. Text that is not ours stays as it is."""
    translated = catalogue(language).get(text, text)
    return translated.format_map(fields) if fields else translated


@functools.cache
def catalogue(language: str) -> dict[str, str]:
    if language == "en":
        return {}
    return dict(json.loads(files(__package__).joinpath("locale", f"{language}.json").read_bytes()))
