"""What slow tests need from outside the checkout, such as the public data beside it."""

import json
import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"

# conftest.py sets this to False, except while a test that is marked `slow` runs.
slow_allowed = True


def require_slow(what):
    """Fail a quick test that uses `what`, so that `make test` needs nothing but Python."""
    if not slow_allowed:
        pytest.fail(f"Only a test marked @pytest.mark.slow may use {what}.", pytrace=False)


def unavailable(reason):
    """Skip the test for want of a program, or fail it in CI, which installs every program."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def shared(name):
    """A path in the data. Without the folder the test skips; with it, nothing may be missing."""
    require_slow("../shared")
    if not SHARED.exists():
        pytest.skip("../shared is not there")
    if not (SHARED / name).exists():
        pytest.fail(f"../shared has no {name}")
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
