"""Tracebacks without the secrets that exceptions repeat."""

import logging
import re
import traceback

from ..._base.text.lazy_regex import lazy_regex
from ..._contracts.schema.patterns import TooCostly
from .scrubber import NOTHING, Scrubber
from .shapes import MASK, mask_text

log = logging.getLogger("toolcheck")

# Where libraries quote the data that they were given. They cut long values short, so looking for
# the known values is not enough.
_QUOTED_DATA = lazy_regex(
    r"(?P<pydantic>\binput_value=).*"
    r"|(?P<sqlalchemy>\[(?:SQL )?parameters: )(?s:.*)"
    r"|(?P<postgresql>\bDETAIL: +(?:Failing row contains |Key \([^\n=]{1,500}=))(?s:.*?)"
    r"(?=\n\[SQL: |\Z)"
)
_SOURCE_LINE = lazy_regex(r'^([ |]*+File ".*+\n)([ |]*    .*)', re.MULTILINE)
_LITERAL = lazy_regex(r"""'[^']*+'|"[^"]*+["]""")
_INPUT_TYPE = lazy_regex(r", input_type=\w{1,100}\]$")


def log_masked(
    message: str, error: BaseException, scrubber: Scrubber = NOTHING, **extra: str
) -> None:
    """Log a failure with its traceback: as masked text if that holds a secret."""
    try:
        masked = masked_traceback(error, scrubber)
    except TooCostly:
        masked = MASK
    if masked is None:
        log.error("%s", message, exc_info=error, extra=extra, stacklevel=2)
    else:
        log.error("%s\n%s", message, masked, extra=extra, stacklevel=2)


def masked_traceback(error: BaseException, scrubber: Scrubber) -> str | None:
    """The formatted traceback with its secrets masked, or None if it holds none.

    The messages and notes of the whole chain and of each group are masked. Of the frames, which
    are source code, only the strings are.
    """
    report = traceback.TracebackException.from_exception(error)
    is_changed, queue = False, [report]
    for link in queue:
        queue += filter(None, (link.__cause__, link.__context__, *(link.exceptions or ())))
        # From Python 3.13 this takes options. The line of a SyntaxError is among what it gives.
        written = "".join(link.format_exception_only())
        masked = _masked(written.removesuffix("\n"), scrubber) + "\n"
        if masked != written:
            is_changed = True
            link.format_exception_only = lambda text=masked, **_: iter([text])  # type: ignore[method-assign,assignment]
    written = "".join(report.format())
    masked = _SOURCE_LINE.sub(lambda line: line[1] + _masked_literals(line[2], scrubber), written)
    return masked if is_changed or masked != written else None


def _masked_literals(code: str, scrubber: Scrubber) -> str:
    return _LITERAL.sub(lambda found: _masked(found[0], scrubber), code)


def _masked(text: str, scrubber: Scrubber) -> str:
    return mask_text(_QUOTED_DATA.sub(_without_data, text), scrubber)


def _without_data(quoted: re.Match[str]) -> str:
    if quoted["pydantic"]:
        input_type = _INPUT_TYPE.search(quoted[0])
        return f"{quoted['pydantic']}{MASK}{input_type[0] if input_type else ''}"
    return f"{quoted['sqlalchemy']}{MASK}]" if quoted["sqlalchemy"] else quoted["postgresql"] + MASK
