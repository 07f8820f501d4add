"""Messages and summaries: text in which `{expression}` is a value, and `{{` and `}}` are braces."""

import re
from collections.abc import Mapping
from typing import TypeAlias

from ..expressions import Expression, ExpressionError, Type, compile_expression
from ..expressions.syntax import closing_brace

Template: TypeAlias = tuple[str | Expression, ...]

_BRACE = re.compile(r"\{\{|\}\}|[{}]")


def compile_template(text: str, names: Mapping[str, Type]) -> Template:
    """Raises `ExpressionError`."""
    parts: list[str | Expression] = []
    at = 0
    while brace := _BRACE.search(text, at):
        parts.append(text[at : brace.start()])
        at = brace.end()
        if len(brace[0]) == 2:
            parts.append(brace[0][0])
            continue
        end = closing_brace(text, at) if brace[0] == "{" else None
        if end is None:
            cause = f"this brace has no partner; for a plain one write {brace[0] * 2}"
            raise ExpressionError(cause, text, brace.start())
        try:
            parts.append(compile_expression(text[at:end], names))
        except ExpressionError as error:
            raise ExpressionError(error.cause, text, at + error.at) from None
        at = end + 1
    return (*parts, text[at:])
