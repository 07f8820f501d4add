"""The public data beside the checkout. Tests that need it skip without it, except in CI."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"


def unavailable(reason):
    """Skip the test, or fail it in CI, where nothing may be missing."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(name):
    if not (SHARED / name).exists():
        unavailable(f"../shared/{name} is not there")
    return SHARED / name


def read_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def real_tools():
    """The real definitions, by the server that published them."""
    files = sorted(shared("data/tools").glob("*.json"))
    return {file.stem: json.loads(file.read_bytes()) for file in files}


def real_calls():
    """One entry for each tool definition, with its labelled calls."""
    return [
        row for file in sorted(shared("data/calls").glob("*.jsonl")) for row in read_lines(file)
    ]


def field_case(case_id):
    cases = json.loads(shared("field-cases.json").read_bytes())["cases"]
    return next(case for case in cases if case["id"] == case_id)
