"""Definitions and calls from public servers and benchmarks."""

import copy
import subprocess
import sys
from collections import Counter
from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, TypeAdapter
from toolcheck import ContractError, read_contract
from toolcheck._contracts.schema.schema import Schema
from toolcheck._contracts.schema.walk import descendants
from toolcheck._dev.codegen.naming import identifier

from support.shared import ROOT, real_calls, real_tools
from support.tools import CALLER, Recorder, holds, import_module, make_box, write_package

pytestmark = pytest.mark.slow


def test_real_definitions_generate_import_and_pass_mypy_and_ruff(tmp_path):
    packages, refused, imported = [], {}, 0
    for tools in real_tools().values():
        files = {}
        for tool in tools:
            try:
                read_contract(tool)
                files[f"{tool['name']}.json"] = tool
            except ContractError as error:
                refused[tool["name"]] = str(error)
        packages.append(write_package(tmp_path, files))
        for tool in files.values():
            module = import_module(packages[-1], identifier(tool["name"], "tool"))
            assert read_contract(tool) == module.CONTRACT
            box = make_box(module.bind(run=Recorder()))
            assert box.check(tool["name"], {}, CALLER).code in ("OK", "INVALID_ARGUMENT")
            imported += 1
    assert imported == 611
    assert list(refused) == ["read_pdf"]
    assert "exclusiveMinimum: must be a number (found true)" in refused["read_pdf"]
    for check in (["mypy", "--strict"], ["ruff", "check", "--isolated"]):
        command = [sys.executable, "-m", *check, *packages]
        run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        assert run.returncode == 0, run.stdout[-3000:]


def with_rich_formats(row):
    """The row's tool, with a format wherever one fits, since these tools state hardly any.

    Each number is a decimal, and a string argument is a date if every call gives it one.
    """
    tool = copy.deepcopy(row["tool"])
    for _, node in descendants(tool["parameters"]):
        if node.get("type") == "number":
            node["format"] = "decimal"
    calls = [case["arguments"] for case in row["cases"] if case["valid"]]
    for name in ("date", "date-time"):
        is_valid = Schema({"type": "string", "format": name}).is_valid
        for key, node in tool["parameters"].get("properties", {}).items():
            sent = [call[key] for call in calls if key in call]
            if sent and all(map(is_valid, sent)):
                node["format"] = name
    return tool


def as_sent_again(got, sent, converted):
    """`got` with each rich value as it was sent, once it is seen to mean the same."""
    if isinstance(got, dict) and isinstance(sent, dict):
        return {key: as_sent_again(got[key], sent.get(key), converted) for key in got}
    if isinstance(got, list) and isinstance(sent, list):
        return [as_sent_again(*pair, converted) for pair in zip(got, sent, strict=True)]
    if isinstance(got, date | Decimal) and sent is not None:
        assert str(got) == str(TypeAdapter(type(got)).validate_python(str(sent)))
        converted[type(got).__name__] += 1
        return sent
    return got


@pytest.mark.parametrize("types", ["plain", "rich"])
def test_real_calls_get_their_verdict_and_valid_ones_arrive_unaltered(types, tmp_path):
    rows, counts, converted = real_calls(), {True: 0, False: 0}, Counter()
    tools = [with_rich_formats(row) if types == "rich" else row["tool"] for row in rows]
    files = {f"t{i}.json": {**t, "name": f"t{i}", "risk": "read"} for i, t in enumerate(tools)}
    package = write_package(tmp_path, files)
    for index, row in enumerate(rows):
        run = Recorder()
        box = make_box(import_module(package, f"t{index}").bind(run=run))
        for case in row["cases"]:
            run.runs.clear()
            result = box.call(f"t{index}", case["arguments"], CALLER)
            assert result.code == ("OK" if case["valid"] else "INVALID_ARGUMENT"), case
            assert len(run.runs) == case["valid"]
            assert bool(result.errors) != case["valid"]
            for args in run.runs:
                assert isinstance(args, BaseModel)
                got = args.model_dump(exclude_unset=True, warnings="error")
                sent = case["arguments"]
                assert holds(as_sent_again(got, sent, converted), sent), case
            counts[case["valid"]] += 1
    assert counts == {True: 3118, False: 165}
    assert converted == ({"Decimal": 248, "date": 359, "datetime": 21} if types == "rich" else {})
