"""A waiting call as a page first shows it.

Logs withhold free text, but whoever decides has to read it. So only secrets wait for a click.
"""

import functools
from dataclasses import replace
from typing import Any

from .._audit.masking.masker import Masker
from .._audit.masking.scrubber import Scrubber
from .._audit.masking.shapes import mask_text
from .._base.text.strings import printable
from .._base.values.results import CallRecord, Preview
from .._contracts.schema.patterns import TooCostly
from .._contracts.schema.schema import Schema
from .._contracts.tool import Tool
from .._guard.records.previews import abridged


def on_screen(call: CallRecord, tool: Tool[Any] | None) -> CallRecord:
    """The call with masked parts that keep their free text, if this person may act on it."""
    pending = call.pending
    if pending is None or tool is None or pending.arguments == pending.masked_arguments:
        return call
    masker = _masker(tool)
    try:
        arguments, secrets = masker.for_screen(dict(pending.arguments))
    except TooCostly:
        return call
    if type(arguments) is not dict:  # all of `parameters` is marked
        return call
    # A secret with an invisible character in it stands escaped in a preview.
    secrets |= Scrubber(printable(value) for value in secrets.values if type(value) is str)

    true, logged = pending.preview, pending.masked_preview
    # Our own preview cuts and escapes the arguments, after which a secret is hard to find in it.
    order = dict.fromkeys(key for key in masker.root.declared if key in pending.arguments)
    summary = true.summary.replace(
        abridged(order | dict(pending.arguments)), abridged(order | arguments)
    )
    targets = [t if t in logged.targets else mask_text(t, secrets) for t in true.targets]
    has_secrets = arguments != pending.arguments
    parts: dict[str, Any] = {
        "masked_arguments": arguments,
        "masked_preview": Preview(mask_text(summary, secrets), targets, true.count),
        "masked_reasons": pending.masked_reasons if has_secrets else pending.reasons,
    }
    return replace(call, pending=replace(pending, **parts), **parts)


@functools.lru_cache(maxsize=256)
def _masker(tool: Tool[Any]) -> Masker:
    return Masker(Schema(tool.contract.parameters))
