"""Printing findings: for people, as JSON lines, or as GitHub annotations."""

from collections.abc import Iterable

import click

from .._contract.text import as_json, printable
from .._findings import Finding
from .terminal import show, show_json

_LEVELS = {"error": "error", "warning": "warning", "info": "notice"}
_IN_MESSAGE = str.maketrans({"%": "%25", "\n": "%0A"})
_IN_PROPERTY = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A", ":": "%3A", ",": "%2C"})

findings_format_option = click.option(
    "--format",
    "output",
    type=click.Choice(["text", "json", "github"]),
    default="text",
    help="json prints one object a line; github prints annotations for a pull request.",
)


def show_findings(findings: Iterable[Finding], output: str) -> None:
    for finding in findings:
        if output == "json":
            show_json(finding.to_dict())
        elif output == "github":
            show(_annotation(finding))
        else:
            _show_text(finding)


def _show_text(finding: Finding) -> None:
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    show(f"{place}: {finding.severity} {finding.rule}: {_headline(finding)}")
    for detail in _details(finding):
        show(f"  {detail}")


def _annotation(finding: Finding) -> str:
    stated = {"file": finding.file, "line": finding.line, "title": finding.rule}
    properties = ",".join(
        f"{key}={str(value).translate(_IN_PROPERTY)}" for key, value in stated.items() if value
    )
    # The runner decodes the message into its log, so only our own line breaks may survive.
    message = "\n".join(map(printable, (_headline(finding), *_details(finding))))
    return f"::{_LEVELS[finding.severity]} {properties}::{message.translate(_IN_MESSAGE)}"


def _headline(finding: Finding) -> str:
    return f"{finding.tool}: {finding.message}" if finding.tool else finding.message


def _details(finding: Finding) -> list[str]:
    witness = "" if finding.witness is None else as_json(finding.witness)
    details = {"at": finding.path, "witness": witness, "fix": finding.fix}
    return [f"{label}: {text}" for label, text in details.items() if text]
