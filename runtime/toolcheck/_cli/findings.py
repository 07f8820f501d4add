"""Printing findings: for people, as JSON lines, or as GitHub annotations."""

import os
from collections.abc import Iterable
from pathlib import Path

import click

from .._base.text.strings import as_json, printable
from .._dev.findings import Finding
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


def show_findings(findings: Iterable[Finding], output: str, root: Path | None = None) -> None:
    """`root` is the folder that the findings' files start from, if not the working folder."""
    for finding in findings:
        if output == "json":
            show_json(finding.to_dict())
        elif output == "github":
            show(_annotation(finding, root or Path()))
        else:
            _show_text(finding)


def _show_text(finding: Finding) -> None:
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    show(f"{place}: {finding.severity} {finding.rule}: {_headline(finding)}")
    for detail in _details(finding):
        show(f"  {detail}")


def _annotation(finding: Finding, root: Path) -> str:
    # GitHub finds a file from the top of the checkout, wherever the project lies in it.
    file = os.path.relpath(root / finding.file, os.environ.get("GITHUB_WORKSPACE") or ".")
    stated = {"file": Path(file).as_posix(), "line": finding.line, "title": finding.rule}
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
