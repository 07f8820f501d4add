"""The docstrings of generated code."""

import textwrap
from typing import Any

from ..._base.text.strings import printable
from ..._contracts.schema.describe import requirement
from ..._contracts.schema.walk import ASSERTIONS


def description_of(parts: Any) -> dict[str, str]:
    """The first description, then the constraints that the type does not show."""
    described = next((part["description"] for part in parts if part.get("description")), "")
    unseen = [
        (k, part) for part in parts for k in ASSERTIONS[3:] if part.get(k, False) is not False
    ]
    demands = "; ".join(dict.fromkeys(requirement(keyword, part) for keyword, part in unseen))
    text = prose(f"{described}\n{demands[:1].upper()}{demands[1:]}{'.' if demands else ''}")
    return {"description": text} if text else {}


def prose(text: str) -> str:
    """Someone's text, wrapped, and with nothing in it that an editor would hide."""
    lines = (printable(line.expandtabs(4)) for line in text.replace("\r\n", "\n").split("\n"))
    wrapped = (textwrap.fill(line.strip(), 80, break_long_words=False) for line in lines)
    return "\n".join(wrapped).strip()
