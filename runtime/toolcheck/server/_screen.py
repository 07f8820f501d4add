"""A waiting call as a page first shows it.

Logs withhold free text, but whoever decides has to read it. So only secrets wait for a click.
"""

import functools
from dataclasses import replace
from typing import Any

from .._audit.masking.masker import Masker
from .._audit.masking.scrubber import EVERYTHING, Scrubber
from .._audit.masking.shapes import MASK, mask_text
from .._base.text.strings import as_json, printable, shorten
from .._base.values.results import Amendment, Pending, Preview
from .._contracts.schema.patterns import TooCostly
from .._contracts.schema.schema import Schema
from .._contracts.tool import Tool
from .._guard.records.previews import abridged, listed_arguments


def on_screen(pending: Pending, tool: Tool[Any] | None) -> Pending:
    """The same call, with its secrets masked in its arguments, preview, reasons and amendments."""
    masker, true = _masker(tool), dict(pending.arguments)
    arguments, secrets = _masked(masker, true)
    amendments = _masked_amendments(masker, pending)
    if masker is None or secrets is EVERYTHING or true == pending.masked_arguments:
        return replace(
            pending,
            arguments=pending.masked_arguments,
            preview=pending.masked_preview,
            reasons=pending.masked_reasons,
            amendments=amendments,
        )
    # Our own preview cuts and escapes the arguments, after which a secret is hard to find in it.
    # Earlier releases wrote them as JSON.
    root, preview, summary = masker.root, pending.preview, pending.preview.summary
    in_order = dict.fromkeys(key for key in root.declared if key in true) | true
    for written in (listed_arguments(root, true), abridged(in_order)):
        summary = summary.replace(written, listed_arguments(root, arguments))
    logged = pending.masked_preview.targets
    targets = [t if t in logged else mask_text(t, secrets) for t in preview.targets]
    return replace(
        pending,
        arguments=arguments,
        preview=Preview(mask_text(summary, secrets), targets, preview.count),
        reasons=pending.reasons if arguments == true else pending.masked_reasons,
        amendments=amendments,
    )


def _masked_amendments(masker: Masker | None, pending: Pending) -> tuple[Amendment, ...]:
    """A value is masked among all the arguments of its time, since a neighbour can mark it."""
    arguments, masked = dict(pending.arguments), list[Amendment]()
    after, secrets = _masked(masker, arguments)
    for made in reversed(pending.amendments):
        arguments = {k: v for k, v in arguments.items() if k not in made.after} | {**made.before}
        before, found = _masked(masker, arguments)
        secrets |= found
        # A name can be sensitive too, and is then missing from the masked arguments.
        old, new = (
            {name if name in shown else MASK: shown.get(name, MASK) for name in names}
            for names, shown in ((made.before, before), (made.after, after))
        )
        masked.insert(0, replace(made, before=old, after=new))
        after = before
    return tuple(
        replace(
            made,
            reason=made.reason and mask_text(made.reason, secrets),
            earlier_reasons=tuple(mask_text(text, secrets) for text in made.earlier_reasons),
        )
        for made in masked
    )


def _masked(masker: Masker | None, arguments: dict[str, Any]) -> tuple[dict[str, Any], Scrubber]:
    try:
        shown, secrets = masker.for_screen(arguments) if masker else (MASK, EVERYTHING)
    except TooCostly:
        shown = MASK
    if type(shown) is not dict:  # or all of `parameters` is marked
        return dict.fromkeys(arguments, MASK), EVERYTHING
    # In a preview or a reason, a secret may stand escaped or cut short.
    texts = [value for value in secrets.values if type(value) is str]
    quoted = (shorten(as_json(text), 200).strip('"') for text in texts)
    return shown, secrets | Scrubber([*map(printable, texts), *quoted])


@functools.lru_cache(maxsize=256)
def _masker(tool: Tool[Any] | None) -> Masker | None:
    return Masker(Schema(tool.contract.parameters)) if tool else None
